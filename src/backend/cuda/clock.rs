//! Gives timed events a time.
//!
//! The driver tells only the milliseconds between two events, as a float that loses microseconds
//! after a few seconds. So each event is measured against a recent one whose time is known.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::event::Event;
use crate::process::lock::{Mutex, Rank};
use crate::{Result, observe};

/// A float resolves 30 ns over this distance.
const MAX_ANCHOR_NANOSECONDS: u64 = 500_000_000;
/// The time of a GPU's first event, which leaves room for earlier ones that are read later.
const FIRST_TIME: u64 = 1 << 62;

#[derive(Clone)]
struct Anchor {
    event: Arc<Event>,
    time: u64,
}

/// One GPU's clock.
pub struct Clock {
    anchor: Mutex<Option<Anchor>>,
    /// The host's time less the GPU's, as far as it has been narrowed down.
    host_offset: AtomicI64,
}

impl Clock {
    pub fn new() -> Self {
        Self {
            anchor: Mutex::ranked(Rank::Clock, None),
            host_offset: AtomicI64::new(i64::MIN),
        }
    }

    fn read(&self, event: &Arc<Event>) -> Result<u64> {
        let mut anchor = self.anchor.lock();
        let (time, is_much_later) = match &*anchor {
            None => (FIRST_TIME, true),
            Some(anchor) => {
                let since = event.nanoseconds_since(&anchor.event)?;
                let time = anchor.time.wrapping_add_signed(since);
                (time, time > anchor.time + MAX_ANCHOR_NANOSECONDS)
            }
        };
        if is_much_later {
            let event = Arc::clone(event);
            *anchor = Some(Anchor { event, time });
        }
        Ok(time)
    }

    /// No work starts before it is submitted or ends after it is seen to. That pins the offset down
    /// to the latency of a launch, and follows drift, at no cost to the GPU.
    fn to_host(&self, times: Range<u64>, submitted: u64) -> Range<u64> {
        let least = submitted.wrapping_sub(times.start).cast_signed();
        let most = observe::now().wrapping_sub(times.end).cast_signed();
        let offset = self.host_offset.load(Relaxed).min(most).max(least);
        self.host_offset.store(offset, Relaxed);
        times.start.wrapping_add_signed(offset)..times.end.wrapping_add_signed(offset)
    }
}

/// Reads one stream's events, in order. With an anchor of its own, they stay precise among
/// themselves however late they are read.
#[derive(Default)]
pub struct Stopwatch {
    anchor: Option<Anchor>,
    latest: u64,
    latest_on_host: u64,
}

impl Stopwatch {
    /// Nanoseconds of the GPU's clock. The event is timed and reached, and the context is current.
    pub fn read(&mut self, clock: &Clock, event: &Arc<Event>) -> Result<u64> {
        let mut near = None;
        if let Some(anchor) = &self.anchor {
            let since = event.nanoseconds_since(&anchor.event)?;
            near = (since.unsigned_abs() <= MAX_ANCHOR_NANOSECONDS)
                .then(|| anchor.time.wrapping_add_signed(since));
        }
        let time = match near {
            Some(time) => time,
            None => {
                let (time, event) = (clock.read(event)?, Arc::clone(event));
                self.anchor.insert(Anchor { event, time }).time
            }
        };
        // Rounding could reorder two events.
        self.latest = self.latest.max(time);
        Ok(self.latest)
    }

    /// When the work between two events ran, on the host's clock.
    pub fn host_times(
        &mut self,
        clock: &Clock,
        [start, end]: [&Arc<Event>; 2],
        submitted: u64,
    ) -> Result<Range<u64>> {
        let times = self.read(clock, start)?..self.read(clock, end)?;
        let times = clock.to_host(times, submitted);
        let start = times.start.max(self.latest_on_host);
        self.latest_on_host = times.end.max(start);
        Ok(start..self.latest_on_host)
    }
}
