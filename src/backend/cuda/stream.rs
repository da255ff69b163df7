//! One queue's work on a stream of the driver.
//!
//! The driver shows progress only through events and by a stream being empty. A command gets no
//! event of its own: one is recorded where the runtime asks for a checkpoint, where somebody watches a
//! position that more work is about to follow, and now and then to keep pending work bounded.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cuda_sys::*;

use super::clock::Stopwatch;
use super::driver::{cuda, is_inherited};
use super::driver_stream::DriverStream;
use super::event::{Event, SpareEvents, Timing};
use super::function::{self, Function};
use super::gpu::CudaGpu;
use crate::Result;
use crate::backend::staging::{MAX_SMALL_BYTES, Staging};
use crate::backend::{
    Address, Command, Fence, KernelId, Pattern, Progress, Stream, Submission, Timestamp,
};
use crate::observe::{self, Operation};
use crate::process::thread::Uncancellable;

/// The driver blocks its caller, who holds the queue's lock, at about 1,024 unfinished calls.
const MAX_UNFINISHED_CALLS: u64 = 1000;
const MAX_CALLS_BETWEEN_CHECKPOINTS: u64 = 256;

/// An event that follows all work up to a position.
struct Checkpoint {
    position: u64,
    /// How many calls the driver's stream had been given, with this one.
    calls: u64,
    event: Arc<Event>,
    purpose: Purpose,
}

enum Purpose {
    Progress,
    Timestamp(Arc<Timestamp>),
    /// With the event before the work, and the host's time before that.
    Operation(Box<(Operation, Arc<Event>, u64)>),
}

pub struct CudaStream {
    // Apart, so that the GPU can be borrowed while they change.
    state: State,
    gpu: Arc<CudaGpu>,
}

#[derive(Default)]
struct State {
    driver_stream: Option<Arc<DriverStream>>,
    /// The first position that is not known to have finished. `None` while idle.
    oldest: Option<u64>,
    newest: u64,
    checkpoints: VecDeque<Checkpoint>,
    spare_events: SpareEvents,
    finished_calls: u64,
    /// The next command must be preceded by a checkpoint once the driver's stream has had this many calls.
    checkpoint_due_at: u64,
    /// Unfinished launches, as the last position of each run of one kernel.
    launches: VecDeque<(u64, KernelId)>,
    /// The position of the last launch that may print.
    last_printing: u64,
    staging: Staging,
    stopwatch: Stopwatch,
}

impl CudaStream {
    pub fn new(gpu: Arc<CudaGpu>) -> Self {
        let state = State::default();
        Self { state, gpu }
    }
}

/// Those that take a command are unsafe as [`Stream::submit`] is.
impl State {
    #[inline]
    fn driver_stream(&self) -> &Arc<DriverStream> {
        self.driver_stream
            .as_ref()
            .expect("it is made before any work")
    }

    #[inline]
    fn ends_in_checkpoint(&self) -> bool {
        let last = self.checkpoints.back();
        last.is_some_and(|checkpoint| checkpoint.calls == self.driver_stream().given())
    }

    #[inline]
    fn record(&mut self, gpu: &CudaGpu, timing: Timing) -> Result<Arc<Event>> {
        let stream = self.driver_stream().handle;
        let event = self.spare_events.record(&gpu.context, stream, timing)?;
        self.driver_stream().count_call();
        Ok(event)
    }

    #[inline]
    fn add_checkpoint(&mut self, position: u64, event: Arc<Event>, purpose: Purpose) {
        let calls = self.driver_stream().given();
        self.checkpoint_due_at = calls + MAX_CALLS_BETWEEN_CHECKPOINTS;
        self.checkpoints.push_back(Checkpoint {
            position,
            calls,
            event,
            purpose,
        });
    }

    /// Makes sure that an event follows all work so far, which ends at `position`.
    fn checkpoint(&mut self, gpu: &CudaGpu, position: u64) -> Result<()> {
        if self.ends_in_checkpoint() {
            self.checkpoints
                .back_mut()
                .expect("it ends in one")
                .position = position;
        } else {
            let event = self.record(gpu, Timing::Off)?;
            self.add_checkpoint(position, event, Purpose::Progress);
        }
        Ok(())
    }

    /// The first checkpoint that follows `position`.
    fn checkpoint_after(&self, position: u64) -> Option<&Checkpoint> {
        let before = self
            .checkpoints
            .partition_point(|checkpoint| checkpoint.position < position);
        self.checkpoints.get(before)
    }

    fn open(&mut self, gpu: &CudaGpu) -> Result<CUstream> {
        if self.driver_stream.is_none() {
            self.driver_stream = Some(Arc::new(DriverStream::new(&gpu.context)?));
        }
        Ok(self.driver_stream().handle)
    }

    /// False if no more calls may be pending.
    #[cold]
    fn make_room(&mut self, gpu: &CudaGpu) -> Result<bool> {
        self.open(gpu)?;
        if self.driver_stream().given() - self.finished_calls >= MAX_UNFINISHED_CALLS {
            self.poll(gpu)?;
        }
        let given = self.driver_stream().given();
        if self.oldest.is_some() && given >= self.checkpoint_due_at {
            self.checkpoint(gpu, self.newest)?;
        }
        self.checkpoint_due_at = self.checkpoint_due_at.max(given + 1);
        Ok(given - self.finished_calls < MAX_UNFINISHED_CALLS)
    }

    /// The host did the positions up to `last`, so they end with the stream's latest work.
    #[cold]
    fn pass_gap(&mut self, last: u64) {
        let newest = std::mem::replace(&mut self.newest, last);
        if let Some(checkpoint) = self.checkpoints.back_mut().filter(|m| m.position == newest) {
            checkpoint.position = last;
        }
    }

    #[inline]
    unsafe fn submit(
        &mut self,
        gpu: &CudaGpu,
        position: u64,
        command: &Command<'_>,
    ) -> Result<bool> {
        if position != self.newest + 1 {
            self.pass_gap(position - 1);
        }
        let is_ready = self.driver_stream.as_ref().is_some_and(|driver_stream| {
            driver_stream.given()
                < self
                    .checkpoint_due_at
                    .min(self.finished_calls + MAX_UNFINISHED_CALLS)
        });
        if !is_ready && !self.make_room(gpu)? {
            return Ok(false);
        }
        // SAFETY: the caller's promise.
        let is_accepted = unsafe { self.call(gpu, position, command) }?;
        if is_accepted {
            self.newest = position;
            if self.oldest.is_none() {
                self.oldest = Some(position);
                gpu.context.releases.busy_streams.fetch_add(1, Relaxed);
            }
        }
        Ok(is_accepted)
    }

    #[inline]
    unsafe fn call(&mut self, gpu: &CudaGpu, position: u64, command: &Command<'_>) -> Result<bool> {
        let Command::Launch(kernel, size, arguments) = command else {
            // SAFETY: the caller's promise.
            return unsafe { self.call_other(gpu, position, command) };
        };
        let (context, driver_stream) = (&*gpu.context, self.driver_stream());
        // SAFETY: the stream is alive, and the rest is the caller's promise.
        let launch =
            || unsafe { function::launch(context, driver_stream.handle, kernel, size, arguments) };
        // The driver finds memory for the threads' stacks only now.
        context.outcome("cuLaunchKernel", context.making_room(launch))?;
        driver_stream.count_call();
        // SAFETY: the caller's promise.
        if unsafe { kernel.native::<Function>() }.may_print {
            self.last_printing = position;
        }
        match self.launches.back_mut() {
            Some((last, same)) if *same == kernel.id => *last = position,
            _ => self.launches.push_back((position, kernel.id)),
        }
        Ok(true)
    }

    unsafe fn call_other(
        &mut self,
        gpu: &CudaGpu,
        position: u64,
        command: &Command<'_>,
    ) -> Result<bool> {
        let (context, driver_stream) = (&*gpu.context, self.driver_stream());
        let stream = driver_stream.handle;
        let moves_data = matches!(
            command,
            Command::Copy { .. }
                | Command::Upload(..)
                | Command::Fill { .. }
                | Command::Prefetch { .. }
        );
        let _current = moves_data.then(|| context.enter()).transpose()?;
        match *command {
            Command::Launch(..) => unreachable!("`call` handles it"),
            // SAFETY: the caller's promise.
            Command::Copy { to, from, size } => unsafe {
                gpu.copy(driver_stream, to.address, from.address, size)?
            },
            // SAFETY: the caller's promise.
            Command::Upload(to, bytes) => return unsafe { self.upload(gpu, position, to, bytes) },
            Command::Timed(command, operation) => {
                // SAFETY: the caller's promise.
                return unsafe { self.timed(gpu, position, command, operation) };
            }
            Command::Served(..) => return Err(command.refusal()),
            Command::Foreign => {
                driver_stream.count_call();
                self.last_printing = position;
            }
            Command::Checkpoint => self.checkpoint(gpu, position)?,
            Command::Timestamp(time) => {
                let event = self.record(gpu, Timing::On)?;
                self.add_checkpoint(position, event, Purpose::Timestamp(Arc::clone(time)));
            }
            Command::Wait(fence) => {
                let fence: &dyn Any = &**fence;
                let event: &Event = fence.downcast_ref().expect("it is from this device");
                // SAFETY: both handles are alive.
                let wait = || unsafe { (context.cuStreamWaitEvent)(stream, event.handle, 0) };
                context.outcome("cuStreamWaitEvent", context.by_handle(wait))?;
                driver_stream.count_call();
            }
            Command::Fill { to, pattern, size } => {
                let to = to.on_device();
                // SAFETY: the caller keeps the range valid, and the stream is alive.
                unsafe {
                    match pattern {
                        Pattern::One(value) => {
                            cuda!(context, cuMemsetD8Async(to, value, size, stream))
                        }
                        Pattern::Two(value) => {
                            cuda!(context, cuMemsetD16Async(to, value, size / 2, stream))
                        }
                        Pattern::Four(value) => {
                            cuda!(context, cuMemsetD32Async(to, value, size / 4, stream))
                        }
                    }?
                };
                driver_stream.count_call();
            }
            Command::Prefetch {
                start,
                size,
                to_host,
            } => {
                let target = if to_host {
                    CU_DEVICE_CPU
                } else {
                    context.device
                };
                if gpu.can_prefetch {
                    // SAFETY: the driver checks the range, and the stream is alive. It is only a
                    // hint, so a refusal does not count.
                    unsafe {
                        (context.cuMemPrefetchAsync)(start.on_device(), size, target, stream)
                    };
                }
                driver_stream.count_call();
            }
        }
        Ok(true)
    }

    /// Given pageable memory, the driver may wait for the stream.
    #[inline]
    unsafe fn upload(
        &mut self,
        gpu: &CudaGpu,
        position: u64,
        to: Address,
        bytes: &[u8],
    ) -> Result<bool> {
        let size = bytes.len();
        let Some(staged) = self.staging.stage(&gpu.staging, position, bytes)? else {
            return Ok(false);
        };
        // SAFETY: the caller's promise, and staging memory is kept until its command has finished.
        let copied = unsafe { gpu.copy(self.driver_stream(), to, staged, size) };
        // An idle stream retires nothing, so refused copies would use its memory up for good.
        if copied.is_err() && self.oldest.is_none() {
            self.staging.reset(&gpu.staging);
        }
        copied?;
        // Staging memory comes back only at a checkpoint, and there is little of the large kind.
        if size > MAX_SMALL_BYTES {
            self.checkpoint_due_at = 0;
        }
        Ok(true)
    }

    unsafe fn timed(
        &mut self,
        gpu: &CudaGpu,
        position: u64,
        command: &Command<'_>,
        operation: &Operation,
    ) -> Result<bool> {
        let (submitted, start) = (observe::now(), self.record(gpu, Timing::On)?);
        // SAFETY: the caller's promise.
        if !unsafe { self.call(gpu, position, command) }? {
            return Ok(false);
        }
        match self.record(gpu, Timing::On) {
            Ok(end) => {
                let purpose = Purpose::Operation(Box::new((*operation, start, submitted)));
                self.add_checkpoint(position, end, purpose);
            }
            // The work is under way. It is still shown, as an instant.
            Err(_) => operation.finish(submitted, submitted),
        }
        Ok(true)
    }

    /// Whether unretired work may have printed. The driver holds such text until a call that
    /// synchronises, and a query is none.
    fn may_hold_text(&self) -> bool {
        self.oldest
            .is_some_and(|oldest| oldest <= self.last_printing)
    }

    /// Has the driver print what kernels wrote up to `reached`, or else in the whole stream. That
    /// work has ended or failed, so the call does not wait.
    #[cold]
    fn flush_text(&self, gpu: &CudaGpu, reached: Option<&Event>) {
        let (context, _uncancellable) = (&*gpu.context, Uncancellable::new());
        let _current = context.enter_to_release();
        // SAFETY: both handles are alive.
        context.with_relaxed_capture(|| unsafe {
            match reached {
                Some(event) => (context.cuEventSynchronize)(event.handle),
                None => (context.cuStreamSynchronize)(self.driver_stream().handle),
            }
        });
    }

    /// Asks the driver how far the stream has come, and retires that much. It is not idle.
    fn poll(&mut self, gpu: &CudaGpu) -> Result<()> {
        let is_reached = |checkpoint: &Checkpoint| checkpoint.event.is_reached();
        let is_last_reached = self.checkpoints.back().map_or(Ok(true), is_reached)?;
        if is_last_reached && (self.ends_in_checkpoint() || self.driver_stream().is_drained()?) {
            if self.may_hold_text() {
                self.flush_text(gpu, None);
            }
            self.become_idle(gpu);
            return Ok(());
        }
        let reached = match is_last_reached {
            true => self.checkpoints.len(),
            // A fault shows in the check that follows.
            false => (self.checkpoints)
                .partition_point(|checkpoint| is_reached(checkpoint).unwrap_or(false)),
        };
        if let Some(last) = reached.checked_sub(1).map(|last| &self.checkpoints[last]) {
            if self.may_hold_text() {
                self.flush_text(gpu, Some(&last.event));
            }
            let next = last.position + 1;
            (self.oldest, self.finished_calls) = (Some(next), last.calls);
            self.settle_checkpoints(gpu, reached);
            while self.launches.pop_front_if(|(at, _)| *at < next).is_some() {}
            self.staging.retire(&gpu.staging, next);
        }
        gpu.context.check()
    }

    fn settle_checkpoints(&mut self, gpu: &CudaGpu, count: usize) {
        let mut current = None;
        let mut enter = || _ = current.get_or_insert_with(|| gpu.context.enter());
        for checkpoint in self.checkpoints.drain(..count) {
            match checkpoint.purpose {
                // Only while its event exists.
                Purpose::Timestamp(time) if Arc::strong_count(&time) > 1 => {
                    enter();
                    time.get_or_init(|| self.stopwatch.read(&gpu.clock, &checkpoint.event));
                }
                Purpose::Operation(timed) => {
                    enter();
                    let (operation, start, submitted) = &*timed;
                    let events = [start, &checkpoint.event];
                    let times = self.stopwatch.host_times(&gpu.clock, events, *submitted);
                    let times = times.unwrap_or(*submitted..*submitted);
                    operation.finish(times.start, times.end);
                }
                _ => {}
            }
            self.spare_events.offer(checkpoint.event);
        }
    }

    #[inline]
    fn become_idle(&mut self, gpu: &CudaGpu) {
        if !self.checkpoints.is_empty() {
            self.settle_checkpoints(gpu, self.checkpoints.len());
        }
        self.finished_calls = self.driver_stream().given();
        self.checkpoint_due_at = self.finished_calls + MAX_CALLS_BETWEEN_CHECKPOINTS;
        self.launches.clear();
        // Before the stream stops counting as busy, so that no chunk is freed under its lock.
        self.staging.reset(&gpu.staging);
        if self.oldest.take().is_some() {
            gpu.context.releases.busy_streams.fetch_sub(1, Relaxed);
        }
    }
}

impl Stream for CudaStream {
    unsafe fn submit(&mut self, position: u64, command: &Command<'_>) -> Result<Submission> {
        self.gpu.context.check()?;
        // SAFETY: the caller's promise.
        match unsafe { self.state.submit(&self.gpu, position, command) }? {
            true => Ok(Submission::Accepted),
            false => Ok(Submission::Full),
        }
    }

    fn retire(&mut self) -> Progress {
        let (state, gpu) = (&mut self.state, &*self.gpu);
        let Some(oldest) = state.oldest else {
            return Progress::Idle;
        };
        let needs_driver = !state.checkpoints.is_empty() || state.may_hold_text() || is_inherited();
        let polled = if !needs_driver && state.driver_stream().was_drained() {
            state.become_idle(gpu);
            Ok(())
        } else {
            gpu.context.check().and_then(|()| state.poll(gpu))
        };
        match polled {
            Ok(()) => state.oldest.map_or(Progress::Idle, Progress::Reached),
            Err(error) => {
                // The text of a failed assertion, above all.
                if state.may_hold_text() && gpu.context.fault().is_some() && !is_inherited() {
                    state.flush_text(gpu, None);
                }
                let failed = state.oldest.take().unwrap_or(oldest);
                gpu.context.releases.busy_streams.fetch_sub(1, Relaxed);
                Progress::failed(failed, error)
            }
        }
    }

    fn unfinished_launches(&self) -> Vec<(u64, KernelId)> {
        self.state.launches.iter().copied().collect()
    }

    fn fence(&mut self, position: u64) -> Result<Option<Arc<dyn Fence>>> {
        let (state, gpu) = (&mut self.state, &*self.gpu);
        if state.oldest.is_none_or(|oldest| position < oldest) {
            return Ok(None);
        }
        let position = position.min(state.newest);
        if state.checkpoint_after(position).is_none() {
            gpu.context.check()?;
            state.checkpoint(gpu, state.newest)?;
        }
        let checkpoint = state.checkpoint_after(position);
        Ok(checkpoint.map(|checkpoint| checkpoint.event.clone() as _))
    }

    fn watch(&mut self, position: u64) -> Option<Arc<dyn Fence>> {
        let state = &mut self.state;
        state.oldest.filter(|&oldest| oldest <= position)?;
        if let Some(checkpoint) = state.checkpoint_after(position.min(state.newest)) {
            return Some(checkpoint.event.clone());
        }
        state.checkpoint_due_at = 0;
        Some(state.driver_stream().clone())
    }

    fn native(&mut self) -> Result<usize> {
        Ok(self.state.open(&self.gpu)?.0)
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        // Another thread of the parent may have held the pools' locks.
        if !is_inherited() {
            (self as &mut dyn Stream).finish(u64::MAX).ok();
            self.state.staging.release(&self.gpu.staging);
        }
    }
}
