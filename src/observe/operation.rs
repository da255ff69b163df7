//! Work on a device.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{DeviceLabel, Event, KernelLabel, Origin, Topics, now, publish, wants};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Launch {
        kernel: &'static KernelLabel,
        groups: u64,
        threads: u32,
        /// The iterations of an OpenMP loop, or 0.
        trip_count: u64,
    },
    Copy {
        direction: Direction,
        to: usize,
        from: usize,
        bytes: u64,
    },
    Fill {
        to: usize,
        bytes: u64,
    },
    HostFunction,
    /// What another library has put on a queue's stream.
    Foreign,
}

impl Kind {
    pub(super) fn topic(&self) -> Topics {
        match self {
            Self::Launch { .. } => Topics::LAUNCHES,
            _ => Topics::OTHER_WORK,
        }
    }
}

/// What a kernel takes of its device, as far as the backend can tell.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// For each thread, here and in the next two.
    pub registers: Option<u32>,
    pub spilled_registers: Option<u32>,
    pub scratch_bytes: Option<u32>,
    /// For each wave, on a GPU that has such.
    pub scalar_registers: Option<u32>,
    /// Its own and the dynamic part.
    pub group_memory_bytes: Option<u64>,
    /// The share of a compute unit's waves that these and the group's size leave room for.
    pub occupancy: Option<f32>,
}

/// An operation that takes several commands finishes twice: for the first, and for the last.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    First,
    Last,
}

/// The `serial`th observed operation of a queue, counted from 1. Queue 0 stands for none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Point {
    pub queue: u64,
    pub serial: u64,
}

/// One launch, copy, fill or host function.
#[derive(Clone, Copy)]
pub struct Operation {
    pub kind: Kind,
    pub device: &'static DeviceLabel,
    pub point: Point,
    pub origin: Origin,
    pub part: Part,
}

impl Operation {
    /// Publishes work on a queue's track, or outside any queue. Returns it if it is to be timed.
    #[cold]
    pub fn submit(device: &'static DeviceLabel, track: Option<&Track>, kind: Kind) -> Option<Self> {
        if super::call::is_muted() {
            return None;
        }
        let operation = Self {
            kind,
            device,
            point: track.map(Track::next_point).unwrap_or_default(),
            origin: Origin::here(),
            part: Part::Whole,
        };
        publish(&Event::Submit(&operation));
        wants(Topics::DEVICE_TIMES).then_some(operation)
    }

    /// For one of its commands. Only the two ends are timed.
    pub fn part(&self, is_first: bool, is_last: bool) -> Option<Self> {
        let part = match (is_first, is_last) {
            (true, true) => Part::Whole,
            (true, false) => Part::First,
            (false, true) => Part::Last,
            (false, false) => return None,
        };
        Some(Self { part, ..*self })
    }

    /// Publishes its times, which are on the host's clock.
    pub fn finish(&self, start: u64, end: u64) {
        publish(&Event::Finish {
            operation: self,
            start,
            end,
        });
    }

    /// Does work on this thread, and times it if there is an operation.
    #[inline]
    pub fn around<T>(operation: Option<&Self>, work: impl FnOnce() -> T) -> T {
        let timer = operation.map(|operation| (operation, now()));
        let result = work();
        if let Some((operation, start)) = timer {
            operation.finish(start, now());
        }
        result
    }
}

/// A queue, as subscribers know it.
pub struct Track {
    queue: u64,
    operations: AtomicU64,
}

impl Track {
    #[expect(clippy::new_without_default, reason = "each has a number of its own")]
    pub fn new() -> Self {
        static QUEUES: AtomicU64 = AtomicU64::new(0);
        Self {
            queue: QUEUES.fetch_add(1, Relaxed) + 1,
            operations: AtomicU64::new(0),
        }
    }

    fn point(&self, serial: u64) -> Point {
        let queue = self.queue;
        Point { queue, serial }
    }

    fn next_point(&self) -> Point {
        self.point(self.operations.fetch_add(1, Relaxed) + 1)
    }

    /// How many observed operations it has had.
    #[inline]
    pub fn count(&self) -> u64 {
        self.operations.load(Relaxed)
    }

    /// Publishes that its next operation waits for the first `count` of `source`.
    #[inline]
    pub fn follow(&self, source: &Self, count: u64) {
        if count > 0 && wants(Topics::OTHER_WORK) && source.queue != self.queue {
            let (from, to) = (source.point(count), self.point(self.count() + 1));
            publish(&Event::Wait { from, to });
        }
    }
}

impl Drop for Track {
    fn drop(&mut self) {
        if wants(Topics::OTHER_WORK) {
            publish(&Event::QueueGone(self.queue));
        }
    }
}
