//! The library's exit handlers, and keeping workers out of drivers that others may be tearing down.
//!
//! One handler pauses the workers. A later handler may still use the library, so they go on while a
//! thread waits for them or has just polled, and once the exiting thread wants more work done.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::catch_unwind;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use super::thread::{Job, Thread, Uncancellable};
use super::{Backoff, Roster, lock, now};

/// How long exit waits for a worker that is inside a driver, in a long copy for example.
const GRACE: Duration = Duration::from_secs(2);
/// How long workers go on after another thread has enqueued or polled.
const WANTED_NANOSECONDS: u64 = 10_000_000;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// Workers that may call a driver at any moment.
static UNPAUSED_WORKERS: AtomicUsize = AtomicUsize::new(0);
static WAITING_THREADS: AtomicUsize = AtomicUsize::new(0);
/// On the clock of [`now`].
static WANTED_UNTIL: AtomicU64 = AtomicU64::new(0);
static WHEN_PAUSED: OnceLock<fn()> = OnceLock::new();

thread_local! {
    static IS_UNPAUSED_WORKER: Cell<bool> = const { Cell::new(false) };
    static RUNS_EXIT_HANDLERS: Cell<bool> = const { Cell::new(false) };
}

fn must_pause() -> bool {
    IS_EXITING.load(SeqCst)
        && WAITING_THREADS.load(SeqCst) == 0
        && now() > WANTED_UNTIL.load(SeqCst)
}

/// Has `handler` run at exit, before those that were added earlier, a driver's included.
pub fn add_handler(handler: fn()) {
    unsafe extern "C" {
        fn __cxa_atexit(
            function: extern "C" fn(*mut c_void),
            argument: *mut c_void,
            library: *const u8,
        ) -> c_int;
        static __dso_handle: u8;
    }
    extern "C" fn call(handler: *mut c_void) {
        let _uncancellable = Uncancellable::new();
        lock::forget_held();
        // SAFETY: it is the function that was passed below.
        catch_unwind(unsafe { std::mem::transmute::<*mut c_void, fn()>(handler) }).ok();
    }
    // SAFETY: this library is never unloaded, so both functions stay valid.
    unsafe { __cxa_atexit(call, handler as *mut c_void, &raw const __dso_handle) };
}

static LAST_HANDLERS: Roster<fn()> = Roster::new();

/// Has `handler` run after all exit handlers, and after the destructors of our library's users.
pub fn add_last_handler(handler: &'static fn()) {
    #[used]
    #[unsafe(link_section = ".fini_array")]
    static DESTRUCTOR: extern "C" fn() = {
        extern "C" fn run() {
            lock::forget_held();
            (LAST_HANDLERS.iter()).for_each(|&handler| drop(catch_unwind(handler)));
        }
        run
    };
    LAST_HANDLERS.add(handler);
}

/// Runs a part of an exit handler on a thread of its own, and waits at most `limit` for it.
///
/// Programs call `exit` from signal handlers. The call that was interrupted may hold one of our
/// locks, or one of a driver's, and will never release it.
pub fn run_apart(job: &'static Job, limit: Duration) {
    lock::forget_held();
    if let Ok(thread) = Thread::spawn(job) {
        let mut thread = Some(thread);
        Backoff::wait_at_most(limit, || {
            thread = thread.take().and_then(Thread::try_join);
            thread.is_some()
        });
    }
}

/// Call this after a driver has started, so that workers pause before its exit handlers run. Then
/// `when_paused` runs, at the last moment at which the driver can be asked anything.
pub fn pause_workers_at_exit(when_paused: fn()) {
    WHEN_PAUSED.get_or_init(|| when_paused);
    add_handler(pause_workers);
}

fn pause_workers() {
    RUNS_EXIT_HANDLERS.set(true);
    IS_EXITING.store(true, SeqCst);
    Backoff::wait_at_most(GRACE, || UNPAUSED_WORKERS.load(SeqCst) > 0 && must_pause());
    WHEN_PAUSED.get().inspect(|when_paused| when_paused());
}

/// For a thread that polls devices now and then. It skips its turn where a worker would pause.
pub fn unless_exiting<T>(poll: impl FnOnce() -> T) -> Option<T> {
    UNPAUSED_WORKERS.fetch_add(1, SeqCst);
    let result = (!IS_EXITING.load(SeqCst)).then(poll);
    UNPAUSED_WORKERS.fetch_sub(1, SeqCst);
    result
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
        add_handler(pause_workers);
    } else if !IS_UNPAUSED_WORKER.get() {
        WANTED_UNTIL.store(now() + WANTED_NANOSECONDS, SeqCst);
    }
}

/// Lets workers run while it lives.
pub struct Demand(());

impl Demand {
    #[expect(clippy::new_without_default, reason = "making one has an effect")]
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
pub(super) fn as_worker(work: impl FnOnce()) {
    enter();
    work();
    leave();
}

/// Runs code on a worker that exit must not wait for.
pub(super) fn outside_drivers<T>(code: impl FnOnce() -> T) -> T {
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
pub(super) fn forget_threads() {
    UNPAUSED_WORKERS.store(0, SeqCst);
    WAITING_THREADS.store(0, SeqCst);
}
