//! The profiler's thread. It collects finished work and writes it, whether or not the program
//! ever syncs. It runs only while there are records, so a forked child gets one if it needs it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::{Trace, with_locks, with_trace};
use crate::observe;
use crate::process::fork::Frozen;
use crate::process::lock::{Condvar, Mutex};
use crate::process::thread::{Job, Thread};
use crate::process::workers::IDLE_LIFETIME;

const INTERVAL: Duration = Duration::from_millis(100);
/// How long a process that is leaving waits for the thread, which may need a lock that it holds.
const LAST_CHANCE: Duration = Duration::from_secs(2);

static STATE: Mutex<State> = Mutex::new(State {
    is_allowed: false,
    thread: None,
    is_wanted: false,
});
static CHANGED: Condvar = Condvar::new();
/// Set by whoever needs the thread and has seen to it, and cleared by the thread at each poll.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
/// Set by a thread that is about to end the process, and cleared once all is in the file.
static IS_URGENT: AtomicBool = AtomicBool::new(false);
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
        IS_RUNNING.store(false, SeqCst);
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
        IS_RUNNING.store(state.thread.is_some(), SeqCst);
    }
    IS_IN_USE.store(state.is_allowed, Relaxed);
}

#[cold]
pub fn wake() {
    STATE.lock().is_wanted = true;
    CHANGED.notify_one();
}

/// Has the thread write all that has finished, and returns whether it did in time. This takes no
/// lock and no memory, so it may be called in a signal handler.
pub fn write_everything() -> bool {
    let start = Instant::now();
    IS_URGENT.store(true, SeqCst);
    while IS_URGENT.load(SeqCst) && IS_RUNNING.load(SeqCst) && start.elapsed() < LAST_CHANCE {
        CHANGED.notify_one();
        std::thread::sleep(Duration::from_millis(1));
    }
    // Without a thread, nothing is waiting to be written.
    !(IS_URGENT.swap(false, SeqCst) && IS_RUNNING.load(SeqCst))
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
            state.is_allowed && !state.is_wanted && !IS_URGENT.load(SeqCst)
        });
        state.is_wanted = false;
        let is_idle = last_use.elapsed() > IDLE_LIFETIME && !IS_IN_USE.load(Relaxed);
        if !state.is_allowed || is_idle {
            IS_RUNNING.store(false, SeqCst);
            return state.thread.take().into_iter().for_each(Thread::detach);
        }
        drop(state);
        if IS_URGENT.load(SeqCst) {
            observe::poll_devices();
            with_trace(Trace::settle);
            IS_URGENT.store(false, SeqCst);
            continue;
        }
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
