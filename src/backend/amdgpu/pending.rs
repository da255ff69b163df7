//! A stream's unfinished commands, and what they hold until they finish.

use std::collections::VecDeque;
use std::sync::Arc;

use hsa_sys::hsa_signal_t;

use super::clock::Alignment;
use super::gpu::AmdGpu;
use super::signal::Signal;
use crate::Result;
use crate::backend::Timestamp;
use crate::backend::staging::Staging;
use crate::profile::Activity;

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

/// What a command is: one of the constants, or else a launch of this kernel object.
#[derive(Clone, Copy, PartialEq)]
pub struct Work(pub u64);

impl Work {
    pub const BARRIER: Self = Self(0);
    pub const COPY: Self = Self(1);

    fn kernel_object(self) -> Option<u64> {
        (self.0 > Self::COPY.0).then_some(self.0)
    }
}

/// A signal, and the command that last used it.
struct Entry {
    position: u64,
    work: Work,
    /// Of `done`, and here to save a load.
    handle: hsa_signal_t,
    done: Arc<Signal>,
}

impl Entry {
    fn new(done: Arc<Signal>) -> Self {
        Self {
            position: 0,
            work: Work::BARRIER,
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
    /// The next of `Pending::activities`, which are too large to be moved about with these.
    Activity { is_copy: bool },
}

/// A command may name the signal of the one before it, so each entry stays until its successor has
/// finished too.
#[derive(Default)]
pub struct Pending {
    pub tail: Tail,
    /// Those in `first..next` are pending, and the rest keep their signals for later commands.
    entries: Vec<Entry>,
    first: usize,
    next: usize,
    attachments: VecDeque<(u64, Attachment)>,
    /// To be recorded with their commands' times.
    activities: VecDeque<Activity>,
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

    #[inline(always)]
    fn unretired(&self) -> &[Entry] {
        &self.entries[self.first..self.next]
    }

    /// The next command's signal, set to 1. `None` if no more commands may be pending.
    #[inline(always)]
    pub fn arm(&mut self, gpu: &AmdGpu, position: u64, work: Work) -> Result<Option<hsa_signal_t>> {
        let entry = match self.entries.get_mut(self.next) {
            Some(entry) if entry.done.is_unshared() => entry,
            _ => match self.make_room(gpu)? {
                true => &mut self.entries[self.next],
                false => return Ok(None),
            },
        };
        (entry.position, entry.work) = (position, work);
        let signal = entry.handle;
        // SAFETY: its entry keeps the signal alive, and nothing else can look at it.
        unsafe { (gpu.driver.hsa_signal_silent_store_relaxed)(signal, 1) };
        Ok(Some(signal))
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self, gpu: &AmdGpu) -> Result<bool> {
        let length = self.entries.len();
        if self.next == length {
            self.retire_finished(gpu);
            // Moving only for a fair share of the entries keeps the cost per command constant.
            if self.first > length / 8 {
                self.entries.rotate_left(self.first);
                (self.first, self.next) = (0, self.next - self.first);
            } else if length < MAX_PENDING {
                let signals = gpu.signals.take(MAX_PENDING - length)?;
                self.entries.extend(signals.into_iter().map(Entry::new));
            } else {
                return Ok(false);
            }
        }
        let entry = &mut self.entries[self.next];
        if !entry.done.is_unshared() {
            *entry = Entry::new(gpu.signals.take(1)?.remove(0));
        }
        Ok(true)
    }

    /// Adds the command that was given the armed signal.
    #[inline(always)]
    pub fn push(&mut self, tail: Tail) {
        self.next += 1;
        self.tail = tail;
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
    #[inline]
    pub fn signal_at(&self, position: u64) -> Option<&Arc<Signal>> {
        match self.entries.get(self.next.wrapping_sub(1))? {
            last if last.position <= position => Some(&last.done),
            _ => self.earlier_signal_at(position),
        }
    }

    #[inline(never)]
    fn earlier_signal_at(&self, position: u64) -> Option<&Arc<Signal>> {
        let entries = self.unretired();
        // Positions have gaps only where the host did something.
        let guess = position.checked_sub(entries[0].position)? as usize;
        let guessed = entries.get(guess).filter(|e| e.position == position);
        let search = || &entries[entries.partition_point(|e| e.position <= position) - 1];
        Some(&guessed.unwrap_or_else(search).done)
    }

    /// The oldest position that is not known to have finished. It asks the driver nothing.
    pub fn oldest(&self) -> Option<u64> {
        self.unretired().first().map(|entry| entry.position)
    }

    /// The kernel that is running, or is next to run.
    pub fn unfinished_kernel(&self) -> Option<u64> {
        let mut unfinished = self.unretired().iter().filter(|e| !e.done.is_done());
        unfinished.find_map(|entry| entry.work.kernel_object())
    }

    pub fn last_launch(&self, is_wanted: impl Fn(u64) -> bool) -> Option<u64> {
        let mut entries = self.unretired().iter();
        entries
            .rfind(|entry| entry.work.kernel_object().is_some_and(&is_wanted))
            .map(|entry| entry.position)
    }

    /// Lets copies that wait for a stopped lane go ahead.
    pub fn release_copies(&self) {
        for [entry, next] in self.unretired().array_windows() {
            if next.is_copy() && !entry.is_copy() && !entry.done.is_done() {
                entry.done.force_done();
            }
        }
    }

    pub fn has_unfinished_copy(&self) -> bool {
        self.unretired()
            .iter()
            .any(|entry| entry.is_copy() && !entry.done.is_done())
    }

    /// Settles the attachments of commands before `position`, which have finished.
    #[inline(never)]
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
        let entries = self.unretired();
        let finished = entries.iter().position(|entry| !entry.done.is_done())?;
        let oldest = entries[finished].position;
        self.retire_attachments(gpu, oldest);
        self.first += finished.saturating_sub(1);
        self.staging.retire(&gpu.staging, oldest);
        Some(oldest)
    }

    /// Everything has finished.
    #[inline(always)]
    pub fn retire_all(&mut self, gpu: &AmdGpu) {
        if !self.attachments.is_empty() {
            self.retire_attachments(gpu, u64::MAX);
        }
        (self.first, self.next, self.tail) = (0, 0, Tail::Idle);
        if self.entries.len() > MAX_SPARE {
            self.keep_signals(gpu, MAX_SPARE);
        }
        self.staging.reset(&gpu.staging);
    }

    #[cold]
    fn keep_signals(&mut self, gpu: &AmdGpu, count: usize) {
        let spare = self.entries.drain(count..).map(|entry| entry.done);
        gpu.signals.give_back(spare);
    }

    /// Returns the spare resources of an idle stream to its GPU.
    pub fn release(&mut self, gpu: &AmdGpu) {
        self.staging.release(&gpu.staging);
        self.keep_signals(gpu, 0);
    }
}
