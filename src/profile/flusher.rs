//! The profiler's thread. It collects finished work and writes it, whether or not the program
//! ever syncs. It starts with the first record, so a forked child gets one only if it needs it.

use std::mem::MaybeUninit;
use std::ptr;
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
/// Set while the thread runs, or has failed to start.
static IS_STARTED: AtomicBool = AtomicBool::new(false);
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
        IS_STARTED.store(false, Relaxed);
    }
}

pub fn lock() -> MutexGuard<'static, State> {
    STATE.lock()
}

pub fn allow(poll: fn()) {
    STATE.lock().poll = Some(poll);
}

/// False while the library is shut down, when nothing writes records unless their maker does.
#[inline]
pub fn ensure_running() -> bool {
    IS_STARTED.load(Relaxed) || start()
}

#[cold]
fn start() -> bool {
    let mut state = STATE.lock();
    if state.poll.is_some() && !IS_STARTED.swap(true, Relaxed) {
        // Without it, rows are still written when a buffer fills, at shutdown and at exit.
        state.thread = with_signals_blocked(|| Thread::spawn(&JOB).ok());
    }
    state.poll.is_some()
}

/// A new thread inherits the mask. Ours must not take a signal that the program waits for, nor
/// end the program when the reader of a pipe goes away.
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let [mut all, mut before] = [MaybeUninit::uninit(); 2];
    // SAFETY: each set is written before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    // SAFETY: the first call wrote `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

#[cold]
pub fn wake() {
    STATE.lock().is_wanted = true;
    CHANGED.notify_one();
}

pub fn stop() {
    let mut state = STATE.lock();
    state.poll = None;
    IS_STARTED.store(false, Relaxed);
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
