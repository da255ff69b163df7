//! The threads that do what a calling thread must not wait for.
//!
//! A task may block for ever, so no task waits for a thread: the pool grows whenever all of them
//! are taken.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem, panic};

use super::fork::Participant;
use super::lock::{Condvar, Mutex, MutexGuard, Rank};
use super::thread::{Job, Thread};
use super::{Backoff, exit};
use crate::Result;
use crate::error::error;

/// A thread without work ends after this long. The process cannot end by `pthread_exit` before.
pub const IDLE_LIFETIME: Duration = Duration::from_secs(1);
/// How long a thread goes on trying to start a worker, after that has failed.
const RETRY_TIME: Duration = Duration::from_millis(100);

static POOL: Mutex<Pool> = Mutex::new(Pool::EMPTY);
static WORKER: Job = Job {
    name: c"offload-worker",
    run: work,
};
static WORK_CAME: Condvar = Condvar::new();
static THREAD_ENDED: Condvar = Condvar::new();
/// Whether a task is waiting because no thread could be started for it.
static IS_SHORT_OF_THREADS: AtomicBool = AtomicBool::new(false);

pub static FORK: Participant = Participant {
    rank: Rank::Leaf,
    freeze: |frozen| {
        frozen.lock(&POOL, |pool| mem::forget(mem::replace(pool, Pool::EMPTY)));
    },
};

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub trait Task: Send + Sync {
    fn run(self: Arc<Self>);
}

struct Pool {
    ready: VecDeque<Arc<dyn Task>>,
    threads: usize,
    idle: usize,
    /// Threads start one at a time, so that a burst of short tasks needs only a few.
    is_growing: bool,
    is_stopping: bool,
    /// Each thread that ends joins the one before it.
    last_ended: Option<Thread>,
}

impl Pool {
    const EMPTY: Self = Self {
        ready: VecDeque::new(),
        threads: 0,
        idle: 0,
        is_growing: false,
        is_stopping: false,
        last_ended: None,
    };

    /// Starts a thread if there are more tasks than idle ones.
    fn grow(&mut self) -> io::Result<()> {
        let mut started = Ok(());
        if self.ready.len() > self.idle && !self.is_growing {
            started = Thread::spawn(&WORKER).map(drop);
            self.is_growing = started.is_ok();
            self.threads += usize::from(self.is_growing);
        }
        IS_SHORT_OF_THREADS.store(started.is_err(), Relaxed);
        started
    }

    fn add(&mut self, task: Arc<dyn Task>) -> io::Result<()> {
        self.ready.push_back(task);
        if self.ready.len() <= self.idle {
            WORK_CAME.notify_one();
        }
        self.grow()
    }
}

/// Has a worker run the task. If none can be started, the task waits for [`retry`].
pub fn schedule(task: Arc<dyn Task>) {
    POOL.lock().add(task).ok();
}

/// Like [`schedule`], but fails if there is no worker at all and none can start.
pub fn try_schedule(task: Arc<dyn Task>) -> Result<()> {
    let mut pool = POOL.lock();
    match pool.add(task) {
        Err(cause) if pool.threads == 0 => {
            pool.ready.pop_back();
            Err(error!(OutOfResources, "cannot start a thread: {cause}"))
        }
        _ => Ok(()),
    }
}

/// Tries again to start a thread that could not be. Whoever waits for a task calls this now and
/// then. Returns whether one is still missing.
#[inline]
pub fn retry() -> bool {
    IS_SHORT_OF_THREADS.load(Relaxed) && POOL.lock().grow().is_err()
}

/// For a thread that may not call the library again for a long time.
#[inline]
pub fn retry_for_a_while() {
    if retry() {
        Backoff::wait_at_most(RETRY_TIME, retry);
    }
}

/// Runs code on a worker that may block for ever. Exit does not wait for it.
pub fn run_user_code<T>(code: impl FnOnce() -> T) -> T {
    retry_for_a_while();
    exit::outside_drivers(code)
}

fn next_task(
    mut pool: MutexGuard<'static, Pool>,
) -> Result<Arc<dyn Task>, MutexGuard<'static, Pool>> {
    let is_waiting = |pool: &mut Pool| pool.ready.is_empty() && !pool.is_stopping;
    pool.idle += 1;
    pool = WORK_CAME.wait_at_most(pool, IDLE_LIFETIME, is_waiting);
    pool.idle -= 1;
    let Some(task) = pool.ready.pop_front() else {
        return Err(pool);
    };
    pool.grow().ok();
    Ok(task)
}

fn work() {
    IS_WORKER.set(true);
    let mut pool = POOL.lock();
    pool.is_growing = false;
    let mut pool = loop {
        match next_task(pool) {
            Ok(task) => exit::as_worker(|| {
                panic::catch_unwind(panic::AssertUnwindSafe(move || task.run())).ok();
            }),
            Err(pool) => break pool,
        }
        pool = POOL.lock();
    };
    pool.threads = pool.threads.saturating_sub(1);
    // SAFETY: `grow` dropped this thread's handle.
    let previous = pool.last_ended.replace(unsafe { Thread::current() });
    drop(pool);
    THREAD_ENDED.notify_all();
    previous.into_iter().for_each(Thread::join);
}

/// Ends every thread, once it has no work. Later work starts new ones.
pub fn stop() {
    let mut pool = POOL.lock();
    pool.is_stopping = true;
    WORK_CAME.notify_all();
    while pool.threads > usize::from(is_current_thread()) {
        pool = THREAD_ENDED.wait(pool);
    }
    pool.is_stopping = false;
    let last = pool.last_ended.take();
    drop(pool);
    last.into_iter().for_each(Thread::join);
}

pub fn is_current_thread() -> bool {
    IS_WORKER.get()
}
