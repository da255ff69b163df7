//! In-order queues.
//!
//! A queue is a [`Timeline`] of numbered positions. While nothing has to happen on the host, the
//! calling thread hands each command straight to the device. A step that needs the host starts a
//! backlog, which everything after it joins and a worker thread plays out in order. So a device
//! is only ever given work that it can finish alone.

pub(super) mod active;
mod backlog;
mod deadlock;
mod event;
pub(super) mod loan;
pub(super) mod poller;
pub(super) mod reclaim;
mod step;
mod timeline;
mod waiting;

use std::sync::Arc;

pub use event::Event;
pub(super) use step::Resource;
use step::Step;
use timeline::Timeline;

use super::device::Device;
use crate::Result;
use crate::backend::{Address, Command, Timestamp};
use crate::observe::{self, Kind, Operation, Topics};
use crate::process::fork::Participant;
use crate::process::lock::Rank;
use crate::process::workers;

pub(super) static FORK: [Participant; 2] = [
    Participant {
        rank: Rank::ActiveQueues,
        freeze: |frozen| {
            reclaim::freeze_spans(frozen);
            active::freeze(frozen);
        },
    },
    Participant {
        rank: Rank::Leaf,
        freeze: |frozen| {
            reclaim::freeze_used_queues(frozen);
            poller::freeze(frozen);
        },
    },
];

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
        let timeline = &*self.timeline;
        self.timeline.wait(timeline.end())?;
        poller::await_release(timeline);
        let device = &timeline.device;
        if device.capabilities.defers_frees {
            device.backend.release_deferred();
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
        self.timeline
            .track
            .follow(&event.timeline.track, event.operations);
        self.timeline.enqueue_wait(&event.timeline, event.position)
    }

    /// Runs a function on another thread, after earlier work and before later work. It may block,
    /// and it may use the runtime.
    pub fn call(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        if observe::wants(Topics::OTHER_WORK)
            && let Some(operation) = self.observe(Kind::HostFunction).map(Box::new)
        {
            return self.defer_user_code(move || Operation::around(Some(&operation), function));
        }
        self.defer_user_code(function)
    }

    fn defer_user_code(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        self.timeline.defer(Step::UserCode(Box::new(|| {
            workers::run_user_code(function);
            Ok(())
        })))
    }

    /// Marks the work enqueued so far, and takes no time stamp.
    #[inline]
    pub fn event(&self) -> Event {
        let event = self.end();
        if self.device().capabilities.needs_checkpoints && !self.timeline.is_idle() {
            // Without it the event is still right, and may only complete later than it could.
            self.enqueue_plain(&Command::Checkpoint).ok();
        }
        event
    }

    #[inline]
    fn end(&self) -> Event {
        Event {
            timeline: Arc::clone(&self.timeline),
            position: self.timeline.end(),
            operations: self.timeline.track.count(),
            time: None,
        }
    }

    /// Like [`Queue::event`], and has the device note when that work ends.
    pub fn profiling_event(&self) -> Result<Event> {
        let time = Arc::new(Timestamp::new());
        let command = Command::Timestamp(&time);
        if !self.device().capabilities.has_streams && self.is_idle()? {
            // SAFETY: it uses no memory.
            unsafe { self.device().run(&command, None) }?;
        } else {
            self.enqueue_plain(&command)?;
        }
        Ok(Event {
            time: Some(time),
            ..self.end()
        })
    }

    /// Hints that managed memory will be used on the host, or else on this queue's device.
    pub fn prefetch(&self, start: Address, size: usize, to_host: bool) -> Result<()> {
        if size == 0 || !self.device().backend.is_managed(start) {
            return self.timeline.check();
        }
        self.enqueue_plain(&Command::Prefetch {
            start,
            size,
            to_host,
        })
    }

    /// For the commands that neither touch memory nor run code.
    #[inline]
    fn enqueue_plain(&self, command: &Command<'_>) -> Result<()> {
        // SAFETY: such a command needs nothing to stay valid.
        unsafe { self.timeline.enqueue(command, None, Vec::new) }
    }

    /// Publishes the queue's next operation. Returns it if it is to be timed.
    pub(super) fn observe(&self, kind: Kind) -> Option<Operation> {
        Operation::submit(self.device().label, Some(&self.timeline.track), kind)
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
            self.timeline.defer(Step::Host(Box::new(work)))
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.timeline.close();
    }
}
