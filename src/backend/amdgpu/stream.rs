//! Orders one queue's packets and copies.
//!
//! Every command has a completion signal, so any position can be waited for later without another
//! packet. Packets follow packets through the barrier bit; copy engines know nothing of hardware queues, so
//! whatever follows or precedes a copy names its signal.

use std::any::Any;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hsa_sys::*;

use super::dispatch::{Dispatch, Start};
use super::driver::is_inherited;
use super::gpu::AmdGpu;
use super::hardware_queue::QueueLease;
use super::pending::{Attachment, Pending, Tail, Work};
use super::signal::Signal;
use super::transfer_kernels::Transfer;
use crate::backend::{
    Arguments, Command, Device, Fence, HostBuffers, KernelId, LaunchSize, Progress, Stream,
    Submission,
};
use crate::observe::Operation;
use crate::process::faults;
use crate::{Error, Result};

/// How long the copies of a lost GPU get to finish.
pub const DRAIN_TIME: Duration = Duration::from_secs(2);
const NO_SIGNAL: hsa_signal_t = hsa_signal_t { handle: 0 };

pub struct AmdStream {
    lease: QueueLease,
    pub(super) pending: Pending,
    loss: Option<Box<Loss>>,
    /// The launches that had not finished when the GPU was lost.
    lost_launches: Option<Vec<(u64, KernelId)>>,
    pub(super) gpu: Arc<AmdGpu>,
}

/// What a stream will report once its copies are out of the lost GPU's engines. Until then they
/// use memory that the program would be free to release.
struct Loss {
    position: u64,
    error: Error,
    deadline: Instant,
}

/// How a packet follows `tail`: with the barrier bit, or by waiting for a copy's signal.
#[inline]
fn packet_order(tail: Tail) -> (Start, hsa_signal_t) {
    match tail {
        Tail::Idle => (Start::AtOnce, NO_SIGNAL),
        Tail::Packet(_) => (Start::AfterEarlierPackets, NO_SIGNAL),
        Tail::Copy(signal) => {
            std::hint::cold_path();
            (Start::AtOnce, signal)
        }
    }
}

impl AmdStream {
    pub fn new(gpu: Arc<AmdGpu>) -> Self {
        Self {
            lease: QueueLease::default(),
            pending: Pending::default(),
            loss: None,
            lost_launches: None,
            gpu,
        }
    }

    /// Comes before each command. Fails if the GPU is lost, and notes if the stream has run dry.
    #[inline(always)]
    pub(super) fn catch_up(&mut self) -> Result<()> {
        if faults::any_reported() {
            self.gpu.check()?;
        }
        if self.pending.is_all_done(&self.gpu) {
            self.become_idle();
        }
        Ok(())
    }

    #[inline]
    fn barrier(
        &mut self,
        position: u64,
        awaited: hsa_signal_t,
        attachment: Attachment,
    ) -> Result<Submission> {
        self.catch_up()?;
        let Some(done) = self.pending.arm(&self.gpu, position, Work::OWN_PACKET)? else {
            return Ok(Submission::Full);
        };
        let Some(mut queue) = self.lease.take(&self.gpu.queues, done)?.writer() else {
            return Ok(Submission::Full);
        };
        let (start, copy) = packet_order(self.pending.tail);
        queue.publish_barrier(start, [copy, awaited], done);
        self.pending.push(Tail::Packet(done));
        self.pending.attach(position, attachment);
        Ok(Submission::Accepted)
    }

    /// # Safety
    /// As for [`Stream::submit`].
    unsafe fn timed(
        &mut self,
        position: u64,
        command: &Command<'_>,
        operation: &Operation,
    ) -> Result<Submission> {
        if !matches!(command, Command::Launch(..) | Command::Served(..)) {
            self.gpu.check()?;
            self.gpu.driver.time_copies()?;
        }
        // SAFETY: the caller's promise.
        let submission = unsafe { self.submit(position, command) }?;
        if submission == Submission::Accepted {
            self.pending.attach_operation(position, operation);
        }
        Ok(submission)
    }

    /// # Safety
    /// As for [`Stream::submit`], and the command is a launch.
    #[inline(never)]
    unsafe fn launch(&mut self, position: u64, command: &Command<'_>) -> Result<Submission> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_with(position, command, None) }
    }

    /// # Safety
    /// As for [`AmdStream::launch`].
    #[inline(always)]
    unsafe fn launch_with(
        &mut self,
        position: u64,
        command: &Command<'_>,
        buffers: Option<&HostBuffers<usize>>,
    ) -> Result<Submission> {
        let Command::Launch(kernel, size, arguments) = command else {
            // SAFETY: the caller's promise.
            unsafe { std::hint::unreachable_unchecked() }
        };
        self.catch_up()?;
        // SAFETY: the caller's promise.
        let dispatch = unsafe { kernel.native::<Dispatch>() };
        let work = Work::launch(dispatch.object);
        // SAFETY: the caller's promise.
        unsafe { self.dispatch(position, work, dispatch, size, arguments, buffers) }
    }

    /// # Safety
    /// The kernel is sound to run at this size with these arguments, which have been checked.
    #[inline(always)]
    pub(super) unsafe fn dispatch(
        &mut self,
        position: u64,
        work: Work,
        dispatch: &Dispatch,
        size: &LaunchSize,
        arguments: &Arguments<'_>,
        buffers: Option<&HostBuffers<usize>>,
    ) -> Result<Submission> {
        let Some(done) = self.pending.arm(&self.gpu, position, work)? else {
            return Ok(Submission::Full);
        };
        let Some(mut queue) = self.lease.take(&self.gpu.queues, done)?.writer() else {
            return Ok(Submission::Full);
        };
        let (staging, room) = (&mut self.pending.staging, dispatch.room_for(arguments));
        let Some(block) = staging.take(&self.gpu.staging, position, room)? else {
            return Ok(Submission::Full);
        };
        // SAFETY: the block has that size, and the runtime checked the arguments.
        let block = unsafe { dispatch.write_arguments(block, size, arguments) };
        if let Some(buffers) = buffers {
            // SAFETY: the arguments have just been written there.
            unsafe { dispatch.write_host_buffers(block, buffers) };
        }

        let (start, copy) = packet_order(self.pending.tail);
        if copy != NO_SIGNAL {
            std::hint::cold_path();
            queue.publish_barrier(start, [copy, NO_SIGNAL], NO_SIGNAL);
        }
        self.pending.push(Tail::Packet(done));
        queue.publish(|| dispatch.packet(start, size, block, done));
        Ok(Submission::Accepted)
    }

    /// # Safety
    /// As for [`Stream::submit`].
    #[inline(never)]
    unsafe fn submit_other(&mut self, position: u64, command: &Command<'_>) -> Result<Submission> {
        match *command {
            // SAFETY: the caller's promise.
            Command::Timed(command, operation) => unsafe {
                self.timed(position, command, operation)
            },
            // SAFETY: the caller's promise.
            Command::Copy { to, from, size } => unsafe { self.copy(position, to, from, size) },
            // SAFETY: the caller's promise.
            Command::Served(launch @ Command::Launch(..), buffers) => unsafe {
                self.launch_with(position, launch, Some(buffers))
            },
            Command::Fill { to, pattern, size } if self.gpu.transfer_kernels.is_some() => {
                self.catch_up()?;
                // SAFETY: the caller's promise.
                unsafe { self.run_kernel(position, Transfer::Fill(pattern), to, size) }
            }
            Command::Timestamp(time) => {
                self.barrier(position, NO_SIGNAL, Attachment::Timestamp(Arc::clone(time)))
            }
            Command::Wait(fence) => {
                let fence: Arc<dyn Any + Send + Sync> = fence.clone();
                let signal: Arc<Signal> = fence.downcast().expect("it is from this device");
                self.barrier(position, signal.handle, Attachment::Awaited(signal))
            }
            _ => Err(command.refusal()),
        }
    }

    #[inline]
    fn become_idle(&mut self) {
        self.pending.retire_all(&self.gpu);
        self.lease.set_idle();
    }

    #[cold]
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

    #[cold]
    fn watch_earlier(&self, position: u64) -> Option<Arc<dyn Fence>> {
        let signal = self.pending.signal_at(position).filter(|_| !is_inherited());
        signal.map(|signal| signal.clone() as _)
    }

    #[cold]
    fn give_up(&mut self, position: u64, error: Error) -> Progress {
        let deadline = Instant::now() + DRAIN_TIME;
        self.lost_launches = Some(self.unfinished_launches());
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
        Progress::failed(loss.position, loss.error)
    }
}

impl Stream for AmdStream {
    unsafe fn submit(&mut self, position: u64, command: &Command<'_>) -> Result<Submission> {
        // SAFETY: the caller's promise.
        unsafe {
            match command {
                Command::Launch(..) => self.launch(position, command),
                Command::Upload(to, bytes) => self.upload(position, *to, bytes),
                _ => self.submit_other(position, command),
            }
        }
    }

    #[inline]
    fn retire(&mut self) -> Progress {
        if faults::any_reported() {
            return self.retire_some();
        }
        if !self.pending.is_all_done(&self.gpu) {
            return self.retire_some();
        }
        self.become_idle();
        Progress::Idle
    }

    fn unfinished_launches(&self) -> Vec<(u64, KernelId)> {
        match &self.lost_launches {
            Some(launches) => launches.clone(),
            None if is_inherited() => Vec::new(),
            None => self.pending.unfinished_launches(),
        }
    }

    #[inline]
    fn fence(&mut self, position: u64) -> Result<Option<Arc<dyn Fence>>> {
        self.gpu.check()?;
        let signal = self
            .pending
            .signal_at(position)
            .filter(|signal| !signal.is_done());
        Ok(signal.map(|signal| signal.clone() as _))
    }

    #[inline]
    fn watch(&mut self, position: u64) -> Option<Arc<dyn Fence>> {
        match self.pending.latest_signal_by(position) {
            Some(signal) if !faults::any_reported() => Some(signal.clone()),
            _ => self.watch_earlier(position),
        }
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
