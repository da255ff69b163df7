//! Orders one queue's packets and copies.
//!
//! Every command has a completion signal, so any position can be waited for later without another
//! packet. Packets follow packets through the barrier bit; copy engines know nothing of lanes, so
//! whatever follows or precedes a copy names its signal.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use hsa_sys::*;

use super::arena::Arena;
use super::dispatch::{self, Start};
use super::driver::{hsa, is_inherited};
use super::gpu::AmdGpu;
use super::signal::{Signal, SpareSignals};
use crate::Result;
use crate::backend::{
    Address, Arguments, Command, Endpoint, Entry, Fence, Gpu, Kernel, LaunchSize, Place, Progress,
    Stream, Submission, Timestamp,
};
use crate::error::error;

/// The most unfinished commands. Past it the producer waits.
const MAX_PENDING: usize = 4096;
/// Larger requests are cut from large chunks, which an idle stream does not keep.
const MAX_SMALL_BYTES: usize = 4096;
const STAGING_ALIGNMENT: usize = 64;

enum Work {
    Launch { kernel_object: u64 },
    Copy,
    Timestamp(Arc<Timestamp>),
    Wait(Arc<Signal>),
}

struct Pending {
    position: u64,
    done: Arc<Signal>,
    /// The previous command's signal, if this one names it.
    after: Option<Arc<Signal>>,
    work: Work,
}

/// The pinned memory that pending commands read.
#[derive(Default)]
struct Memory {
    small: Arena,
    large: Arena,
}

impl Memory {
    #[inline]
    fn take(
        &mut self,
        gpu: &AmdGpu,
        position: u64,
        size: usize,
        alignment: usize,
    ) -> Result<Option<Address>> {
        if size <= MAX_SMALL_BYTES {
            self.small
                .take(&gpu.small_chunks, position, size, alignment)
        } else {
            self.large
                .take(&gpu.large_chunks, position, size, alignment)
        }
    }
}

pub struct AmdStream {
    gpu: Arc<AmdGpu>,
    pending: VecDeque<Pending>,
    signals: SpareSignals,
    memory: Memory,
    lane: usize,
    is_in_lane: bool,
    latest_time: u64,
}

/// How the next packet follows the stream's unfinished work: the barrier bit after a packet, and
/// a signal to wait for after a copy.
#[inline]
fn packet_order(pending: &VecDeque<Pending>) -> (Start, Option<Arc<Signal>>) {
    match pending.back() {
        None => (Start::AtOnce, None),
        Some(last) if matches!(last.work, Work::Copy) => (Start::AtOnce, Some(last.done.clone())),
        Some(_) => (Start::AfterEarlierPackets, None),
    }
}

fn handle_of(signal: Option<&Arc<Signal>>) -> hsa_signal_t {
    signal.map(|signal| signal.handle).unwrap_or_default()
}

impl AmdStream {
    pub fn new(gpu: Arc<AmdGpu>) -> Self {
        Self {
            gpu,
            pending: VecDeque::new(),
            signals: SpareSignals::default(),
            memory: Memory::default(),
            lane: 0,
            is_in_lane: false,
            latest_time: 0,
        }
    }

    #[inline]
    fn enter_lane(&mut self) -> Result<()> {
        if !self.is_in_lane {
            self.lane = self.gpu.lanes.enter(self.lane)?;
            self.is_in_lane = true;
        }
        Ok(())
    }

    #[inline]
    fn launch(
        &mut self,
        position: u64,
        kernel: &Kernel,
        size: &LaunchSize,
        arguments: &Arguments<'_>,
    ) -> Result<Submission> {
        let Entry::Amdgpu(entry) = &kernel.entry else {
            unreachable!("the runtime checks a kernel's device");
        };
        self.enter_lane()?;
        let Some(mut lane) = self.gpu.lanes.get(self.lane).writer() else {
            return Ok(Submission::Full);
        };
        let (bytes, alignment) = (entry.argument_bytes, entry.argument_alignment);
        let Some(block) = self.memory.take(&self.gpu, position, bytes, alignment)? else {
            return Ok(Submission::Full);
        };
        // SAFETY: the block has that size and alignment, and the runtime checked the arguments.
        unsafe { entry.write_arguments(block, size, arguments) };

        let done = self.signals.arm();
        let (start, after) = packet_order(&self.pending);
        if let Some(copy) = &after {
            let none = hsa_signal_t::default();
            lane.publish(dispatch::barrier(start, [copy.handle, none], none));
        }
        lane.publish(entry.packet(start, size, block, done.handle));
        let kernel_object = entry.object;
        self.pending.push_back(Pending {
            position,
            done,
            after,
            work: Work::Launch { kernel_object },
        });
        Ok(Submission::Accepted)
    }

    fn barrier(&mut self, position: u64, work: Work) -> Result<Submission> {
        self.enter_lane()?;
        let Some(mut lane) = self.gpu.lanes.get(self.lane).writer() else {
            return Ok(Submission::Full);
        };
        let done = self.signals.arm();
        let (start, after) = packet_order(&self.pending);
        let other_stream = match &work {
            Work::Wait(signal) => Some(signal),
            _ => None,
        };
        let awaited = [handle_of(after.as_ref()), handle_of(other_stream)];
        lane.publish(dispatch::barrier(start, awaited, done.handle));
        self.pending.push_back(Pending {
            position,
            done,
            after,
            work,
        });
        Ok(Submission::Accepted)
    }

    fn copy(
        &mut self,
        position: u64,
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
        let done = self.signals.arm();
        let after = self.pending.back().map(|last| Arc::clone(&last.done));
        let (count, awaited) = match &after {
            Some(signal) => (1, &raw const signal.handle),
            None => (0, std::ptr::null()),
        };
        let (target, source) = (to.address.as_ptr(), from.address.as_ptr());
        // SAFETY: the GPU reaches both ranges, which their addresses vouch for, and the signals
        // are kept until the copy has finished.
        unsafe {
            hsa!(
                gpu.driver,
                hsa_amd_memory_async_copy(
                    target,
                    agent(to),
                    source,
                    agent(from),
                    size,
                    count,
                    awaited,
                    done.handle
                )
            )?;
        }
        self.pending.push_back(Pending {
            position,
            done,
            after,
            work: Work::Copy,
        });
        Ok(Submission::Accepted)
    }

    fn upload(&mut self, position: u64, to: Address, bytes: &[u8]) -> Result<Submission> {
        let size = bytes.len();
        let Some(staged) = self
            .memory
            .take(&self.gpu, position, size, STAGING_ALIGNMENT)?
        else {
            return Ok(Submission::Full);
        };
        // SAFETY: the staging memory has this size, and no command uses it yet.
        unsafe {
            staged
                .as_ptr()
                .copy_from_nonoverlapping(bytes.as_ptr().cast(), size)
        };
        let from = Endpoint::new(staged, Place::Pinned);
        self.copy(position, Endpoint::new(to, Place::Device), from, size)
    }

    fn read_time(&mut self, signal: &Signal) -> Result<u64> {
        let (driver, agent) = (&self.gpu.driver, self.gpu.agent);
        let mut time = hsa_amd_profiling_dispatch_time_t::default();
        // SAFETY: the signal is alive, and `time` is writable.
        unsafe {
            hsa!(
                driver,
                hsa_amd_profiling_get_dispatch_time(agent, signal.handle, &mut time)
            )?
        };
        let nanoseconds =
            u128::from(time.end) * 1_000_000_000 / u128::from(driver.ticks_per_second);
        // The driver refits its clock between reads, which could put a later packet earlier.
        self.latest_time = self.latest_time.max(nanoseconds as u64);
        Ok(self.latest_time)
    }

    #[inline]
    fn recycle(&mut self, finished: Pending) {
        match finished.work {
            Work::Launch { .. } | Work::Copy => {}
            // Only while its event exists.
            Work::Timestamp(time) if Arc::strong_count(&time) > 1 => {
                time.get_or_init(|| self.read_time(&finished.done));
            }
            Work::Timestamp(_) => {}
            Work::Wait(signal) => self.signals.recycle(signal, &self.gpu.signals),
        }
        if let Some(signal) = finished.after {
            self.signals.recycle(signal, &self.gpu.signals);
        }
        self.signals.recycle(finished.done, &self.gpu.signals);
    }

    /// Everything has finished.
    fn recycle_all(&mut self) {
        while let Some(finished) = self.pending.pop_front() {
            self.recycle(finished);
        }
        self.memory.small.reset(&self.gpu.small_chunks);
        self.memory.large.release(&self.gpu.large_chunks);
        if mem::take(&mut self.is_in_lane) {
            self.gpu.lanes.leave(self.lane);
        }
    }

    /// Returns the oldest unfinished position.
    fn recycle_finished(&mut self) -> Option<u64> {
        if self.pending.back().is_some_and(|last| !last.done.is_done()) {
            while let Some(finished) = self.pending.pop_front_if(|oldest| oldest.done.is_done()) {
                self.recycle(finished);
            }
            if let Some(oldest) = self.pending.front() {
                self.memory
                    .small
                    .retire(&self.gpu.small_chunks, oldest.position);
                self.memory
                    .large
                    .retire(&self.gpu.large_chunks, oldest.position);
                return Some(oldest.position);
            }
        }
        self.recycle_all();
        None
    }

    /// Makes sure of a spare signal and of room in `pending`.
    #[inline]
    fn prepare(&mut self) -> Result<Submission> {
        if self.pending.back().is_some_and(|last| last.done.is_done()) {
            self.recycle_all();
        }
        if self.signals.is_empty() || self.pending.len() == MAX_PENDING {
            self.recycle_finished();
            if self.pending.len() == MAX_PENDING {
                return Ok(Submission::Full);
            }
            if self.signals.is_empty() {
                self.signals.refill(&self.gpu.signals)?;
            }
        }
        Ok(Submission::Accepted)
    }

    /// Adds the kernel that was running, or next to run, to the error of a lost device.
    #[cold]
    fn blame(&mut self, error: crate::Error) -> crate::Error {
        if is_inherited() {
            return error;
        }
        self.recycle_finished();
        let kernel = self.pending.iter().find_map(|pending| match pending.work {
            Work::Launch { kernel_object } => {
                self.gpu.kernel_names.lock().get(&kernel_object).cloned()
            }
            _ => None,
        });
        match kernel {
            Some(name) => error!(Unknown, "{error}; kernel {name:?} had not finished"),
            None => error,
        }
    }
}

impl Stream for AmdStream {
    fn submit(&mut self, position: u64, command: &Command<'_>) -> Result<Submission> {
        self.gpu.check().map_err(|error| self.blame(error))?;
        if self.prepare()? == Submission::Full {
            return Ok(Submission::Full);
        }
        let submission = match *command {
            Command::Launch(kernel, size, ref arguments) => {
                self.launch(position, kernel, size, arguments)
            }
            Command::Copy { to, from, size } => self.copy(position, to, from, size),
            Command::Upload(to, bytes) => self.upload(position, to, bytes),
            Command::Timestamp(time) => self.barrier(position, Work::Timestamp(Arc::clone(time))),
            Command::Wait(fence) => {
                let fence: Arc<dyn Any + Send + Sync> = fence.clone();
                let signal = fence.downcast().expect("the fence is from the same device");
                self.barrier(position, Work::Wait(signal))
            }
        }?;
        if submission == Submission::Full {
            self.recycle_finished();
        }
        Ok(submission)
    }

    fn retire(&mut self) -> Progress {
        let oldest = if is_inherited() {
            self.pending.front().map(|oldest| oldest.position)
        } else {
            self.recycle_finished()
        };
        match oldest.map(|oldest| (oldest, self.gpu.check())) {
            None => Progress::Idle,
            Some((oldest, Ok(()))) => Progress::Reached(oldest),
            Some((oldest, Err(error))) => {
                let error = self.blame(error);
                let unfinished = (mem::take(&mut self.pending), mem::take(&mut self.memory));
                self.gpu.abandon(unfinished);
                Progress::Failed(oldest, error)
            }
        }
    }

    fn fence(&self, position: u64) -> Option<Arc<dyn Fence>> {
        let command = match self.pending.back()? {
            last if last.position <= position => last,
            _ => {
                let after = self
                    .pending
                    .partition_point(|pending| pending.position <= position);
                &self.pending[after.checked_sub(1)?]
            }
        };
        Some(command.done.clone())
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
        self.memory.small.release(&self.gpu.small_chunks);
        self.signals.give_back(0, &self.gpu.signals);
    }
}
