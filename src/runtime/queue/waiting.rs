//! How a thread, or another queue, waits for a position.

use std::sync::Arc;
use std::time::Duration;

use super::step::{Step, Wait};
use super::timeline::State;
use super::{Timeline, active, deadlock};
use crate::Result;
use crate::backend::{Command, Fence};
use crate::process::lock::assert_may_wait;
use crate::process::{Patience, exit, workers};
use crate::runtime::device::Device;

/// How often a thread yields to a worker before it goes to sleep.
const YIELDS_BEFORE_SLEEP: usize = 32;
/// How often a sleeping thread sees to it that the backlog has a worker.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// What a queue has to do in order to follow a position of another.
pub(super) enum Dependency {
    Met,
    /// Its own device can wait for this.
    Fence(Arc<dyn Fence>),
    /// A worker has to wait: the position is on another device, or has failed.
    OnHost,
    /// The position is still in a backlog.
    Unpublished,
}

impl Timeline {
    /// Whether `position` has finished, or has failed and all that could finish has.
    #[inline]
    pub(super) fn is_settled(&self, position: u64) -> bool {
        let finished = self.finished.get();
        finished >= position.min(self.failed_at.get() - 1)
    }

    #[inline]
    pub(super) fn poll(&self) {
        let mut state = self.state.lock();
        self.refresh(&mut state);
        self.unlock(state);
    }

    /// Never waits.
    pub fn has_finished(&self, position: u64) -> Result<bool> {
        if !self.is_settled(position) {
            exit::resume_workers();
            workers::retry();
            self.poll();
            if !self.is_settled(position) {
                return Ok(false);
            }
        }
        self.outcome(position).map(|()| true)
    }

    #[inline(always)]
    pub fn wait(self: &Arc<Self>, position: u64) -> Result<()> {
        if self.finished.get() < position && !self.spin(position) {
            return self.wait_until_settled(position);
        }
        self.outcome(position)
    }

    /// Gives the device a moment to reach a position, and returns whether it has.
    #[inline(always)]
    fn spin(&self, position: u64) -> bool {
        let mut state = self.state.lock();
        if let Some(fence) = state.stream.as_mut().and_then(|it| it.watch(position)) {
            drop(state);
            fence.spin();
            drop(fence);
            state = self.state.lock();
        }
        let finished = self.refresh(&mut state);
        self.unlock(state);
        finished >= position
    }

    #[cold]
    fn wait_until_settled(self: &Arc<Self>, position: u64) -> Result<()> {
        if !self.is_settled(position) && self.published.get() < position {
            self.wait_until_published(position)?;
        }
        let patience = Patience::start();
        while !self.is_settled(position) {
            self.help_drain();
            let spins = patience.pause();
            exit::pause_worker();
            match spins {
                true => _ = self.spin(position),
                false => self.poll_watching(position),
            }
        }
        self.outcome(position)
    }

    fn poll_watching(&self, position: u64) {
        (self.state.lock().stream.as_mut()).map(|stream| stream.watch(position));
        self.poll();
    }

    /// A lost device's queues share its copy engines, so each can finish only once all have noticed.
    pub(super) fn help_drain(&self) {
        if self.device.check().is_err() {
            active::poll_all();
        }
    }

    /// Also returns if the position has failed. Fails if it never could be published.
    pub(super) fn wait_until_published(self: &Arc<Self>, position: u64) -> Result<()> {
        let is_over = || self.published.get() >= position || self.failed_at.get() <= position;
        let _blocked = deadlock::declare_wait(self, position)?;
        let _demand = exit::Demand::new();
        for _ in 0..YIELDS_BEFORE_SLEEP {
            if is_over() {
                return Ok(());
            }
            std::thread::yield_now();
        }
        assert_may_wait();
        while !is_over() {
            workers::retry();
            let state = self
                .progressed
                .wait_at_most(self.state.lock(), RETRY_INTERVAL, |state| {
                    state.wake_at = state.wake_at.min(position);
                    !is_over()
                });
            drop(state);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn dependency(
        &self,
        state: &mut State,
        position: u64,
        waiter: &Arc<Device>,
    ) -> Dependency {
        let is_same_device = Arc::ptr_eq(&self.device, waiter);
        if !is_same_device {
            self.refresh(state);
        }
        if self.failed_at.get() <= position {
            Dependency::OnHost
        } else if self.finished.get() >= position {
            Dependency::Met
        } else if self.published.get() < position {
            Dependency::Unpublished
        } else if !is_same_device {
            // A GPU that waited on another's signal would hang if that one were lost.
            Dependency::OnHost
        } else {
            match state.stream.as_mut().map(|stream| stream.fence(position)) {
                Some(Ok(Some(fence))) => Dependency::Fence(fence),
                Some(Ok(None)) | None => Dependency::Met,
                Some(Err(_)) => Dependency::OnHost,
            }
        }
    }

    /// Makes later work wait for a position of `source`.
    pub fn enqueue_wait(self: &Arc<Self>, source: &Arc<Self>, position: u64) -> Result<()> {
        if Arc::ptr_eq(self, source) {
            return self.check();
        }
        let mut state = source.state.lock();
        let dependency = source.dependency(&mut state, position, &self.device);
        let is_pending =
            |until| matches!(dependency, Dependency::Unpublished) && until > source.published.get();
        let (needs_user_code, follows_foreign) = (
            is_pending(state.user_code_until),
            is_pending(state.foreign_until),
        );
        source.unlock(state);
        match dependency {
            Dependency::Met => self.check(),
            // SAFETY: a wait uses no memory.
            Dependency::Fence(fence) => unsafe {
                self.enqueue(&Command::Wait(&fence), None, Vec::new)
            },
            Dependency::OnHost | Dependency::Unpublished => self.defer(Step::Wait(Wait {
                source: Arc::clone(source),
                position,
                needs_user_code,
                is_foreign: follows_foreign || source.device.platform != self.device.platform,
            })),
        }
    }
}
