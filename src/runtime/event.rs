//! Points in a queue.

use std::sync::Arc;

use super::queue::Timeline;
use crate::Result;
use crate::backend::Timestamp;
use crate::error::{ensure, error};

/// The work that a queue had been given at one moment. It may outlive the queue.
pub struct Event {
    pub(super) timeline: Arc<Timeline>,
    pub(super) position: u64,
    /// How many of the queue's rows in the trace come before it.
    pub(super) activities: u64,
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

    fn timestamp(&self, role: &str) -> Result<&Timestamp> {
        self.time.as_deref().ok_or_else(|| {
            error!(
                InvalidArgument,
                "the {role} event has no time; create it with OL_EVENT_FLAGS_ENABLE_PROFILING"
            )
        })
    }

    fn read(&self, timestamp: &Timestamp, role: &str) -> Result<u64> {
        let is_complete = self.is_complete()?;
        timestamp
            .get()
            .filter(|_| is_complete)
            .cloned()
            .unwrap_or_else(|| {
                Err(error!(
                    Unknown,
                    "the {role} event is not complete yet; sync it first"
                ))
            })
    }
}
