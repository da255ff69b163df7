//! The profiler's thread. It collects finished work and writes it, whether or not the program
//! ever syncs. It starts with the first record, so a forked child gets one only if it needs it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::sync::{Condvar, Mutex, MutexGuard, wait_at_most};
use crate::thread::{Job, Thread};

const INTERVAL: Duration = Duration::from_millis(100);

static STATE: Mutex<State> = Mutex::new(State {
    poll: None,
    thread: None,
    is_wanted: false,
});
static CHANGED: Condvar = Condvar::new();
/// Set while the thread may start but has not.
static IS_DUE: AtomicBool = AtomicBool::new(false);
static JOB: Job = Job {
    name: c"offload-profile",
    run,
};

pub struct State {
    /// `None` while the library is shut down.
    poll: Option<fn()>,
    thread: Option<Thread>,
    is_wanted: bool,
}

impl State {
    pub fn forget_thread(&mut self) {
        self.thread = None;
        IS_DUE.store(self.poll.is_some(), Relaxed);
    }
}

pub fn lock() -> MutexGuard<'static, State> {
    STATE.lock()
}

pub fn allow(poll: fn()) {
    STATE.lock().poll = Some(poll);
    IS_DUE.store(true, Relaxed);
}

#[inline]
pub fn ensure_running() {
    if IS_DUE.load(Relaxed) {
        start();
    }
}

#[cold]
fn start() {
    let mut state = STATE.lock();
    if IS_DUE.swap(false, Relaxed) && state.poll.is_some() {
        // Without it, rows are still written when a buffer fills, at shutdown and at exit.
        state.thread = Thread::spawn(&JOB).ok();
    }
}

#[cold]
pub fn wake() {
    STATE.lock().is_wanted = true;
    CHANGED.notify_one();
}

pub fn stop() {
    let mut state = STATE.lock();
    state.poll = None;
    let thread = state.thread.take();
    drop(state);
    if let Some(thread) = thread {
        CHANGED.notify_one();
        thread.join();
    }
}

fn run() {
    let mut last_poll = Instant::now();
    loop {
        let pause = INTERVAL.saturating_sub(last_poll.elapsed());
        let mut state = wait_at_most(&CHANGED, STATE.lock(), pause, |s| {
            s.poll.is_some() && !s.is_wanted
        });
        state.is_wanted = false;
        let Some(poll) = state.poll else { return };
        drop(state);
        // Polling competes with the program for its queues, so a full buffer is no reason to.
        if last_poll.elapsed() >= INTERVAL {
            poll();
            last_poll = Instant::now();
        }
        super::flush();
    }
}
