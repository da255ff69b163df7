//! Keeps workers out of drivers that exit handlers may be tearing down.
//!
//! Our handler pauses them. A later handler may still use the library, so they go on while a
//! thread waits for them or has just polled, and once the exiting thread wants more work done.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use crate::backend::{BackendKind, Backoff};
use crate::runtime::queue::active;
use crate::{profile, rpc};

/// How long exit waits for a worker that is inside a driver, in a long copy for example.
const GRACE: Duration = Duration::from_secs(2);
/// How long exit waits for work that a later handler could not wait for. Blocked work costs this.
const LAST_CHANCE: Duration = Duration::from_secs(1);
/// How long workers go on after another thread has enqueued or polled.
const WANTED_NANOSECONDS: u64 = 10_000_000;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// Workers that may call a driver at any moment.
static UNPAUSED_WORKERS: AtomicUsize = AtomicUsize::new(0);
static WAITING_THREADS: AtomicUsize = AtomicUsize::new(0);
/// On the clock of [`profile::now`].
static WANTED_UNTIL: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_UNPAUSED_WORKER: Cell<bool> = const { Cell::new(false) };
    static RUNS_EXIT_HANDLERS: Cell<bool> = const { Cell::new(false) };
}

fn must_pause() -> bool {
    IS_EXITING.load(SeqCst)
        && WAITING_THREADS.load(SeqCst) == 0
        && profile::now() > WANTED_UNTIL.load(SeqCst)
}

extern "C" fn on_exit() {
    RUNS_EXIT_HANDLERS.set(true);
    IS_EXITING.store(true, SeqCst);
    let (start, mut backoff) = (Instant::now(), Backoff::new());
    while UNPAUSED_WORKERS.load(SeqCst) > 0 && must_pause() && start.elapsed() < GRACE {
        backoff.pause();
    }
    if profile::is_on() {
        // The last moment at which drivers can say what has finished.
        std::panic::catch_unwind(|| (active::poll_all(), profile::settle())).ok();
    }
}

/// Lets a later handler sync successfully, though the driver has gone by then.
extern "C" fn finish_while_the_driver_lasts() {
    let _workers_run = Demand::new();
    let (start, mut backoff) = (Instant::now(), Backoff::new());
    let is_busy = || std::panic::catch_unwind(active::has_work_that_ends_at_exit).unwrap_or(false);
    while is_busy() && start.elapsed() < LAST_CHANCE {
        backoff.pause();
    }
    rpc::server::close_at_exit();
}

/// For the threads of the profiler and the RPC server, which skip a turn where a worker would pause.
pub fn poll_devices() {
    UNPAUSED_WORKERS.fetch_add(1, SeqCst);
    if !IS_EXITING.load(SeqCst) {
        active::poll_all();
    }
    UNPAUSED_WORKERS.fetch_sub(1, SeqCst);
}

fn register() {
    // SAFETY: this library is never unloaded, so the handler stays valid.
    unsafe { libc::atexit(on_exit) };
}

/// Called after a backend has started, so that our handler runs before any of its driver's.
pub fn watch(backend: BackendKind) {
    static WATCHED: AtomicU32 = AtomicU32::new(0);
    let bit = 1 << backend as u32;
    if WATCHED.fetch_or(bit, SeqCst) & bit == 0 {
        register();
        if backend.habits().ends_at_exit {
            // SAFETY: as in `register`.
            unsafe { libc::atexit(finish_while_the_driver_lasts) };
        }
    }
}

/// Lets workers run until the present exit handler returns, or for a moment if another thread asks.
#[inline]
pub fn resume_workers() {
    if IS_EXITING.load(SeqCst) {
        resume_during_exit();
    }
}

#[cold]
fn resume_during_exit() {
    if RUNS_EXIT_HANDLERS.get() {
        IS_EXITING.store(false, SeqCst);
        register();
    } else if !IS_UNPAUSED_WORKER.get() {
        WANTED_UNTIL.store(profile::now() + WANTED_NANOSECONDS, SeqCst);
    }
}

/// Lets workers run while it lives.
pub struct Demand(());

impl Demand {
    pub fn new() -> Self {
        resume_workers();
        WAITING_THREADS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Demand {
    fn drop(&mut self) {
        WAITING_THREADS.fetch_sub(1, SeqCst);
    }
}

fn enter() {
    let mut backoff = Backoff::new();
    // Counted before looking, so that the handler sees this worker or the worker sees the handler.
    UNPAUSED_WORKERS.fetch_add(1, SeqCst);
    while must_pause() {
        UNPAUSED_WORKERS.fetch_sub(1, SeqCst);
        backoff.pause();
        UNPAUSED_WORKERS.fetch_add(1, SeqCst);
    }
    IS_UNPAUSED_WORKER.set(true);
}

fn leave() {
    if IS_UNPAUSED_WORKER.replace(false) {
        UNPAUSED_WORKERS.fetch_sub(1, SeqCst);
    }
}

/// Runs the runtime's own code on a worker.
pub fn as_worker(work: impl FnOnce()) {
    enter();
    work();
    leave();
}

/// Runs code on a worker that exit must not wait for.
pub fn run_user_code<T>(code: impl FnOnce() -> T) -> T {
    struct Reenter;
    impl Drop for Reenter {
        fn drop(&mut self) {
            enter();
        }
    }
    leave();
    let _even_after_a_panic = Reenter;
    code()
}

/// A point where a worker stops if the process is exiting. Other threads pass.
#[inline]
pub fn pause_worker() {
    if IS_EXITING.load(SeqCst) && IS_UNPAUSED_WORKER.get() {
        leave();
        enter();
    }
}

/// In the child of a fork, which has none of the threads that were counted.
pub fn forget_threads() {
    UNPAUSED_WORKERS.store(0, SeqCst);
    WAITING_THREADS.store(0, SeqCst);
}
