//! The threads that run backlogs.
//!
//! A step may block for ever, so a backlog never waits for a thread: the pool grows whenever all
//! of them are taken.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use std::{io, mem, panic};

use super::exit;
use crate::Result;
use crate::error::error;
use crate::runtime::queue::Timeline;
use crate::sync::{Condvar, Mutex, MutexGuard, wait_at_most};
use crate::thread::{Job, Thread};

/// A thread without work ends after this long, unless it is the last.
const IDLE_LIFETIME: Duration = Duration::from_secs(2);

static POOL: Mutex<Pool> = Mutex::new(Pool::EMPTY);
static WORKER: Job = Job {
    name: c"offload-worker",
    run: work,
};
static WORK_CAME: Condvar = Condvar::new();
static THREAD_ENDED: Condvar = Condvar::new();

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub struct Pool {
    ready: VecDeque<Arc<Timeline>>,
    threads: usize,
    idle: usize,
    /// Threads start one at a time, so that a burst of short backlogs needs only a few.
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

    fn grow(&mut self) -> io::Result<()> {
        if !self.is_growing {
            Thread::spawn(&WORKER)?;
            (self.threads, self.is_growing) = (self.threads + 1, true);
        }
        Ok(())
    }

    /// In the child of a fork, which has none of the threads.
    pub fn forget_threads(&mut self) {
        mem::forget(mem::replace(self, Self::EMPTY));
    }
}

/// Has a worker run the queue's backlog. Fails only if there is no worker and none can start.
pub fn schedule(timeline: Arc<Timeline>) -> Result<()> {
    let mut pool = POOL.lock();
    if pool.ready.len() < pool.idle {
        WORK_CAME.notify_one();
    } else if let Err(cause) = pool.grow()
        && pool.threads == 0
    {
        return Err(error!(OutOfResources, "cannot start a thread: {cause}"));
    }
    pool.ready.push_back(timeline);
    Ok(())
}

fn next_backlog(
    mut pool: MutexGuard<'static, Pool>,
) -> Result<Arc<Timeline>, MutexGuard<'static, Pool>> {
    let is_waiting = |pool: &mut Pool| pool.ready.is_empty() && !pool.is_stopping;
    pool.idle += 1;
    pool = wait_at_most(&WORK_CAME, pool, IDLE_LIFETIME, is_waiting);
    while pool.threads == 1 && is_waiting(&mut pool) {
        pool = WORK_CAME.wait(pool);
    }
    pool.idle -= 1;
    let Some(timeline) = pool.ready.pop_front() else {
        return Err(pool);
    };
    if pool.ready.len() > pool.idle {
        // Failing that, the other backlogs wait for a thread to come free.
        pool.grow().ok();
    }
    Ok(timeline)
}

fn work() {
    IS_WORKER.set(true);
    let mut pool = POOL.lock();
    pool.is_growing = false;
    let mut pool = loop {
        match next_backlog(pool) {
            // Each step catches its own panic. This is for the bookkeeping between steps.
            Ok(timeline) => exit::as_worker(|| {
                panic::catch_unwind(panic::AssertUnwindSafe(move || timeline.run_backlog())).ok();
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

/// Keeps the pool as it is while the process forks.
pub fn freeze() -> MutexGuard<'static, Pool> {
    POOL.lock()
}
