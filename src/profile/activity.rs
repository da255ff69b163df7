//! Work on a device's queues.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::buffer::{self, Record};
use super::span::Origin;
use super::{DeviceLabel, KernelName, PRINTS_KERNELS, flusher, is_tracing, now};

#[derive(Clone, Copy)]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Kernel {
        name: &'static KernelName,
        teams: u64,
        threads: u32,
    },
    Copy {
        direction: Direction,
        bytes: u64,
    },
    Fill {
        bytes: u64,
    },
    HostFunction,
}

/// Which of an activity's commands this is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Whole,
    First,
    Last,
}

/// The `serial`th activity of a queue, counted from 1. Queue 0 stands for none.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Point {
    pub queue: u64,
    pub serial: u64,
}

/// One row of a queue's track, waiting for its times.
#[derive(Clone, Copy)]
pub struct Activity {
    pub(super) kind: Kind,
    pub(super) device: &'static DeviceLabel,
    pub(super) point: Point,
    pub(super) origin: Origin,
    pub(super) part: Part,
}

impl Activity {
    /// For work without a queue. `None` if nobody asked for this kind to be timed.
    pub fn unqueued(device: &'static DeviceLabel, kind: Kind) -> Option<Self> {
        if !is_tracing() && !matches!(kind, Kind::Kernel { .. }) {
            return None;
        }
        flusher::ensure_running();
        Some(Self {
            kind,
            device,
            point: Point::default(),
            origin: Origin::here(),
            part: Part::Whole,
        })
    }

    /// For work that takes several commands in turn, of which only the two ends are timed.
    pub fn part(&self, is_first: bool, is_last: bool) -> Option<Self> {
        let part = match (is_first, is_last) {
            (true, true) => Part::Whole,
            (true, false) => Part::First,
            (false, true) => Part::Last,
            (false, false) => return None,
        };
        Some(Self { part, ..*self })
    }

    /// Records it, with times on the host's clock.
    pub fn finish(&self, start: u64, end: u64) {
        if let Kind::Kernel {
            name,
            teams,
            threads,
        } = self.kind
            && PRINTS_KERNELS.load(Relaxed)
        {
            self.device
                .print_launch(name, teams, threads, end.saturating_sub(start));
        }
        if is_tracing() {
            let shard = if self.point.queue == 0 {
                self.origin.thread().into()
            } else {
                self.point.queue
            };
            buffer::push(shard, "", |_| Record::Work {
                activity: *self,
                start,
                end,
            });
        }
    }

    /// Does work on this thread, timing it if there is an activity.
    #[inline]
    pub fn around<T>(activity: Option<&Self>, work: impl FnOnce() -> T) -> T {
        let timer = activity.map(|activity| (activity, now()));
        let result = work();
        if let Some((activity, start)) = timer {
            activity.finish(start, now());
        }
        result
    }
}

/// A queue, as the trace knows it.
pub struct Track {
    queue: u64,
    device: &'static DeviceLabel,
    activities: AtomicU64,
}

impl Track {
    pub fn new(device: &'static DeviceLabel) -> Self {
        static QUEUES: AtomicU64 = AtomicU64::new(0);
        Self {
            queue: QUEUES.fetch_add(1, Relaxed) + 1,
            device,
            activities: AtomicU64::new(0),
        }
    }

    /// The queue's next activity. `None` if nobody asked for this kind to be timed.
    pub fn activity(&self, kind: Kind) -> Option<Activity> {
        let activity = Activity::unqueued(self.device, kind)?;
        let point = Point {
            queue: self.queue,
            serial: self.activities.fetch_add(1, Relaxed) + 1,
        };
        Some(Activity { point, ..activity })
    }

    /// How many activities it has had.
    #[inline]
    pub fn count(&self) -> u64 {
        self.activities.load(Relaxed)
    }

    /// Notes that its next activity waits for the first `count` of `source`.
    pub fn follow(&self, source: &Track, count: u64) {
        if is_tracing() && count > 0 && source.queue != self.queue {
            let from = Point {
                queue: source.queue,
                serial: count,
            };
            let to = Point {
                queue: self.queue,
                serial: self.count() + 1,
            };
            buffer::push(self.queue, "", |_| Record::Wait { from, to });
        }
    }
}

impl Drop for Track {
    fn drop(&mut self) {
        if is_tracing() {
            buffer::push(self.queue, "", |_| Record::QueueGone(self.queue));
        }
    }
}
