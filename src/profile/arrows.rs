//! Pairs the two ends of each arrow, which are recorded separately and in either order. An arrow
//! is drawn only if both of its rows are in the trace.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::observe::{Id, Point};

/// How many of a queue's latest rows can still become the start of an arrow.
const REMEMBERED_ROWS: usize = 1024;
/// How long the start of an arrow is looked for. Its row comes only once its queue is polled,
/// which may be many flushes after the row that waited for it.
const PATIENCE: Duration = Duration::from_secs(2);

/// The start of a row.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub thread: u64,
    pub ticks: u64,
}

pub struct Arrow {
    pub name: &'static str,
    pub from: Anchor,
    pub to: Anchor,
}

#[derive(Default)]
struct QueueRows {
    recent: VecDeque<(u64, Anchor)>,
    /// Waits whose next row, of this serial or later, has not come yet.
    waits: VecDeque<(Point, u64)>,
}

#[derive(Default)]
pub struct Arrows {
    /// By operation: the end that came first, or `None` for a call that was too short to be shown.
    halves: FxHashMap<Id, Option<Anchor>>,
    queues: FxHashMap<u64, QueueRows>,
    /// Waits that lack only their start, and since when.
    unresolved: Vec<(Point, Anchor, Instant)>,
    /// Queues that went during this flush, and during the one before.
    gone: [Vec<u64>; 2],
}

impl Arrows {
    fn other_half(&mut self, operation: Id, this: Option<Anchor>) -> Option<Anchor> {
        self.halves
            .remove(&operation)
            .unwrap_or_else(|| self.halves.insert(operation, this).flatten())
    }

    pub fn add_call(&mut self, operation: Id, row: Option<Anchor>) -> Option<Arrow> {
        let to = self.other_half(operation, row)?;
        Some(Arrow {
            name: "enqueue",
            from: row?,
            to,
        })
    }

    pub fn add_called_work(&mut self, operation: Id, to: Anchor) -> Option<Arrow> {
        let from = self.other_half(operation, Some(to))?;
        Some(Arrow {
            name: "enqueue",
            from,
            to,
        })
    }

    pub fn add_queued_work(&mut self, point: Point, row: Anchor) {
        let queue = self.queues.entry(point.queue).or_default();
        queue.recent.push_back((point.serial, row));
        while let Some((from, _)) = queue.waits.pop_front_if(|(_, next)| *next <= point.serial) {
            self.unresolved.push((from, row, Instant::now()));
        }
    }

    pub fn add_wait(&mut self, from: Point, to: Point) {
        let waits = &mut self.queues.entry(to.queue).or_default().waits;
        // A queue that only ever waits has nothing to point at.
        if waits.len() == REMEMBERED_ROWS * 16 {
            waits.pop_front();
        }
        waits.push_back((from, to.serial));
    }

    pub fn forget_queue(&mut self, queue: u64) {
        self.gone[0].push(queue);
    }

    /// At the end of a flush: the arrows between queues that are now known.
    pub fn take_waits(&mut self) -> Vec<Arrow> {
        let mut arrows = Vec::new();
        self.unresolved.retain(|(from, to, since)| {
            let rows = self.queues.get(&from.queue).map(|queue| &queue.recent);
            let found =
                rows.and_then(|rows| rows.get(rows.partition_point(|row| row.0 < from.serial)));
            if let Some(&(_, from)) = found.filter(|row| row.0 == from.serial) {
                arrows.push(Arrow {
                    name: "wait",
                    from,
                    to: *to,
                });
            }
            found.is_none() && since.elapsed() < PATIENCE
        });
        self.gone.swap(0, 1);
        self.gone[0]
            .drain(..)
            .for_each(|queue| drop(self.queues.remove(&queue)));
        for queue in self.queues.values_mut() {
            queue
                .recent
                .drain(..queue.recent.len().saturating_sub(REMEMBERED_ROWS));
        }
        arrows
    }
}
