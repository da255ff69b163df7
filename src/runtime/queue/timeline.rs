//! A queue's positions, and how work gets one.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::active;
use super::reclaim::{self, Usage};
use super::step::{DeviceWork, Resource, Step};
use crate::backend::{Command, Failure, Progress, Stream, Submission};
use crate::error::error;
use crate::observe::Track;
use crate::process::lock::{Condvar, Mutex, MutexGuard, Rank};
use crate::process::{Backoff, exit, workers};
use crate::runtime::device::Device;
use crate::{Error, Result, rpc};

/// A producer waits when this many steps are ahead of it, unless one needs user code.
const MAX_BACKLOG: usize = 4096;
pub(super) const NEVER: u64 = u64::MAX;

/// A position that is written under the timeline's lock, and may be read without it.
pub(super) struct AtomicPosition(AtomicU64);

impl AtomicPosition {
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
    pub track: Track,
    pub(super) enqueued: AtomicPosition,
    /// Up to here, work is with the device or done. While this is behind `enqueued`, exactly one
    /// worker runs the backlog, is about to, or will when another queue wakes it.
    pub(super) published: AtomicPosition,
    /// Known to have finished, or to have been given up.
    pub(super) finished: AtomicPosition,
    /// This position and all after it have failed.
    pub(super) failed_at: AtomicPosition,
    /// While this is `enqueued`, no unfinished work writes to host memory.
    uploads_until: AtomicPosition,
    pub(super) state: Mutex<State>,
    pub(super) progressed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    pub stream: Option<Box<dyn Stream>>,
    /// One step for each position after `published`.
    pub backlog: VecDeque<Step>,
    /// The last position that cannot finish without user code.
    pub user_code_until: u64,
    /// The last position that waits for a queue of another platform.
    pub foreign_until: u64,
    /// The unfinished launches that can call the host.
    pub callers: VecDeque<(u64, rpc::Caller)>,
    pub failure: Option<Error>,
    /// The earliest position that a sleeping thread needs published.
    pub wake_at: u64,
    /// Queues whose backlog goes on once a position is published.
    pub dependents: BTreeMap<u64, Vec<Arc<Timeline>>>,
    /// What the running host step waits for.
    pub blocked_on: Option<(Arc<Timeline>, u64)>,
    pub usage: Usage,
    /// How many other libraries have its stream's handle.
    pub loans: usize,
    pub is_listed: bool,
    pub is_closed: bool,
}

impl State {
    /// The device has come as far as `reached`. Returns how far the work has finished, which a
    /// launch has only once the host has served its last request.
    #[cold]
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
    pub streams: Vec<Box<dyn Stream>>,
    /// Stretches of work that have finished, and that freed things may be waiting for.
    pub spans: Vec<reclaim::SpanId>,
    pub timelines: Vec<Arc<Timeline>>,
}

impl Drop for Garbage {
    fn drop(&mut self) {
        self.streams.clear();
        reclaim::finish_spans(&self.spans);
    }
}

impl Timeline {
    pub fn new(device: Arc<Device>) -> Self {
        let at = |position| AtomicPosition(AtomicU64::new(position));
        let state = State {
            wake_at: NEVER,
            ..State::default()
        };
        Self {
            track: Track::new(),
            device,
            enqueued: at(0),
            published: at(0),
            finished: at(0),
            failed_at: at(NEVER),
            uploads_until: at(0),
            state: Mutex::ranked(Rank::Queue, state),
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
        let failure = self.state.lock().failure.clone();
        failure
            .map_or(Ok(()), Err)
            .inspect_err(|_| rpc::server::finish_printing())
    }

    /// Whether all its unfinished work is uploads that [`Timeline::note_upload`] was told of.
    #[inline]
    pub fn only_uploads(&self, end: u64) -> bool {
        self.uploads_until.get() == end || self.finished.get() == end
    }

    /// Call this after enqueueing an upload to device memory, if [`Timeline::only_uploads`] was
    /// true of the previous `end`. It then stays true.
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

    /// Whether its backlog waits for a queue of another platform.
    pub fn follows_another_platform(&self) -> bool {
        self.has_backlog() && self.state.lock().foreign_until > self.published.get()
    }

    pub(super) fn lock_for_new_work(self: &Arc<Self>) -> Result<Locked<'_>> {
        let mut state = self.state.lock();
        while !state.is_listed {
            drop(state);
            active::add(self);
            state = self.state.lock();
        }
        match &state.failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(state),
        }
    }

    /// Gives the stream one command. `rpc` serves it, if it is a kernel that can call the host.
    ///
    /// # Safety
    /// As for [`Stream::submit`].
    #[inline(always)]
    pub(super) unsafe fn submit(
        self: &Arc<Self>,
        state: &mut State,
        position: u64,
        command: &Command<'_>,
        rpc: Option<&Arc<rpc::Service>>,
    ) -> Result<Submission> {
        let Some(stream) = &mut state.stream else {
            return Ok(Submission::Full);
        };
        state.usage.note_work(self);
        // SAFETY: the caller's promise.
        let submission = unsafe {
            match rpc {
                None => stream.submit(position, command),
                Some(rpc) => {
                    submit_caller(&mut **stream, &mut state.callers, position, command, rpc)
                }
            }
        };
        submission.map_err(|error| self.blame(state, error))
    }

    /// Hands a command to the device if nothing waits on the host, and otherwise adds it to the
    /// backlog. Only then is `uses` asked for what has to be kept meanwhile.
    ///
    /// # Safety
    /// As for [`Stream::submit`], except that the runtime sees to its own memory and programs.
    #[inline(always)]
    pub unsafe fn enqueue(
        self: &Arc<Self>,
        command: &Command<'_>,
        rpc: Option<&Arc<rpc::Service>>,
        uses: impl Fn() -> Vec<Resource>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.submit_directly(command, rpc)? {
                return Ok(());
            }
            self.enqueue_slowly(command, rpc, &{ uses })
        }
    }

    /// False unless there is a stream with room, and nothing waits on the host.
    ///
    /// # Safety
    /// As for [`Timeline::enqueue`].
    #[inline(always)]
    unsafe fn submit_directly(
        self: &Arc<Self>,
        command: &Command<'_>,
        rpc: Option<&Arc<rpc::Service>>,
    ) -> Result<bool> {
        let state = &mut *self.state.lock();
        let position = self.end() + 1;
        let is_open = state.backlog.is_empty() && state.failure.is_none();
        // SAFETY: the caller's promise.
        if !is_open || unsafe { self.submit(state, position, command, rpc) }? == Submission::Full {
            std::hint::cold_path();
            return Ok(false);
        }
        self.enqueued.set(position);
        self.published.set(position);
        Ok(true)
    }

    /// # Safety
    /// As for [`Timeline::enqueue`].
    #[cold]
    unsafe fn enqueue_slowly(
        self: &Arc<Self>,
        command: &Command<'_>,
        rpc: Option<&Arc<rpc::Service>>,
        uses: &dyn Fn() -> Vec<Resource>,
    ) -> Result<()> {
        let mut backoff = Backoff::new();
        loop {
            let mut state = self.lock_for_new_work()?;
            if !state.backlog.is_empty() || !self.device.capabilities.has_streams {
                let work = DeviceWork {
                    // SAFETY: the caller's promise.
                    command: unsafe { command.save() },
                    rpc: rpc.cloned(),
                    _uses: uses(),
                };
                return self.add_to_backlog(Step::Device(Box::new(work)), state);
            }
            let was_full = !self.open_stream(&mut state);
            drop(state);
            if was_full {
                backoff.pause();
                self.poll();
            }
            // SAFETY: the caller's promise.
            if unsafe { self.submit_directly(command, rpc) }? {
                return Ok(());
            }
        }
    }

    /// Returns whether the stream is new. Only a listed queue may have one.
    pub(super) fn open_stream(&self, state: &mut State) -> bool {
        let is_new = state.stream.is_none();
        if is_new {
            state.stream = self.device.backend.stream();
        }
        is_new
    }

    /// Adds a step for a worker.
    pub(super) fn defer(self: &Arc<Self>, step: Step) -> Result<()> {
        self.add_to_backlog(step, self.lock_for_new_work()?)
    }

    /// `state` comes last, so that it is unlocked before a refused step drops what it owns.
    fn add_to_backlog(self: &Arc<Self>, step: Step, mut state: Locked<'_>) -> Result<()> {
        self.device.check()?;
        exit::resume_workers();
        let is_first = state.backlog.is_empty();
        if is_first {
            workers::try_schedule(Arc::clone(self) as _)?;
        }
        let position = self.end() + 1;
        state.usage.note_work(self);
        match &step {
            Step::UserCode(_) => state.user_code_until = position,
            Step::Wait(wait) => {
                if wait.needs_user_code {
                    state.user_code_until = position;
                }
                if wait.is_foreign {
                    state.foreign_until = position;
                }
            }
            Step::Device(work) if work.command.is_launch() => state.usage.launches_until = position,
            _ => {}
        }
        state.backlog.push_back(step);
        self.enqueued.set(position);
        let is_too_long =
            state.backlog.len() >= MAX_BACKLOG && state.user_code_until <= self.published.get();
        drop(state);
        if is_too_long {
            // The step is enqueued either way, and a failure shows when the queue is synced.
            self.wait_until_published(position - MAX_BACKLOG as u64 / 2)
                .ok();
        } else if is_first {
            workers::retry_for_a_while();
        }
        Ok(())
    }

    /// Asks the device how far it has come, and returns the new `finished`.
    #[inline]
    pub(super) fn refresh(&self, state: &mut State) -> u64 {
        let progress = state
            .stream
            .as_mut()
            .map_or(Progress::Idle, |it| it.retire());
        let mut finished = match progress {
            Progress::Idle => self.published.get(),
            Progress::Reached(position) => position - 1,
            Progress::Failed(failure) => self.give_up(state, failure),
        };
        if !state.callers.is_empty() {
            finished = state.end_callers(finished);
        }
        self.finished.set(finished);
        finished
    }

    /// Returns the position up to which the work is over.
    #[cold]
    #[expect(clippy::boxed_local, reason = "unboxing it would lengthen the caller")]
    fn give_up(&self, state: &mut State, failure: Box<Failure>) -> u64 {
        let error = self.blame(state, failure.error);
        self.fail(state, failure.position, error);
        state.callers.clear();
        self.published.get()
    }

    #[cold]
    fn blame(&self, state: &State, error: Error) -> Error {
        let unfinished = state.stream.as_ref().map(|it| it.unfinished_launches());
        self.device.blame(error, &unfinished.unwrap_or_default())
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
            entry
                .remove()
                .into_iter()
                .for_each(|it| workers::schedule(it));
        }
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.finished.get() == self.end()
    }

    #[inline]
    pub(super) fn collect_garbage(&self, state: &mut State, garbage: &mut Garbage) {
        state
            .usage
            .take_finished(self.finished.get(), &mut garbage.spans);
        if state.is_closed && self.is_idle() && state.loans == 0 {
            garbage.streams.extend(state.stream.take());
        }
    }

    /// Unlocks, then drops what finished work was keeping alive.
    #[inline]
    pub(super) fn unlock(&self, state: Locked<'_>) {
        if state.is_closed || state.usage.has_spans() {
            self.unlock_and_collect(state);
        }
    }

    #[cold]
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

    /// For the child of a fork, which has no workers, and where the parent's host functions must
    /// not run a second time.
    pub(super) fn abandon_backlog(&self, state: &mut State) {
        mem::forget(mem::take(&mut state.dependents));
        if !state.backlog.is_empty() {
            let error = error!(
                Unsupported,
                "the queue's work stayed with the parent of a fork"
            );
            self.fail(state, self.published.get() + 1, error);
            mem::forget(mem::take(&mut state.backlog));
            self.published.set(self.end());
        }
    }
}

/// Has the server answer the kernel from before it starts.
///
/// # Safety
/// As for [`Stream::submit`].
#[cold]
unsafe fn submit_caller(
    stream: &mut dyn Stream,
    callers: &mut VecDeque<(u64, rpc::Caller)>,
    position: u64,
    command: &Command<'_>,
    rpc: &rpc::Service,
) -> Result<Submission> {
    let is_printing = |it: &&(u64, rpc::Caller)| it.1.is_printing();
    if rpc.prints() && callers.iter().filter(is_printing).count() >= rpc::MAX_PRINTING {
        return Ok(Submission::Full);
    }
    // SAFETY: the caller's promise.
    let (submission, caller) = rpc.launch(command, |it| unsafe { stream.submit(position, it) })?;
    if submission == Submission::Accepted {
        callers.push_back((position, caller));
    }
    Ok(submission)
}
