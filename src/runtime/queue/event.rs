//! Points in a queue.

use std::sync::Arc;

use super::Timeline;
use crate::backend::Timestamp;
use crate::error::ensure;
use crate::{Reason, Result};

/// The work that a queue had been given at one moment. It may outlive the queue.
pub struct Event {
    pub(super) timeline: Arc<Timeline>,
    pub(super) position: u64,
    /// How many of the queue's observed operations come before it.
    pub(super) operations: u64,
    /// Only a profiling event has one. Any other is just a position, and costs the device nothing.
    pub(super) time: Option<Arc<Timestamp>>,
}

impl Event {
    /// Waits for that work.
    pub fn sync(&self) -> Result<()> {
        self.timeline.wait(self.position)
    }

    /// Whether that work has finished.
    pub fn is_complete(&self) -> Result<bool> {
        self.timeline.has_finished(self.position)
    }

    /// Whether it marks work of this queue.
    #[inline]
    pub(crate) fn is_of(&self, queue: &super::Queue) -> bool {
        Arc::ptr_eq(&self.timeline, &queue.timeline)
    }

    /// The device's time from this event to `end`, negative if `end` came first. It never waits.
    pub fn nanoseconds_until(&self, end: &Event) -> Result<i64> {
        let (started, ended) = (self.timestamp("start")?, end.timestamp("end")?);
        ensure!(
            Arc::ptr_eq(&self.timeline.device, &end.timeline.device),
            InvalidDevice,
            "the events belong to different devices, whose clocks cannot be compared"
        );
        let (started, ended) = (self.read(started, "start")?, end.read(ended, "end")?);
        Ok(ended.wrapping_sub(started) as i64)
    }

    fn timestamp(&self, role: &'static str) -> Result<&Timestamp> {
        Ok(self.time.as_deref().ok_or(Reason::NotProfiled { role })?)
    }

    fn read(&self, timestamp: &Timestamp, role: &'static str) -> Result<u64> {
        let is_complete = self.is_complete()?;
        let time = timestamp.get().filter(|_| is_complete);
        time.ok_or(Reason::Unfinished { role })?.clone()
    }
}
