//! Plays a queue's backlog out on a worker thread.

use std::mem;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use super::waiting::Dependency;
use super::{Step, Timeline, deadlock};
use crate::backend::{Backoff, Command, Submission};
use crate::error::error;
use crate::runtime::process::exit;
use crate::{Result, rpc};

enum Turn {
    Done,
    /// The step stays first in the backlog, and the queue it waits for will schedule this one.
    /// No thread is tied up meanwhile, however many queues wait.
    Parked,
}

impl Timeline {
    /// Runs steps until there are none, or one has to wait for another backlog.
    pub fn run_backlog(self: &Arc<Self>) {
        let _running = deadlock::Running::new(self);
        loop {
            exit::pause_worker();
            let turn = panic::catch_unwind(AssertUnwindSafe(|| self.run_next_step()));
            let result = match turn {
                Ok(Ok(Turn::Parked)) => return,
                Ok(result) => result.map(drop),
                Err(payload) => {
                    // The payload is the user's, and dropping it may panic too.
                    let dropped = panic::catch_unwind(AssertUnwindSafe(|| drop(payload)));
                    mem::forget(dropped);
                    Err(error!(Unknown, "a step of the queue panicked"))
                }
            };
            if self.advance(result).is_break() {
                return;
            }
        }
    }

    fn take_next_step(&self) -> Step {
        match self.state.lock().backlog.front_mut() {
            // A wait stays visible, for deadlock detection and to be tried again.
            Some(&mut Step::Wait {
                ref source,
                position,
                needs_user_code,
            }) => Step::Wait {
                source: Arc::clone(source),
                position,
                needs_user_code,
            },
            Some(step) => mem::replace(step, Step::Running),
            None => Step::Running,
        }
    }

    fn run_next_step(self: &Arc<Self>) -> Result<Turn> {
        let step = self.take_next_step();
        let position = self.published.get() + 1;
        self.outcome(position)?;
        match step {
            Step::Device(work) => self.publish(position, &work.command(), work.rpc())?,
            Step::TimedDevice(timed) => {
                let (work, activity) = &*timed;
                self.publish(
                    position,
                    &Command::Timed(&work.command(), activity),
                    work.rpc(),
                )?
            }
            Step::Host(work) | Step::UserCode(work) => {
                self.wait(position - 1)?;
                self.device.check()?;
                work()?;
            }
            Step::Wait {
                source,
                position: awaited,
                ..
            } => {
                return self.follow(position, &source, awaited);
            }
            Step::Running => {}
        }
        Ok(Turn::Done)
    }

    fn publish(
        &self,
        position: u64,
        command: &Command<'_>,
        rpc: Option<&rpc::Service>,
    ) -> Result<()> {
        let mut backoff = Backoff::new();
        loop {
            let submission = self.submit(&mut self.state.lock(), position, command, rpc)?;
            if submission == Submission::Accepted {
                return Ok(());
            }
            backoff.pause();
            exit::pause_worker();
            self.poll();
            self.outcome(position)?;
        }
    }

    fn follow(self: &Arc<Self>, position: u64, source: &Arc<Self>, awaited: u64) -> Result<Turn> {
        let mut state = source.state.lock();
        let dependency = source.dependency(&mut state, awaited, &self.device);
        if let Dependency::Unpublished = dependency {
            state
                .dependents
                .entry(awaited)
                .or_default()
                .push(Arc::clone(self));
            return Ok(Turn::Parked);
        }
        source.unlock(state);
        match dependency {
            Dependency::Fence(fence) => self.publish(position, &Command::Wait(&fence), None)?,
            Dependency::OnHost => source.wait(awaited)?,
            Dependency::Met | Dependency::Unpublished => {}
        }
        Ok(Turn::Done)
    }

    /// Publishes the step that has just run. Breaks if it was the last.
    fn advance(&self, result: Result<()>) -> ControlFlow<()> {
        let mut state = self.state.lock();
        // There is none in the child of a host function that forked.
        let Some(step) = state.backlog.pop_front() else {
            return ControlFlow::Break(());
        };
        // Only a wait still holds anything, and dropping a whole step is a call.
        let _source = match step {
            Step::Wait { source, .. } => Some(source),
            taken => {
                mem::forget(taken);
                None
            }
        };
        let position = self.published.get() + 1;
        if let Err(error) = result {
            self.fail(&mut state, position, error);
        }
        self.published.set(position);
        self.refresh(&mut state);
        self.wake(&mut state, position);
        let is_last = state.backlog.is_empty();
        if is_last {
            // Work behind a host function may have grown it without bound.
            state.backlog.shrink_to(64);
        }
        self.unlock(state);
        if is_last {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
