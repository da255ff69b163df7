//! Orders one queue's packets and copies.
//!
//! Every command has a completion signal, so any position can be waited for later without another
//! packet. Packets follow packets through the barrier bit; copy engines know nothing of lanes, so
//! whatever follows or precedes a copy names its signal.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, ptr};

use hsa_sys::*;

use super::dispatch::Start;
use super::driver::{hsa, is_inherited};
use super::gpu::AmdGpu;
use super::lane::Seat;
use super::pending::{Attachment, Pending, Tail, Work};
use super::signal::Signal;
use crate::backend::{
    Address, Arguments, Command, Endpoint, Entry, Fence, Gpu, Kernel, LaunchSize, Module, Place,
    Progress, Stream, Submission, trouble,
};
use crate::error::error;
use crate::profile::Activity;
use crate::{Error, Result};

/// How long the copies of a lost GPU get to finish.
const DRAIN_TIME: Duration = Duration::from_secs(2);
const NO_SIGNAL: hsa_signal_t = hsa_signal_t { handle: 0 };

pub struct AmdStream {
    seat: Seat,
    pending: Pending,
    loss: Option<Box<Loss>>,
    gpu: Arc<AmdGpu>,
}

/// What a stream will report once its copies are out of the lost GPU's engines. Until then they
/// use memory that the program would be free to release.
struct Loss {
    position: u64,
    error: Error,
    deadline: Instant,
}

/// How a packet follows `tail`: with the barrier bit, or by waiting for a copy's signal.
#[inline(always)]
fn packet_order(tail: Tail) -> (Start, hsa_signal_t) {
    match tail {
        Tail::Idle => (Start::AtOnce, NO_SIGNAL),
        Tail::Packet(_) => (Start::AfterEarlierPackets, NO_SIGNAL),
        Tail::Copy(signal) => (Start::AtOnce, signal),
    }
}

impl AmdStream {
    pub fn new(gpu: Arc<AmdGpu>) -> Self {
        Self {
            seat: Seat::default(),
            pending: Pending::default(),
            loss: None,
            gpu,
        }
    }

    /// The next command's completion signal, unless no more commands may be pending.
    #[inline(always)]
    fn prepare(&mut self, position: u64, work: Work) -> Result<Option<hsa_signal_t>> {
        if trouble::is_about() {
            self.check()?;
        }
        if self.pending.is_all_done(&self.gpu) {
            self.become_idle_apart();
        }
        self.pending.arm(&self.gpu, position, work)
    }

    #[cold]
    #[inline(never)]
    fn check(&self) -> Result<()> {
        self.gpu.check().map_err(|error| self.blame(error))
    }

    #[inline(always)]
    fn barrier(
        &mut self,
        position: u64,
        awaited: hsa_signal_t,
        attachment: Attachment,
    ) -> Result<Submission> {
        let Some(done) = self.prepare(position, Work::BARRIER)? else {
            return Ok(Submission::Full);
        };
        let Some(mut lane) = self.seat.take(&self.gpu.lanes, done)?.writer() else {
            return Ok(Submission::Full);
        };
        let (start, copy) = packet_order(self.pending.tail);
        lane.publish_barrier(start, [copy, awaited], done);
        self.pending.push(Tail::Packet(done));
        self.pending.attach(position, attachment);
        Ok(Submission::Accepted)
    }

    #[inline(always)]
    fn copy(
        &mut self,
        done: hsa_signal_t,
        to: Endpoint,
        from: Endpoint,
        size: usize,
    ) -> Result<Submission> {
        let gpu = &*self.gpu;
        // The agents choose the engine. A peer's memory counts as ours, so that a copy which this
        // GPU's loss leaves waiting for ever does not block the peer's engine. So does the host's
        // when both ends are there, or the driver would start a thread.
        let agent = |end: Endpoint| match end.place {
            Place::Pinned if to.place != from.place => gpu.topology.cpu,
            _ => gpu.agent,
        };
        let (count, awaited) = match &self.pending.tail {
            Tail::Idle => (0, ptr::null()),
            Tail::Packet(signal) | Tail::Copy(signal) => (1, ptr::from_ref(signal)),
        };
        let (target, source) = (to.address.as_ptr(), from.address.as_ptr());
        let (to, from) = (agent(to), agent(from));
        // SAFETY: the GPU reaches both ranges, which their addresses vouch for, and the signals
        // are kept until the copy has finished.
        unsafe {
            hsa!(
                gpu.driver,
                hsa_amd_memory_async_copy(target, to, source, from, size, count, awaited, done)
            )?;
        }
        self.pending.push(Tail::Copy(done));
        Ok(Submission::Accepted)
    }

    /// Keeps the frame of `submit` small.
    #[inline(never)]
    fn launch_apart(
        &mut self,
        position: u64,
        kernel: &Kernel,
        size: &LaunchSize,
        arguments: &Arguments<'_>,
    ) -> Result<Submission> {
        self.launch(position, kernel, size, *arguments)
    }

    #[inline(never)]
    fn timed(
        &mut self,
        position: u64,
        command: &Command<'_>,
        activity: &Activity,
    ) -> Result<Submission> {
        let submission = self.submit(position, command)?;
        if submission == Submission::Accepted {
            self.pending.attach_activity(position, activity);
        }
        Ok(submission)
    }

    #[inline(always)]
    fn become_idle(&mut self) {
        self.pending.retire_all(&self.gpu);
        self.seat.rest();
    }

    #[inline(never)]
    fn become_idle_apart(&mut self) {
        self.become_idle();
    }

    #[inline(never)]
    fn retire_some(&mut self) -> Progress {
        if let Some(loss) = self.loss.take() {
            return self.drain(loss);
        }
        let oldest = if is_inherited() || matches!(self.pending.tail, Tail::Idle) {
            self.pending.oldest()
        } else {
            let oldest = self.pending.retire_finished(&self.gpu);
            if oldest.is_none() {
                self.become_idle();
            }
            oldest
        };
        match oldest.map(|oldest| (oldest, self.gpu.check())) {
            None => Progress::Idle,
            Some((oldest, Ok(()))) => Progress::Reached(oldest),
            Some((oldest, Err(error))) => self.give_up(oldest, error),
        }
    }

    /// Adds the kernel that was running, or next to run, to the error of a lost device.
    #[cold]
    fn blame(&self, error: Error) -> Error {
        if is_inherited() {
            return error;
        }
        let names = self.gpu.kernel_names.lock();
        match self
            .pending
            .unfinished_kernel()
            .and_then(|object| names.get(&object))
        {
            Some(name) => error!(Unknown, "{error}; kernel {name:?} had not finished"),
            None => error,
        }
    }

    #[cold]
    fn give_up(&mut self, position: u64, error: Error) -> Progress {
        let (error, deadline) = (self.blame(error), Instant::now() + DRAIN_TIME);
        if self.gpu.can_still_copy() {
            self.pending.release_copies();
        }
        self.drain(Box::new(Loss {
            position,
            error,
            deadline,
        }))
    }

    #[cold]
    fn drain(&mut self, loss: Box<Loss>) -> Progress {
        if self.gpu.can_still_copy()
            && self.pending.has_unfinished_copy()
            && Instant::now() < loss.deadline
        {
            return Progress::Reached(self.loss.insert(loss).position);
        }
        self.gpu.abandon(mem::take(&mut self.pending));
        Progress::Failed(loss.position, loss.error)
    }
}

impl Stream for AmdStream {
    fn submit(&mut self, position: u64, command: &Command<'_>) -> Result<Submission> {
        match *command {
            Command::Launch(kernel, size, arguments) => {
                self.launch_apart(position, kernel, size, &arguments)
            }
            Command::Upload(to, bytes) => self.upload(position, to, bytes),
            Command::Timed(command, activity) => self.timed(position, command, activity),
            Command::Copy { to, from, size } => match self.prepare(position, Work::COPY)? {
                Some(done) => self.copy(done, to, from, size),
                None => Ok(Submission::Full),
            },
            Command::Timestamp(time) => {
                self.barrier(position, NO_SIGNAL, Attachment::Timestamp(Arc::clone(time)))
            }
            Command::Wait(fence) => {
                let fence: Arc<dyn Any + Send + Sync> = fence.clone();
                let signal: Arc<Signal> = fence.downcast().expect("it is from this device");
                self.barrier(position, signal.handle, Attachment::Awaited(signal))
            }
            Command::Mark | Command::Fill { .. } | Command::Prefetch { .. } => {
                unreachable!("its habits rule these out")
            }
        }
    }

    #[inline(always)]
    fn launch(
        &mut self,
        position: u64,
        kernel: &Kernel,
        size: &LaunchSize,
        arguments: Arguments<'_>,
    ) -> Result<Submission> {
        let Entry::Amdgpu(entry) = &kernel.entry else {
            unreachable!("the runtime checks a kernel's device");
        };
        let Some(done) = self.prepare(position, Work(entry.object))? else {
            return Ok(Submission::Full);
        };
        let Some(mut lane) = self.seat.take(&self.gpu.lanes, done)?.writer() else {
            return Ok(Submission::Full);
        };
        let (staging, room) = (&mut self.pending.staging, entry.room_for(&arguments));
        let Some(block) = staging.take(&self.gpu.staging, position, room)? else {
            return Ok(Submission::Full);
        };
        // SAFETY: the block has that size, and the runtime checked the arguments.
        let block = unsafe { entry.write_arguments(block, size, &arguments) };

        let (start, copy) = packet_order(self.pending.tail);
        if copy != NO_SIGNAL {
            std::hint::cold_path();
            lane.publish_barrier(start, [copy, NO_SIGNAL], NO_SIGNAL);
        }
        self.pending.push(Tail::Packet(done));
        lane.publish(|| entry.packet(start, size, block, done));
        Ok(Submission::Accepted)
    }

    #[inline(never)]
    fn upload(&mut self, position: u64, to: Address, bytes: &[u8]) -> Result<Submission> {
        let Some(done) = self.prepare(position, Work::COPY)? else {
            return Ok(Submission::Full);
        };
        let Some(staged) = self
            .pending
            .staging
            .stage(&self.gpu.staging, position, bytes)?
        else {
            return Ok(Submission::Full);
        };
        let (to, from) = (
            Endpoint::new(to, Place::Device),
            Endpoint::new(staged, Place::Pinned),
        );
        self.copy(done, to, from, bytes.len()).inspect_err(|_| {
            // An idle stream retires nothing, so refused copies would use its memory up for good.
            if matches!(self.pending.tail, Tail::Idle) {
                self.pending.staging.reset(&self.gpu.staging);
            }
        })
    }

    #[inline(always)]
    fn retire(&mut self) -> Progress {
        if !trouble::is_about() && self.pending.is_all_done(&self.gpu) {
            self.become_idle();
            return Progress::Idle;
        }
        std::hint::cold_path();
        self.retire_some()
    }

    fn last_launch_from(&self, module: &dyn Module) -> Option<u64> {
        self.pending
            .last_launch(|object| module.has_kernel_at(object))
    }

    #[inline(always)]
    fn fence(&mut self, position: u64) -> Result<Option<Arc<dyn Fence>>> {
        self.gpu.check()?;
        let signal = self
            .pending
            .signal_at(position)
            .filter(|signal| !signal.is_done());
        Ok(signal.map(|signal| signal.clone() as _))
    }

    #[inline(always)]
    fn watch(&mut self, position: u64) -> Option<Arc<dyn Fence>> {
        Some(
            self.pending
                .signal_at(position)
                .filter(|_| !is_inherited())?
                .clone(),
        )
    }
}

impl Drop for AmdStream {
    fn drop(&mut self) {
        // Another thread of the parent may have held the pools' locks.
        if is_inherited() {
            return;
        }
        // Only a blocking copy that failed halfway leaves work behind, and has an error already.
        (self as &mut dyn Stream).finish(u64::MAX).ok();
        self.pending.release(&self.gpu);
    }
}
