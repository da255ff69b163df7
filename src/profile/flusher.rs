//! The profiler's thread. It collects finished work and writes it, whether or not the program
//! ever syncs. It runs only while there are records, so a forked child gets one if it needs it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Trace, with_locks, with_trace};
use crate::observe;
use crate::process::fork::Frozen;
use crate::process::lock::{Condvar, Mutex};
use crate::process::thread::{Job, Thread};
use crate::process::workers::IDLE_LIFETIME;

const INTERVAL: Duration = Duration::from_millis(100);

static STATE: Mutex<State> = Mutex::new(State {
    is_allowed: false,
    thread: None,
    is_wanted: false,
});
static CHANGED: Condvar = Condvar::new();
/// Set by whoever needs the thread and has seen to it, and cleared by the thread at each poll.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static JOB: Job = Job {
    name: c"offload-profile",
    run,
};

struct State {
    /// False while the library is shut down.
    is_allowed: bool,
    thread: Option<Thread>,
    is_wanted: bool,
}

pub fn freeze(frozen: &mut Frozen) {
    frozen.lock(&STATE, |state| {
        state.thread = None;
        IS_IN_USE.store(false, Relaxed);
    });
}

pub fn allow() {
    STATE.lock().is_allowed = true;
}

/// False while the library is shut down, when nothing writes records unless their maker does.
#[inline]
pub fn ensure_running() -> bool {
    if !IS_IN_USE.load(Relaxed) {
        with_locks(start);
    }
    IS_IN_USE.load(Relaxed) || STATE.lock().is_allowed
}

#[cold]
fn start() {
    let mut state = STATE.lock();
    if state.is_allowed && state.thread.is_none() {
        // Without it, rows are still written when a buffer fills, at shutdown and at exit.
        state.thread = Thread::spawn(&JOB).ok();
    }
    IS_IN_USE.store(state.is_allowed, Relaxed);
}

#[cold]
pub fn wake() {
    STATE.lock().is_wanted = true;
    CHANGED.notify_one();
}

pub fn stop() {
    let mut state = STATE.lock();
    state.is_allowed = false;
    IS_IN_USE.store(false, Relaxed);
    let thread = state.thread.take();
    drop(state);
    if let Some(thread) = thread {
        CHANGED.notify_one();
        thread.join();
    }
}

fn run() {
    let (mut last_poll, mut last_use) = (Instant::now(), Instant::now());
    loop {
        let pause = INTERVAL.saturating_sub(last_poll.elapsed());
        let mut state = CHANGED.wait_at_most(STATE.lock(), pause, |state| {
            state.is_allowed && !state.is_wanted
        });
        state.is_wanted = false;
        let is_idle = last_use.elapsed() > IDLE_LIFETIME && !IS_IN_USE.load(Relaxed);
        if !state.is_allowed || is_idle {
            return state.thread.take().into_iter().for_each(Thread::detach);
        }
        drop(state);
        // Polling competes with the program for its queues, so a full buffer is no reason to.
        if last_poll.elapsed() >= INTERVAL {
            if IS_IN_USE.swap(false, Relaxed) | observe::poll_devices() {
                last_use = Instant::now();
            }
            last_poll = Instant::now();
        }
        with_trace(Trace::flush);
    }
}
