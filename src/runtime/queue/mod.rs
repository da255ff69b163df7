//! In-order queues.
//!
//! A queue is a [`Timeline`] of numbered positions. While nothing has to happen on the host, the
//! calling thread hands each command straight to the device. A step that needs the host starts a
//! backlog, which everything after it joins and a worker thread plays out in order. So a device
//! is only ever given work that it can finish alone.

pub(super) mod active;
mod backlog;
mod deadlock;
mod step;
mod timeline;
mod waiting;

use std::sync::Arc;

pub(super) use step::{DeviceWork, Step};
pub(super) use timeline::{Frozen, Timeline};

use super::process::exit;
use super::{Address, Device, Event};
use crate::Result;
use crate::backend::{Command, Timestamp};
use crate::profile::{self, Activity, Kind, Track};

/// Runs work on one device, in order. Dropping it does not wait, and its work still runs.
pub struct Queue {
    pub(super) timeline: Arc<Timeline>,
}

impl Queue {
    /// Cheap: a queue takes device resources only while it has work.
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        device.check()?;
        let timeline = Arc::new(Timeline::new(Arc::clone(device)));
        Ok(Self { timeline })
    }

    /// The device that runs its work.
    #[inline]
    pub fn device(&self) -> &Arc<Device> {
        &self.timeline.device
    }

    /// Fails if it can take no more work.
    pub(crate) fn check(&self) -> Result<()> {
        self.timeline.check()
    }

    /// Waits for all the work enqueued so far.
    #[inline(always)]
    pub fn sync(&self) -> Result<()> {
        self.timeline.wait(self.timeline.end())?;
        let device = self.device();
        if device.kind().habits().puts_off_frees {
            device.gpu.iter().for_each(|gpu| gpu.catch_up());
        }
        device.check()
    }

    /// Whether all the work enqueued so far has finished.
    pub fn is_idle(&self) -> Result<bool> {
        let is_idle = self.timeline.has_finished(self.timeline.end())?;
        self.device().check().map(|()| is_idle)
    }

    /// Holds later work back until the event is complete, without blocking the caller.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        if let (Some(track), Some(source)) = (&self.timeline.track, &event.timeline.track) {
            track.follow(source, event.activities);
        }
        self.timeline.enqueue_wait(&event.timeline, event.position)
    }

    /// Runs a function on another thread, after earlier work and before later work. It may block,
    /// and it may use the runtime.
    pub fn call(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        match self.timeline.track {
            Some(_) => self.call_timed(function),
            None => self.defer_user_code(function),
        }
    }

    #[cold]
    #[inline(never)]
    fn call_timed(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        let activity = self.activity(|| Kind::HostFunction);
        self.defer_user_code(move || Activity::around(activity.as_ref(), function))
    }

    fn defer_user_code(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        self.timeline.defer(Step::UserCode(Box::new(|| {
            exit::run_user_code(function);
            Ok(())
        })))
    }

    /// Marks the work enqueued so far, and takes no time stamp.
    #[inline]
    pub fn event(&self) -> Event {
        let event = self.end();
        if self.device().kind().habits().needs_marks && !self.timeline.is_idle() {
            // Without its mark the event is still right, and may only complete later than it could.
            let step = || Step::device(DeviceWork::Mark, None);
            self.timeline.enqueue(&Command::Mark, step).ok();
        }
        event
    }

    #[inline]
    fn end(&self) -> Event {
        Event {
            timeline: Arc::clone(&self.timeline),
            position: self.timeline.end(),
            activities: self.timeline.track.as_ref().map_or(0, Track::count),
            time: None,
        }
    }

    /// Like [`Queue::event`], and has the device note when that work ends.
    pub fn profiling_event(&self) -> Result<Event> {
        let time = Arc::new(Timestamp::new());
        if self.device().gpu.is_some() {
            let step = || Step::device(DeviceWork::Timestamp(Arc::clone(&time)), None);
            self.timeline.enqueue(&Command::Timestamp(&time), step)?;
        } else {
            let time = Arc::clone(&time);
            self.run_on_host(move || {
                time.get_or_init(|| Ok(profile::now()));
                Ok(())
            })?;
        }
        Ok(Event {
            time: Some(time),
            ..self.end()
        })
    }

    /// Hints that managed memory will be used on the host, or else on this queue's device.
    pub fn prefetch(&self, start: Address, size: usize, to_host: bool) -> Result<()> {
        let gpu = self.device().gpu.as_ref();
        if size == 0 || !gpu.is_some_and(|gpu| gpu.is_managed(start)) {
            return self.timeline.check();
        }
        let step = || {
            Step::device(
                DeviceWork::Prefetch {
                    start,
                    size,
                    to_host,
                },
                None,
            )
        };
        self.timeline.enqueue(
            &Command::Prefetch {
                start,
                size,
                to_host,
            },
            step,
        )
    }

    /// The queue's next row in the trace. `None` unless the profiler wants it timed.
    #[inline]
    pub(super) fn activity(&self, kind: impl FnOnce() -> Kind) -> Option<Activity> {
        self.timeline.track.as_ref()?.activity(kind())
    }

    /// Does work of the runtime's own in queue order: at once if the queue is idle, which saves
    /// two thread switches.
    pub(super) fn run_on_host(
        &self,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        if self.is_idle()? {
            work()
        } else {
            self.timeline.defer(Step::host(work))
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.timeline.close();
    }
}
