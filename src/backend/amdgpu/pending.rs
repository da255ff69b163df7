//! A stream's unfinished commands, and what they hold until they finish.

use std::collections::VecDeque;
use std::sync::Arc;

use hsa_sys::hsa_signal_t;

use super::clock::Alignment;
use super::gpu::AmdGpu;
use super::signal::{Signal, SpareSignals};
use crate::Result;
use crate::backend::Timestamp;
use crate::backend::staging::Staging;
use crate::profile::Activity;

/// The most unfinished commands. Past it the producer waits.
const MAX_PENDING: usize = 4096;

/// What the next command has to follow. The handle stays valid while its command is pending.
#[derive(Clone, Copy, Default)]
pub enum Tail {
    #[default]
    Idle,
    Packet(hsa_signal_t),
    Copy(hsa_signal_t),
}

struct Entry {
    position: u64,
    done: Arc<Signal>,
    /// Zero unless it is a launch.
    kernel_object: u64,
    is_copy: bool,
}

/// What only a few commands have.
pub enum Attachment {
    /// Another stream's signal, which the command samples.
    Awaited(Arc<Signal>),
    /// To be set from the command's signal.
    Timestamp(Arc<Timestamp>),
    /// The next of `Pending::activities`, which are too large to be moved about with these.
    Activity { is_copy: bool },
}

/// A command may name the signal of the one before it, so each entry stays until its successor has
/// finished too.
#[derive(Default)]
pub struct Pending {
    pub tail: Tail,
    entries: VecDeque<Entry>,
    attachments: VecDeque<(u64, Attachment)>,
    /// To be recorded with their commands' times.
    activities: VecDeque<Activity>,
    signals: SpareSignals,
    pub staging: Staging,
    latest_time: u64,
    alignment: Alignment,
}

impl Pending {
    /// Whether the latest command has finished, and so all before it.
    #[inline(always)]
    pub fn is_all_done(&self, gpu: &AmdGpu) -> bool {
        match self.tail {
            Tail::Idle => false,
            // SAFETY: the last entry keeps the signal alive.
            Tail::Packet(signal) | Tail::Copy(signal) => unsafe { gpu.driver.is_done(signal) },
        }
    }

    /// Makes sure that [`Pending::arm`] has a signal. False if no more commands may be pending.
    #[inline(always)]
    pub fn reserve(&mut self, gpu: &AmdGpu) -> Result<bool> {
        if self.signals.is_empty() || self.entries.len() > MAX_PENDING {
            return self.make_room(gpu);
        }
        Ok(true)
    }

    #[cold]
    fn make_room(&mut self, gpu: &AmdGpu) -> Result<bool> {
        self.retire_finished(gpu);
        if self.signals.is_empty() {
            self.signals.refill(&gpu.signals)?;
        }
        Ok(self.entries.len() <= MAX_PENDING)
    }

    #[inline(always)]
    pub fn arm(&mut self) -> Arc<Signal> {
        self.signals.arm()
    }

    #[inline(always)]
    pub fn push(
        &mut self,
        tail: fn(hsa_signal_t) -> Tail,
        position: u64,
        done: Arc<Signal>,
        kernel_object: u64,
    ) {
        self.tail = tail(done.handle);
        self.entries.push_back(Entry {
            position,
            done,
            kernel_object,
            is_copy: matches!(self.tail, Tail::Copy(_)),
        });
    }

    /// Adds something to the latest command.
    pub fn attach(&mut self, position: u64, attachment: Attachment) {
        self.attachments.push_back((position, attachment));
    }

    /// Has the latest command timed.
    pub fn attach_activity(&mut self, position: u64, activity: &Activity) {
        let is_copy = matches!(self.tail, Tail::Copy(_));
        self.activities.push_back(*activity);
        self.attach(position, Attachment::Activity { is_copy });
    }

    /// The signal of the last command at or before `position`.
    pub fn signal_at(&self, position: u64) -> Option<&Arc<Signal>> {
        let entry = match self.entries.back()? {
            last if last.position <= position => last,
            _ => {
                // Positions have gaps only where the host did something.
                let guess = position.checked_sub(self.entries[0].position)? as usize;
                let guessed = self.entries.get(guess).filter(|e| e.position == position);
                guessed.unwrap_or_else(|| {
                    let after = self.entries.partition_point(|e| e.position <= position);
                    &self.entries[after - 1]
                })
            }
        };
        Some(&entry.done)
    }

    /// The oldest position that is not known to have finished. It asks the driver nothing.
    pub fn oldest(&self) -> Option<u64> {
        self.entries.front().map(|entry| entry.position)
    }

    /// The kernel that is running, or is next to run.
    pub fn unfinished_kernel(&self) -> Option<u64> {
        let mut launches = self.entries.iter().filter(|entry| entry.kernel_object != 0);
        launches
            .find(|entry| !entry.done.is_done())
            .map(|entry| entry.kernel_object)
    }

    pub fn last_launch(&self, is_wanted: impl Fn(u64) -> bool) -> Option<u64> {
        let mut entries = self.entries.iter();
        entries
            .rfind(|entry| is_wanted(entry.kernel_object))
            .map(|entry| entry.position)
    }

    /// Lets copies that wait for a stopped lane go ahead.
    pub fn release_copies(&self) {
        let successors = self.entries.iter().skip(1);
        for (entry, next) in self.entries.iter().zip(successors) {
            if next.is_copy && !entry.is_copy && !entry.done.is_done() {
                entry.done.force_done();
            }
        }
    }

    pub fn has_unfinished_copy(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.is_copy && !entry.done.is_done())
    }

    /// Settles the attachments of commands before `position`, which have finished.
    #[inline]
    fn retire_attachments(&mut self, gpu: &AmdGpu, position: u64) {
        while let Some((at, attachment)) = self.attachments.pop_front_if(|(at, _)| *at < position) {
            self.settle(gpu, at, attachment);
        }
    }

    fn settle(&mut self, gpu: &AmdGpu, position: u64, attachment: Attachment) {
        match attachment {
            Attachment::Awaited(signal) => self.signals.recycle(signal, &gpu.signals),
            // Only while its event exists.
            Attachment::Timestamp(time) if Arc::strong_count(&time) > 1 => {
                let signal = self
                    .signal_at(position)
                    .expect("entries outlast attachments");
                let end = gpu.clock.packet_end(signal).map(|end| {
                    // The driver refits its clock between reads, which could reorder two packets.
                    self.latest_time = self.latest_time.max(end);
                    self.latest_time
                });
                time.get_or_init(|| end);
            }
            Attachment::Timestamp(_) => {}
            Attachment::Activity { is_copy } => self.record(gpu, position, is_copy),
        }
    }

    #[inline(never)]
    fn record(&mut self, gpu: &AmdGpu, position: u64, is_copy: bool) {
        let activity = self.activities.pop_front().expect("each has an attachment");
        let mut alignment = self.alignment;
        let signal = self
            .signal_at(position)
            .expect("entries outlast attachments");
        let times = gpu.clock.host_times(signal, is_copy, &mut alignment);
        self.alignment = alignment;
        // Work whose times cannot be read is still shown, as an instant.
        let times = times.unwrap_or(0..0);
        activity.finish(times.start, times.end);
    }

    /// Recycles what finished commands held. Returns the oldest unfinished position, or `None` if
    /// [`Pending::retire_all`] is due.
    pub fn retire_finished(&mut self, gpu: &AmdGpu) -> Option<u64> {
        let finished = self
            .entries
            .iter()
            .position(|entry| !entry.done.is_done())?;
        let oldest = self.entries[finished].position;
        self.retire_attachments(gpu, oldest);
        for entry in self.entries.drain(..finished.saturating_sub(1)) {
            self.signals.recycle(entry.done, &gpu.signals);
        }
        self.staging.retire(&gpu.staging, oldest);
        Some(oldest)
    }

    /// Everything has finished.
    #[inline]
    pub fn retire_all(&mut self, gpu: &AmdGpu) {
        self.retire_attachments(gpu, u64::MAX);
        while let Some(entry) = self.entries.pop_front() {
            self.signals.recycle(entry.done, &gpu.signals);
        }
        self.staging.reset(&gpu.staging);
        self.tail = Tail::Idle;
    }

    /// Returns the spare resources of an idle stream to its GPU.
    pub fn release(&mut self, gpu: &AmdGpu) {
        self.staging.release(&gpu.staging);
        self.signals.give_back(0, &gpu.signals);
    }
}
