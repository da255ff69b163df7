//! One queue's work on a stream of the driver.
//!
//! The driver shows progress only through events and by a stream being empty. A command gets no
//! event of its own: one is recorded where the runtime marks a position, where somebody watches a
//! position that more work is about to follow, and now and then to keep pending work bounded.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cuda_sys::*;

use super::channel::Channel;
use super::clock::Stopwatch;
use super::driver::{cuda, is_inherited};
use super::function::{self, Entry};
use super::gpu::CudaGpu;
use super::marker::{Marker, SpareMarkers, Timing};
use crate::backend::staging::{MAX_SMALL_BYTES, Staging};
use crate::backend::{Address, Command, Fence, Module, Progress, Stream, Submission, Timestamp};
use crate::error::error;
use crate::profile::{self, Activity};
use crate::{Error, Result};

/// The driver blocks its caller, who holds the queue's lock, at about 1,024 unfinished calls.
const MAX_UNFINISHED_CALLS: u64 = 1000;
const MAX_CALLS_BETWEEN_MARKS: u64 = 256;
const MAX_BLAMED_KERNELS: usize = 3;

/// An event that follows all work up to a position.
struct Mark {
    position: u64,
    /// How many calls the channel had been given, with this one.
    calls: u64,
    marker: Arc<Marker>,
    purpose: Purpose,
}

enum Purpose {
    Progress,
    Timestamp(Arc<Timestamp>),
    /// With the marker before the work, and the host's time before that.
    Activity(Box<(Activity, Arc<Marker>, u64)>),
}

pub struct CudaStream {
    // Apart, so that the GPU can be borrowed while they change.
    state: State,
    gpu: Arc<CudaGpu>,
}

#[derive(Default)]
struct State {
    channel: Option<Arc<Channel>>,
    /// The first position that is not known to have finished. `None` while idle.
    oldest: Option<u64>,
    newest: u64,
    marks: VecDeque<Mark>,
    spare_markers: SpareMarkers,
    finished_calls: u64,
    /// The next command must be preceded by a mark once the channel has had this many calls.
    mark_due_at: u64,
    /// Unfinished launches, as the last position of each run of one kernel.
    launches: VecDeque<(u64, CUfunction)>,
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

/// These need the context to be current, unless they call nothing.
impl State {
    #[inline]
    fn channel(&self) -> &Arc<Channel> {
        self.channel.as_ref().expect("it is made before any work")
    }

    #[inline]
    fn ends_in_mark(&self) -> bool {
        let last = self.marks.back();
        last.is_some_and(|mark| mark.calls == self.channel().given())
    }

    #[inline]
    fn record(&mut self, gpu: &CudaGpu, timing: Timing) -> Result<Arc<Marker>> {
        let stream = self.channel().stream;
        let marker = self.spare_markers.record(&gpu.context, stream, timing)?;
        self.channel().count_call();
        Ok(marker)
    }

    #[inline]
    fn add_mark(&mut self, position: u64, marker: Arc<Marker>, purpose: Purpose) {
        let calls = self.channel().given();
        self.mark_due_at = calls + MAX_CALLS_BETWEEN_MARKS;
        self.marks.push_back(Mark {
            position,
            calls,
            marker,
            purpose,
        });
    }

    /// Makes sure that an event follows all work so far, which ends at `position`.
    fn mark(&mut self, gpu: &CudaGpu, position: u64) -> Result<()> {
        if self.ends_in_mark() {
            self.marks.back_mut().expect("it ends in one").position = position;
        } else {
            let marker = self.record(gpu, Timing::Off)?;
            self.add_mark(position, marker, Purpose::Progress);
        }
        Ok(())
    }

    /// The first mark that follows `position`.
    fn mark_after(&self, position: u64) -> Option<&Mark> {
        let before = self.marks.partition_point(|mark| mark.position < position);
        self.marks.get(before)
    }

    /// False if no more calls may be pending.
    #[cold]
    fn make_room(&mut self, gpu: &CudaGpu) -> Result<bool> {
        if self.channel.is_none() {
            self.channel = Some(Arc::new(Channel::new(&gpu.context)?));
        }
        if self.channel().given() - self.finished_calls >= MAX_UNFINISHED_CALLS {
            self.poll(gpu)?;
        }
        let given = self.channel().given();
        if self.oldest.is_some() && given >= self.mark_due_at {
            self.mark(gpu, self.newest)?;
        }
        self.mark_due_at = self.mark_due_at.max(given + 1);
        Ok(given - self.finished_calls < MAX_UNFINISHED_CALLS)
    }

    /// The host did the positions up to `last`, so they end with the stream's latest work.
    #[cold]
    fn pass_gap(&mut self, last: u64) {
        let newest = std::mem::replace(&mut self.newest, last);
        if let Some(mark) = self.marks.back_mut().filter(|m| m.position == newest) {
            mark.position = last;
        }
    }

    #[inline]
    fn submit(&mut self, gpu: &CudaGpu, position: u64, command: &Command<'_>) -> Result<bool> {
        if position != self.newest + 1 {
            self.pass_gap(position - 1);
        }
        let is_ready = self.channel.as_ref().is_some_and(|channel| {
            channel.given()
                < self
                    .mark_due_at
                    .min(self.finished_calls + MAX_UNFINISHED_CALLS)
        });
        if !is_ready && !self.make_room(gpu)? {
            return Ok(false);
        }
        let is_accepted = self.call(gpu, position, command)?;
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
    fn call(&mut self, gpu: &CudaGpu, position: u64, command: &Command<'_>) -> Result<bool> {
        let Command::Launch(kernel, size, arguments) = command else {
            return self.call_other(gpu, position, command);
        };
        let (context, channel) = (&*gpu.context, self.channel());
        // SAFETY: the stream is alive, and the runtime checked the arguments.
        let launch =
            || unsafe { function::launch(context, channel.stream, kernel, size, arguments) };
        // The driver finds memory for the threads' stacks only now.
        context.outcome("cuLaunchKernel", context.making_room(launch))?;
        channel.count_call();
        let &Entry {
            function,
            may_print,
            ..
        } = Entry::of(kernel);
        if may_print {
            self.last_printing = position;
        }
        match self.launches.back_mut() {
            Some((last, same)) if *same == function => *last = position,
            _ => self.launches.push_back((position, function)),
        }
        Ok(true)
    }

    #[inline(never)]
    fn call_other(&mut self, gpu: &CudaGpu, position: u64, command: &Command<'_>) -> Result<bool> {
        let (context, channel) = (&*gpu.context, self.channel());
        let stream = channel.stream;
        match *command {
            Command::Launch(..) => unreachable!("`call` handles it"),
            Command::Copy { to, from, size } => {
                gpu.copy(channel, to.address, from.address, size)?
            }
            Command::Upload(to, bytes) => return self.upload(gpu, position, to, bytes),
            Command::Timed(command, activity) => {
                return self.timed(gpu, position, command, activity);
            }
            Command::Mark => self.mark(gpu, position)?,
            Command::Timestamp(time) => {
                let marker = self.record(gpu, Timing::On)?;
                self.add_mark(position, marker, Purpose::Timestamp(Arc::clone(time)));
            }
            Command::Wait(fence) => {
                let fence: &dyn Any = &**fence;
                let marker: &Marker = fence.downcast_ref().expect("it is from this device");
                // SAFETY: both handles are alive.
                unsafe { cuda!(context, cuStreamWaitEvent(stream, marker.event, 0))? };
                channel.count_call();
            }
            Command::Fill { to, pattern, size } => {
                let (to, count) = (to.on_device(), size / pattern.len());
                // SAFETY: the address vouches for the range, and the stream is alive.
                unsafe {
                    match *pattern {
                        [a] => cuda!(context, cuMemsetD8Async(to, a, count, stream)),
                        [a, b] => {
                            let value = u16::from_ne_bytes([a, b]);
                            cuda!(context, cuMemsetD16Async(to, value, count, stream))
                        }
                        [a, b, c, d] => {
                            let value = u32::from_ne_bytes([a, b, c, d]);
                            cuda!(context, cuMemsetD32Async(to, value, count, stream))
                        }
                        _ => unreachable!("the runtime spreads other patterns itself"),
                    }?
                };
                channel.count_call();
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
                channel.count_call();
            }
        }
        Ok(true)
    }

    /// Given pageable memory, the driver may wait for the stream.
    #[inline]
    fn upload(&mut self, gpu: &CudaGpu, position: u64, to: Address, bytes: &[u8]) -> Result<bool> {
        let size = bytes.len();
        let Some(staged) = self.staging.stage(&gpu.staging, position, bytes)? else {
            return Ok(false);
        };
        let copied = gpu.copy(self.channel(), to, staged, size);
        // An idle stream retires nothing, so refused copies would use its memory up for good.
        if copied.is_err() && self.oldest.is_none() {
            self.staging.reset(&gpu.staging);
        }
        copied?;
        // Staging memory comes back only at a mark, and there is little of the large kind.
        if size > MAX_SMALL_BYTES {
            self.mark_due_at = 0;
        }
        Ok(true)
    }

    #[inline(never)]
    fn timed(
        &mut self,
        gpu: &CudaGpu,
        position: u64,
        command: &Command<'_>,
        activity: &Activity,
    ) -> Result<bool> {
        let (submitted, start) = (profile::now(), self.record(gpu, Timing::On)?);
        if !self.call(gpu, position, command)? {
            return Ok(false);
        }
        match self.record(gpu, Timing::On) {
            Ok(end) => {
                let purpose = Purpose::Activity(Box::new((*activity, start, submitted)));
                self.add_mark(position, end, purpose);
            }
            // The work is under way. It is still shown, as an instant.
            Err(_) => activity.finish(submitted, submitted),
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
    fn flush_text(&self, gpu: &CudaGpu, reached: Option<&Marker>) {
        let context = &*gpu.context;
        // SAFETY: both handles are alive.
        context.beside_captures(|| unsafe {
            match reached {
                Some(marker) => (context.cuEventSynchronize)(marker.event),
                None => (context.cuStreamSynchronize)(self.channel().stream),
            }
        });
    }

    /// Asks the driver how far the stream has come, and retires that much. It is not idle.
    fn poll(&mut self, gpu: &CudaGpu) -> Result<()> {
        let is_reached = |mark: &Mark| mark.marker.is_reached();
        let is_last_reached = self.marks.back().map_or(Ok(true), is_reached)?;
        if is_last_reached && (self.ends_in_mark() || self.channel().is_drained()?) {
            if self.may_hold_text() {
                self.flush_text(gpu, None);
            }
            self.become_idle(gpu);
            return Ok(());
        }
        let reached = match is_last_reached {
            true => self.marks.len(),
            // A fault shows in the check that follows.
            false => (self.marks).partition_point(|mark| is_reached(mark).unwrap_or(false)),
        };
        if let Some(last) = reached.checked_sub(1).map(|last| &self.marks[last]) {
            if self.may_hold_text() {
                self.flush_text(gpu, Some(&last.marker));
            }
            let next = last.position + 1;
            (self.oldest, self.finished_calls) = (Some(next), last.calls);
            self.settle_marks(gpu, reached);
            while self.launches.pop_front_if(|(at, _)| *at < next).is_some() {}
            self.staging.retire(&gpu.staging, next);
        }
        gpu.context.check()
    }

    fn settle_marks(&mut self, gpu: &CudaGpu, count: usize) {
        for mark in self.marks.drain(..count) {
            match mark.purpose {
                // Only while its event exists.
                Purpose::Timestamp(time) if Arc::strong_count(&time) > 1 => {
                    time.get_or_init(|| self.stopwatch.read(&gpu.clock, &mark.marker));
                }
                Purpose::Activity(timed) => {
                    let (activity, start, submitted) = &*timed;
                    let markers = [start, &mark.marker];
                    let times = self.stopwatch.host_times(&gpu.clock, markers, *submitted);
                    let times = times.unwrap_or(*submitted..*submitted);
                    activity.finish(times.start, times.end);
                }
                _ => {}
            }
            self.spare_markers.offer(mark.marker);
        }
    }

    #[inline]
    fn become_idle(&mut self, gpu: &CudaGpu) {
        if !self.marks.is_empty() {
            self.settle_marks(gpu, self.marks.len());
        }
        self.finished_calls = self.channel().given();
        self.mark_due_at = self.finished_calls + MAX_CALLS_BETWEEN_MARKS;
        self.launches.clear();
        // Before the stream stops counting as busy, so that no chunk is freed under its lock.
        self.staging.reset(&gpu.staging);
        if self.oldest.take().is_some() {
            gpu.context.releases.busy_streams.fetch_sub(1, Relaxed);
        }
    }

    /// Adds the kernels that may have been running to the error of a lost device.
    #[cold]
    fn blame(&self, gpu: &CudaGpu, error: Error) -> Error {
        if is_inherited() || gpu.context.check().is_ok() {
            return error;
        }
        let (names, mut suspects) = (gpu.kernel_names.lock(), Vec::new());
        for name in self.launches.iter().filter_map(|(_, f)| names.get(f)) {
            if suspects.len() <= MAX_BLAMED_KERNELS && !suspects.contains(&name) {
                suspects.push(name);
            }
        }
        match &suspects[..] {
            [] => error,
            [name] => error!(Unknown, "{error}; kernel {name:?} had not finished"),
            names => error!(
                Unknown,
                "{error}; kernels such as {:?} had not finished",
                &names[..names.len().min(MAX_BLAMED_KERNELS)]
            ),
        }
    }
}

impl Stream for CudaStream {
    #[inline(never)]
    fn submit(&mut self, position: u64, command: &Command<'_>) -> Result<Submission> {
        let (state, gpu) = (&mut self.state, &*self.gpu);
        let current = gpu.context.enter();
        match current.and_then(|_current| state.submit(gpu, position, command)) {
            Ok(true) => Ok(Submission::Accepted),
            Ok(false) => Ok(Submission::Full),
            Err(error) => Err(state.blame(gpu, error)),
        }
    }

    #[inline(never)]
    fn retire(&mut self) -> Progress {
        let (state, gpu) = (&mut self.state, &*self.gpu);
        let Some(oldest) = state.oldest else {
            return Progress::Idle;
        };
        let needs_driver = !state.marks.is_empty() || state.may_hold_text() || is_inherited();
        let polled = if !needs_driver && state.channel().was_drained() {
            state.become_idle(gpu);
            Ok(())
        } else {
            gpu.context.enter().and_then(|_current| state.poll(gpu))
        };
        match polled {
            Ok(()) => state.oldest.map_or(Progress::Idle, Progress::Reached),
            Err(error) => {
                // The text of a failed assertion, above all.
                if state.may_hold_text()
                    && gpu.context.fault().is_some()
                    && let Some(_current) = gpu.context.enter_to_release()
                {
                    state.flush_text(gpu, None);
                }
                let error = state.blame(gpu, error);
                let failed = state.oldest.take().unwrap_or(oldest);
                gpu.context.releases.busy_streams.fetch_sub(1, Relaxed);
                Progress::Failed(failed, error)
            }
        }
    }

    fn last_launch_from(&self, module: &dyn Module) -> Option<u64> {
        let mut launches = self.state.launches.iter();
        let last = launches.rfind(|(_, function)| module.has_kernel_at(function.0 as u64));
        last.map(|&(position, _)| position)
    }

    #[inline(never)]
    fn fence(&mut self, position: u64) -> Result<Option<Arc<dyn Fence>>> {
        let (state, gpu) = (&mut self.state, &*self.gpu);
        if state.oldest.is_none_or(|oldest| position < oldest) {
            return Ok(None);
        }
        let position = position.min(state.newest);
        if state.mark_after(position).is_none() {
            let _current = gpu.context.enter()?;
            state.mark(gpu, state.newest)?;
        }
        let mark = state.mark_after(position);
        Ok(mark.map(|mark| mark.marker.clone() as _))
    }

    #[inline(never)]
    fn watch(&mut self, position: u64) -> Option<Arc<dyn Fence>> {
        let state = &mut self.state;
        state.oldest.filter(|&oldest| oldest <= position)?;
        if let Some(mark) = state.mark_after(position.min(state.newest)) {
            return Some(mark.marker.clone());
        }
        state.mark_due_at = 0;
        Some(state.channel().clone())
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
