//! A queue's positions, and how work gets one.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Step;
use super::active::{self, LastUse};
use crate::backend::{AnyStream, Backoff, Command, Progress, Stream, Submission, with_stream};
use crate::error::error;
use crate::profile::Track;
use crate::runtime::Device;
use crate::runtime::process::{exit, workers};
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::{Error, Result, rpc};

/// A producer waits when this many steps are ahead of it, unless one needs user code.
const MAX_BACKLOG: usize = 4096;
pub(super) const NEVER: u64 = u64::MAX;

/// Something that is dropped when the last queue that may use it lets go.
pub(super) type Resource = Arc<dyn Any + Send + Sync>;

/// A position that is written under the timeline's lock, and may be read without it.
pub(super) struct Mark(AtomicU64);

impl Mark {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    #[inline]
    pub fn set(&self, position: u64) {
        self.0.store(position, Ordering::Release);
    }
}

/// Work is numbered from 1, and `finished <= published <= enqueued`.
// Aligned so that two threads on two queues share no cache line.
#[repr(align(128))]
pub struct Timeline {
    pub device: Arc<Device>,
    /// `None` unless the profiler is on.
    pub track: Option<Track>,
    pub(super) enqueued: Mark,
    /// Up to here, work is with the device or done. While this is behind `enqueued`, exactly one
    /// worker runs the backlog, is about to, or will when another queue wakes it.
    pub(super) published: Mark,
    /// Known to have finished, or to have been given up.
    pub(super) finished: Mark,
    /// This position and all after it have failed.
    pub(super) failed_at: Mark,
    /// While this is `enqueued`, no unfinished work writes to host memory.
    uploads_until: Mark,
    pub(super) last_used: LastUse,
    pub(super) state: Mutex<State>,
    pub(super) progressed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    pub stream: Option<AnyStream>,
    /// One step for each position after `published`.
    pub backlog: VecDeque<Step>,
    /// The last position that cannot finish without user code.
    pub user_code_until: u64,
    /// The unfinished launches that can call the host.
    pub callers: VecDeque<(u64, rpc::Caller)>,
    pub failure: Option<Error>,
    /// The earliest position that a sleeping thread needs published.
    pub wake_at: u64,
    /// Queues whose backlog goes on once a position is published.
    pub dependents: BTreeMap<u64, Vec<Arc<Timeline>>>,
    /// What the running host step waits for.
    pub blocked_on: Option<(Arc<Timeline>, u64)>,
    /// Freed things that work up to a position may still use.
    pub retained: VecDeque<(u64, Resource)>,
    /// `enqueued`, when the list of active queues last looked.
    pub end_when_swept: u64,
    pub is_listed: bool,
    pub is_closed: bool,
}

impl State {
    /// The device has come as far as `reached`. Returns how far the work has finished, which a
    /// launch has only once the host has served its last request.
    #[cold]
    #[inline(never)]
    fn end_callers(&mut self, reached: u64) -> u64 {
        let ended = self.callers.iter_mut().take_while(|(at, _)| *at <= reached);
        // Each is told, so that the server knows when no kernel is left to finish a request.
        let unserved = ended.filter_map(|(at, caller)| (!caller.end()).then_some(*at));
        let finished = unserved.min().map_or(reached, |position| position - 1);
        while self
            .callers
            .pop_front_if(|(at, _)| *at <= finished)
            .is_some()
        {}
        finished
    }
}

pub(super) type Locked<'a> = MutexGuard<'a, State>;

/// What is no longer needed. Dropping it can run user code, so no lock may be held then.
#[derive(Default)]
pub(super) struct Garbage {
    pub streams: Vec<AnyStream>,
    pub resources: Vec<Resource>,
}

impl Timeline {
    pub fn new(device: Arc<Device>) -> Self {
        let mark = |position| Mark(AtomicU64::new(position));
        let state = State {
            wake_at: NEVER,
            ..State::default()
        };
        Self {
            track: device.label.map(Track::new),
            device,
            enqueued: mark(0),
            published: mark(0),
            finished: mark(0),
            failed_at: mark(NEVER),
            uploads_until: mark(0),
            last_used: LastUse::default(),
            state: Mutex::new(state),
            progressed: Condvar::new(),
        }
    }

    /// The position of the latest work.
    #[inline]
    pub fn end(&self) -> u64 {
        self.enqueued.get()
    }

    /// Fails if the queue can take no more work.
    pub fn check(&self) -> Result<()> {
        self.outcome(self.end())?;
        self.device.check()
    }

    #[inline]
    pub(super) fn outcome(&self, position: u64) -> Result<()> {
        if position < self.failed_at.get() {
            return Ok(());
        }
        self.failure()
    }

    #[cold]
    fn failure(&self) -> Result<()> {
        self.state.lock().failure.clone().map_or(Ok(()), Err)
    }

    /// Whether all its unfinished work is uploads that [`Timeline::note_upload`] was told of.
    #[inline]
    pub fn only_uploads(&self, end: u64) -> bool {
        self.uploads_until.get() == end || self.finished.get() == end
    }

    /// Notes that an upload to device memory has followed position `end`, where that was true.
    #[inline]
    pub fn note_upload(&self, end: u64) {
        // Another thread's work may have come between.
        if self.end() == end + 1 {
            self.uploads_until.set(end + 1);
        }
    }

    pub fn has_backlog(&self) -> bool {
        self.published.get() < self.end()
    }

    /// Whether waiting for the queue could take as long as some user code likes.
    pub fn needs_user_code(&self) -> bool {
        self.has_backlog() && self.state.lock().user_code_until > self.published.get()
    }

    fn lock_for_new_work(self: &Arc<Self>) -> Result<Locked<'_>> {
        let mut state = self.state.lock();
        while !state.is_listed {
            drop(state);
            active::add(self);
            state = self.state.lock();
        }
        self.last_used.advance();
        match &state.failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(state),
        }
    }

    /// Gives a GPU's stream one command. `rpc` serves it, if it is a kernel that can call the host.
    #[inline]
    pub(super) fn submit(
        &self,
        state: &mut State,
        position: u64,
        command: &Command<'_>,
        rpc: Option<&rpc::Service>,
    ) -> Result<Submission> {
        let new_stream = || {
            self.device
                .gpu
                .clone()
                .expect("only GPUs take commands")
                .stream()
        };
        let caller = rpc.map(rpc::Service::caller).transpose()?;
        let submission = state
            .stream
            .get_or_insert_with(new_stream)
            .submit(position, command)?;
        if let (Some(caller), Submission::Accepted) = (caller, submission) {
            state.callers.push_back((position, caller));
        }
        Ok(submission)
    }

    /// Gives the stream a command, if it has one, nothing waits on the host, and there is room.
    #[inline(always)]
    pub fn submit_directly(
        &self,
        submit: impl FnOnce(&mut AnyStream, u64) -> Result<Submission>,
    ) -> Result<bool> {
        let state = &mut *self.state.lock();
        // Only a listed queue has a stream.
        if let Some(stream) = &mut state.stream
            && state.backlog.is_empty()
            && state.failure.is_none()
        {
            self.last_used.advance();
            let position = self.end() + 1;
            if submit(stream, position)? == Submission::Accepted {
                self.enqueued.set(position);
                self.published.set(position);
                return Ok(true);
            }
        }
        std::hint::cold_path();
        Ok(false)
    }

    /// Hands `command` to the GPU if nothing waits on the host, and otherwise adds `step`, which
    /// does the same later.
    #[inline(always)]
    pub fn enqueue(
        self: &Arc<Self>,
        command: &Command<'_>,
        step: impl FnOnce() -> Step,
    ) -> Result<()> {
        if self.submit_directly(|stream, position| {
            with_stream!(stream, |it| it.submit(position, command))
        })? {
            return Ok(());
        }
        self.enqueue_slowly(command, None, step)
    }

    #[inline(never)]
    pub fn enqueue_slowly(
        self: &Arc<Self>,
        command: &Command<'_>,
        rpc: Option<&rpc::Service>,
        step: impl FnOnce() -> Step,
    ) -> Result<()> {
        let mut backoff = Backoff::new();
        loop {
            let mut state = self.lock_for_new_work()?;
            if !state.backlog.is_empty() || self.device.gpu.is_none() {
                return self.add_to_backlog(step(), state);
            }
            let position = self.end() + 1;
            if self.submit(&mut state, position, command, rpc)? == Submission::Accepted {
                self.enqueued.set(position);
                self.published.set(position);
                return Ok(());
            }
            drop(state);
            backoff.pause();
            self.poll();
        }
    }

    /// Adds a step for a worker.
    pub fn defer(self: &Arc<Self>, step: Step) -> Result<()> {
        self.add_to_backlog(step, self.lock_for_new_work()?)
    }

    /// `state` comes last, so that it is unlocked before a refused step drops what it owns.
    fn add_to_backlog(self: &Arc<Self>, step: Step, mut state: Locked<'_>) -> Result<()> {
        self.device.check()?;
        exit::resume_workers();
        if state.backlog.is_empty() {
            workers::schedule(Arc::clone(self))?;
        }
        let position = self.end() + 1;
        if step.needs_user_code() {
            state.user_code_until = position;
        }
        state.backlog.push_back(step);
        self.enqueued.set(position);
        if state.backlog.len() >= MAX_BACKLOG && state.user_code_until <= self.published.get() {
            drop(state);
            // The step is enqueued either way, and a failure shows when the queue is synced.
            self.wait_until_published(position - MAX_BACKLOG as u64 / 2)
                .ok();
        }
        Ok(())
    }

    /// Asks the device how far it has come.
    #[inline(never)]
    pub(super) fn refresh(&self, state: &mut State) {
        self.refresh_inline(state);
    }

    #[inline(always)]
    pub(super) fn refresh_inline(&self, state: &mut State) {
        let progress = match &mut state.stream {
            Some(stream) => with_stream!(stream, |it| it.retire()),
            None => Progress::Idle,
        };
        let mut finished = match progress {
            Progress::Idle => self.published.get(),
            Progress::Reached(position) => position - 1,
            Progress::Failed(position, error) => {
                self.fail(state, position, error);
                state.callers.clear();
                self.published.get()
            }
        };
        if !state.callers.is_empty() {
            finished = state.end_callers(finished);
        }
        self.finished.set(finished);
    }

    /// Fails `position` and all later work.
    #[cold]
    pub(super) fn fail(&self, state: &mut State, position: u64, error: Error) {
        if position < self.failed_at.get() {
            state.failure = Some(error);
            self.failed_at.set(position);
            self.wake(state, NEVER);
        }
    }

    /// Wakes the threads and queues that wait for `position`, or an earlier one, to be published.
    #[inline]
    pub(super) fn wake(&self, state: &mut State, position: u64) {
        if position >= state.wake_at {
            state.wake_at = NEVER;
            self.progressed.notify_all();
        }
        while let Some(entry) = state
            .dependents
            .first_entry()
            .filter(|e| *e.key() <= position)
        {
            for dependent in entry.remove() {
                // It fails only when there is no worker, and this queue's backlog has had one.
                workers::schedule(dependent).ok();
            }
        }
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.finished.get() == self.end()
    }

    #[inline]
    pub(super) fn collect_garbage(&self, state: &mut State, garbage: &mut Garbage) {
        let finished = self.finished.get();
        while let Some((_, resource)) = state.retained.pop_front_if(|(until, _)| *until <= finished)
        {
            garbage.resources.push(resource);
        }
        if state.is_closed && self.is_idle() {
            garbage.streams.extend(state.stream.take());
        }
    }

    /// Unlocks, then drops what finished work was keeping alive.
    #[inline(always)]
    pub(super) fn unlock(&self, state: Locked<'_>) {
        if state.is_closed || !state.retained.is_empty() {
            self.unlock_and_collect(state);
        }
    }

    #[inline(never)]
    fn unlock_and_collect(&self, mut state: Locked<'_>) {
        let mut garbage = Garbage::default();
        self.collect_garbage(&mut state, &mut garbage);
        drop(state);
    }

    /// No more work will come.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        self.refresh(&mut state);
        self.unlock(state);
    }

    /// Keeps other threads out of the queue while the process forks.
    pub fn freeze(&self) -> Frozen<'_> {
        Frozen(self, self.state.lock())
    }
}

/// A locked timeline.
pub struct Frozen<'a>(&'a Timeline, Locked<'a>);

impl Frozen<'_> {
    /// Gives up the backlog in the child of a fork, which has no workers, and where the parent's
    /// host functions must not run a second time.
    pub fn abandon_backlog(&mut self) {
        let Self(timeline, state) = self;
        mem::forget(mem::take(&mut state.dependents));
        if !state.backlog.is_empty() {
            let error = error!(
                Unsupported,
                "the queue's work stayed with the parent of a fork"
            );
            timeline.fail(state, timeline.published.get() + 1, error);
            mem::forget(mem::take(&mut state.backlog));
            timeline.published.set(timeline.end());
        }
    }
}
