//! Plays a queue's backlog out on a worker thread.

use std::mem;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use super::step::{DeviceWork, Step, Wait};
use super::waiting::Dependency;
use super::{Timeline, deadlock, poller};
use crate::backend::{Command, Submission};
use crate::process::workers::{self, Task};
use crate::process::{Backoff, exit};
use crate::{Reason, Result, rpc};

enum Turn {
    Done,
    /// The step stays first in the backlog, and whatever it waits for will schedule this queue
    /// again. No thread is tied up meanwhile, however many queues wait.
    Parked,
}

impl Task for Timeline {
    /// Runs steps until there are none, or one has to wait.
    fn run(self: Arc<Self>) {
        let _running = deadlock::Running::new(&self);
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
                    Err(Reason::Panicked.into())
                }
            };
            if self.advance(result).is_break() {
                return;
            }
        }
    }
}

impl Timeline {
    fn take_next_step(&self) -> Step {
        match self.state.lock().backlog.front_mut() {
            // A wait stays visible, for deadlock detection and to be tried again.
            Some(Step::Wait(wait)) => Step::Wait(wait.clone()),
            Some(step) => mem::replace(step, Step::Running),
            None => Step::Running,
        }
    }

    fn run_next_step(self: &Arc<Self>) -> Result<Turn> {
        let step = self.take_next_step();
        let position = self.published.get() + 1;
        self.outcome(position)?;
        if matches!(step, Step::Host(_) | Step::UserCode(_))
            && !poller::wait_here(self, position - 1)?
        {
            self.state.lock().backlog[0] = step;
            poller::park(self, self, position - 1);
            return Ok(Turn::Parked);
        }
        match step {
            Step::Device(work) if self.device.capabilities.has_streams => {
                let rpc = work.rpc.as_ref();
                // SAFETY: whoever enqueued it has promised, and `work` keeps what it uses.
                (work.command).with(|command| unsafe { self.publish(position, command, rpc) })?;
            }
            Step::Device(work) => self.run_on_this_thread(work)?,
            Step::Host(work) | Step::UserCode(work) => {
                self.device.check()?;
                work()?;
            }
            Step::Wait(wait) => return self.follow(position, &wait),
            Step::Running => {}
        }
        Ok(Turn::Done)
    }

    /// Both the kernel and, when `work` is dropped, its program's destructors are the user's.
    fn run_on_this_thread(&self, work: Box<DeviceWork>) -> Result<()> {
        // SAFETY: whoever enqueued it has promised, and `work` keeps what it uses.
        let run = |command: &Command<'_>| unsafe { self.device.run(command, None) };
        workers::run_user_code(|| { work }.command.with(run))
    }

    /// # Safety
    /// As for [`Timeline::enqueue`].
    unsafe fn publish(
        self: &Arc<Self>,
        position: u64,
        command: &Command<'_>,
        rpc: Option<&Arc<rpc::Service>>,
    ) -> Result<()> {
        let mut backoff = Backoff::new();
        loop {
            let mut state = self.state.lock();
            self.open_stream(&mut state);
            // SAFETY: the caller's promise.
            if unsafe { self.submit(&mut state, position, command, rpc) }? == Submission::Accepted {
                state.usage.submitted_until = position;
                return Ok(());
            }
            drop(state);
            backoff.pause();
            exit::pause_worker();
            self.poll();
            self.outcome(position)?;
        }
    }

    fn follow(self: &Arc<Self>, position: u64, wait: &Wait) -> Result<Turn> {
        let (source, awaited) = (&wait.source, wait.position);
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
            Dependency::Fence(fence) => {
                // SAFETY: a wait uses no memory.
                unsafe { self.publish(position, &Command::Wait(&fence), None) }?
            }
            Dependency::OnHost if !poller::wait_here(source, awaited)? => {
                poller::park(self, source, awaited);
                return Ok(Turn::Parked);
            }
            _ => {}
        }
        Ok(Turn::Done)
    }

    /// Publishes the step that has just run. Breaks if it was the last.
    fn advance(&self, result: Result<()>) -> ControlFlow<()> {
        let mut state = self.state.lock();
        // There is none in the child of a host function that forked.
        let Some(_dropped_after_unlocking) = state.backlog.pop_front() else {
            return ControlFlow::Break(());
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
        match is_last {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}
