//! A stream's unfinished commands, and what they hold until they finish.

use std::collections::VecDeque;
use std::sync::Arc;

use hsa_sys::hsa_signal_t;

use super::clock::Alignment;
use super::gpu::AmdGpu;
use super::signal::Signal;
use crate::Result;
use crate::backend::staging::Staging;
use crate::backend::{KernelId, Timestamp};
use crate::observe::Operation;

/// The most unfinished commands. Past it the producer waits.
const MAX_PENDING: usize = 4096;
/// The most signals that an idle stream keeps for itself.
const MAX_SPARE: usize = 256;

/// What the next command has to follow. The handle stays valid while its command is pending.
#[derive(Clone, Copy, Default)]
pub enum Tail {
    #[default]
    Idle,
    Packet(hsa_signal_t),
    Copy(hsa_signal_t),
}

/// A packet of the library's own, a copy on an engine, or a launch of the kernel at this address.
#[derive(Clone, Copy, PartialEq)]
pub struct Work(KernelId);

impl Work {
    pub const OWN_PACKET: Self = Self(0);
    pub const COPY: Self = Self(1);

    pub fn launch(kernel: KernelId) -> Self {
        Self(kernel)
    }

    fn kernel(self) -> Option<KernelId> {
        (self != Self::OWN_PACKET && self != Self::COPY).then_some(self.0)
    }
}

/// A signal, and the command that last used it.
struct Slot {
    position: u64,
    work: Work,
    /// Of `done`, and here to save a load.
    handle: hsa_signal_t,
    done: Arc<Signal>,
}

impl Slot {
    fn new(done: Arc<Signal>) -> Self {
        Self {
            position: 0,
            work: Work::OWN_PACKET,
            handle: done.handle,
            done,
        }
    }

    fn is_copy(&self) -> bool {
        self.work == Work::COPY
    }
}

/// What only a few commands have.
pub enum Attachment {
    /// Another stream's signal, which the command samples.
    Awaited(Arc<Signal>),
    /// To be set from the command's signal.
    Timestamp(Arc<Timestamp>),
    /// The next of `Pending::operations`, which are too large to be moved about with these.
    Operation { is_copy: bool },
}

/// A command may name the signal of the one before it, so each slot stays until its successor has
/// finished too.
#[derive(Default)]
pub struct Pending {
    pub tail: Tail,
    /// Those in `first..next` are pending, and the rest keep their signals for later commands.
    slots: Vec<Slot>,
    first: usize,
    next: usize,
    attachments: VecDeque<(u64, Attachment)>,
    /// To be recorded with their commands' times.
    operations: VecDeque<Operation>,
    /// Whether there may be attachments or surplus signals to see to once all has finished.
    needs_tidying: bool,
    pub staging: Staging,
    latest_time: u64,
    alignment: Alignment,
}

impl Pending {
    /// Whether the latest command has finished, and so all before it.
    #[inline]
    pub fn is_all_done(&self, gpu: &AmdGpu) -> bool {
        match self.tail {
            Tail::Idle => false,
            // SAFETY: the last slot keeps the signal alive.
            Tail::Packet(signal) | Tail::Copy(signal) => unsafe { gpu.driver.is_done(signal) },
        }
    }

    #[inline]
    fn unretired(&self) -> &[Slot] {
        &self.slots[self.first..self.next]
    }

    /// The next command's signal, set to 1. `None` if no more commands may be pending.
    #[inline]
    pub fn arm(&mut self, gpu: &AmdGpu, position: u64, work: Work) -> Result<Option<hsa_signal_t>> {
        let slot = match self.slots.get_mut(self.next) {
            Some(slot) if slot.done.is_unshared() => slot,
            _ => match self.make_room(gpu)? {
                true => &mut self.slots[self.next],
                false => return Ok(None),
            },
        };
        (slot.position, slot.work) = (position, work);
        let signal = slot.handle;
        // SAFETY: its slot keeps the signal alive, and nothing else can look at it.
        unsafe { (gpu.driver.hsa_signal_silent_store_relaxed)(signal, 1) };
        Ok(Some(signal))
    }

    #[cold]
    fn make_room(&mut self, gpu: &AmdGpu) -> Result<bool> {
        let length = self.slots.len();
        if self.next == length {
            self.retire_finished(gpu);
            // Moving only for a fair share of the slots keeps the cost per command constant.
            if self.first > length / 8 {
                self.slots.rotate_left(self.first);
                (self.first, self.next) = (0, self.next - self.first);
            } else if length < MAX_PENDING {
                let signals = gpu.signals.take(MAX_PENDING - length)?;
                self.slots.extend(signals.into_iter().map(Slot::new));
                self.needs_tidying = true;
            } else {
                return Ok(false);
            }
        }
        let slot = &mut self.slots[self.next];
        if !slot.done.is_unshared() {
            *slot = Slot::new(gpu.signals.take_one()?);
        }
        Ok(true)
    }

    /// Adds the command that was given the armed signal.
    #[inline]
    pub fn push(&mut self, tail: Tail) {
        self.next += 1;
        self.tail = tail;
    }

    /// Adds something to the latest command.
    pub fn attach(&mut self, position: u64, attachment: Attachment) {
        self.attachments.push_back((position, attachment));
        self.needs_tidying = true;
    }

    /// Has the latest command timed.
    pub fn attach_operation(&mut self, position: u64, operation: &Operation) {
        let is_copy = matches!(self.tail, Tail::Copy(_));
        self.operations.push_back(*operation);
        self.attach(position, Attachment::Operation { is_copy });
    }

    /// The signal of the last command at or before `position`.
    #[inline]
    pub fn signal_at(&self, position: u64) -> Option<&Arc<Signal>> {
        self.latest_signal_by(position)
            .or_else(|| self.earlier_signal_at(position))
    }

    /// The latest command's signal, unless that comes after `position`.
    #[inline]
    pub fn latest_signal_by(&self, position: u64) -> Option<&Arc<Signal>> {
        let last = self.slots.get(self.next.wrapping_sub(1))?;
        (last.position <= position).then_some(&last.done)
    }

    fn earlier_signal_at(&self, position: u64) -> Option<&Arc<Signal>> {
        let slots = self.unretired();
        // Positions have gaps only where the host did something.
        let guess = position.checked_sub(slots.first()?.position)? as usize;
        let guessed = slots.get(guess).filter(|e| e.position == position);
        let search = || &slots[slots.partition_point(|e| e.position <= position) - 1];
        Some(&guessed.unwrap_or_else(search).done)
    }

    /// The oldest position that is not known to have finished. It asks the driver nothing.
    pub fn oldest(&self) -> Option<u64> {
        self.unretired().first().map(|slot| slot.position)
    }

    pub fn unfinished_launches(&self) -> Vec<(u64, KernelId)> {
        let launch = |slot: &Slot| match slot.work.kernel() {
            Some(kernel) if !slot.done.is_done() => Some((slot.position, kernel)),
            _ => None,
        };
        self.unretired().iter().filter_map(launch).collect()
    }

    /// Lets copies that wait for a stopped hardware queue go ahead.
    pub fn release_copies(&self) {
        for [slot, next] in self.unretired().array_windows() {
            if next.is_copy() && !slot.is_copy() && !slot.done.is_done() {
                slot.done.force_done();
            }
        }
    }

    pub fn has_unfinished_copy(&self) -> bool {
        self.unretired()
            .iter()
            .any(|slot| slot.is_copy() && !slot.done.is_done())
    }

    /// Settles the attachments of commands before `position`, which have finished.
    fn retire_attachments(&mut self, gpu: &AmdGpu, position: u64) {
        while let Some((at, attachment)) = self.attachments.pop_front_if(|(at, _)| *at < position) {
            self.settle(gpu, at, attachment);
        }
    }

    fn settle(&mut self, gpu: &AmdGpu, position: u64, attachment: Attachment) {
        match attachment {
            Attachment::Awaited(signal) => drop(signal),
            // Only while its event exists.
            Attachment::Timestamp(time) if Arc::strong_count(&time) > 1 => {
                let signal = self.signal_at(position).expect("slots outlast attachments");
                let end = gpu.clock.packet_end(signal).map(|end| {
                    // The driver refits its clock between reads, which could reorder two packets.
                    self.latest_time = self.latest_time.max(end);
                    self.latest_time
                });
                time.get_or_init(|| end);
            }
            Attachment::Timestamp(_) => {}
            Attachment::Operation { is_copy } => self.record(gpu, position, is_copy),
        }
    }

    fn record(&mut self, gpu: &AmdGpu, position: u64, is_copy: bool) {
        let operation = self.operations.pop_front().expect("each has an attachment");
        let mut alignment = self.alignment;
        let signal = self.signal_at(position).expect("slots outlast attachments");
        let times = gpu.clock.host_times(signal, is_copy, &mut alignment);
        self.alignment = alignment;
        // Work whose times cannot be read is still shown, as an instant.
        let times = times.unwrap_or(0..0);
        operation.finish(times.start, times.end);
    }

    /// Recycles what finished commands held. Returns the oldest unfinished position, or `None` if
    /// [`Pending::retire_all`] is due.
    pub fn retire_finished(&mut self, gpu: &AmdGpu) -> Option<u64> {
        let slots = self.unretired();
        let finished = slots.iter().position(|slot| !slot.done.is_done())?;
        let oldest = slots[finished].position;
        self.retire_attachments(gpu, oldest);
        self.first += finished.saturating_sub(1);
        self.staging.retire(&gpu.staging, oldest);
        Some(oldest)
    }

    /// Everything has finished.
    #[inline]
    pub fn retire_all(&mut self, gpu: &AmdGpu) {
        match self.needs_tidying || self.staging.has_surplus() {
            true => self.tidy_and_rewind(gpu),
            false => self.rewind(),
        }
    }

    #[inline]
    fn rewind(&mut self) {
        (self.first, self.next, self.tail) = (0, 0, Tail::Idle);
        self.staging.rewind();
    }

    #[inline(never)]
    fn tidy_and_rewind(&mut self, gpu: &AmdGpu) {
        self.retire_attachments(gpu, u64::MAX);
        if self.slots.len() > MAX_SPARE {
            self.keep_signals(gpu, MAX_SPARE);
        }
        self.staging.reset(&gpu.staging);
        self.needs_tidying = false;
        self.rewind();
    }

    #[cold]
    fn keep_signals(&mut self, gpu: &AmdGpu, count: usize) {
        let spare = self.slots.drain(count..).map(|slot| slot.done);
        gpu.signals.give_back(spare);
    }

    /// Returns the spare resources of an idle stream to its GPU.
    pub fn release(&mut self, gpu: &AmdGpu) {
        self.staging.release(&gpu.staging);
        self.keep_signals(gpu, 0);
    }
}
