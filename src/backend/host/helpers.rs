//! The threads that help a launching thread with the groups of its grid.
//!
//! The launching thread works too, and waits only for helpers that have joined it. So a launch
//! finishes even if every helper is stuck in another kernel, or none can start.
//!
//! The pool crates start their threads through the standard library (see [`crate::process::thread`]), and
//! cannot forget them after a fork.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};
use std::{hint, mem, ptr};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::float_mode::FloatMode;
use crate::process::fork::Participant;
use crate::process::lock::{Condvar, Mutex, MutexGuard, Rank};
use crate::process::thread::{Job, Thread};
use crate::process::workers::IDLE_LIFETIME;

/// About what it costs to sleep and be woken.
const SPIN: Duration = Duration::from_micros(50);

static POOL: Mutex<Pool> = Mutex::new(Pool::EMPTY);
static HELPER: Job = Job {
    name: c"offload-helper",
    run: help,
};
static REQUEST_CAME: Condvar = Condvar::new();
static HELPER_LEFT: Condvar = Condvar::new();
/// Changes with each request, for helpers that spin.
static REQUESTS_MADE: AtomicU32 = AtomicU32::new(0);

pub static FORK: Participant = Participant {
    rank: Rank::Leaf,
    freeze: |frozen| {
        frozen.lock(&POOL, |pool| *pool = Pool::EMPTY);
    },
};

/// Lives on the stack of the launching thread.
struct Request<'a> {
    work: &'a (dyn Fn() + Sync),
    /// These two are the launching thread's, and its helpers adopt them.
    cores: Option<CpuSet>,
    float_mode: FloatMode,
    most_helpers: usize,
    /// Changes only under the pool's lock.
    helpers: AtomicUsize,
}

struct Pool {
    /// Those that may still have work to hand out.
    requests: Vec<&'static Request<'static>>,
    threads: Vec<Thread>,
    spinning: usize,
    sleeping: usize,
    /// Launching threads that sleep until their helpers have left.
    waiting: usize,
    is_stopping: bool,
}

impl Pool {
    const EMPTY: Self = Self {
        requests: Vec::new(),
        threads: Vec::new(),
        spinning: 0,
        sleeping: 0,
        waiting: 0,
        is_stopping: false,
    };

    /// Calls up to two more helpers. Each does the same, so no thread has to wake them all.
    fn recruit(&mut self, request: &Request<'_>) {
        let missing = request.most_helpers - request.helpers.load(Relaxed);
        for called in 0..missing.saturating_sub(self.spinning).min(2) {
            if called < self.sleeping {
                REQUEST_CAME.notify_one();
            } else if self.threads.len() < request.most_helpers && !self.is_stopping {
                self.threads.extend(Thread::spawn(&HELPER).ok());
            }
        }
    }

    /// The request with the fewest helpers, if it wants more.
    fn neediest(&self) -> Option<&'static Request<'static>> {
        let requests = self.requests.iter().copied();
        requests
            .filter(|request| request.helpers.load(Relaxed) < request.most_helpers)
            .min_by_key(|request| request.helpers.load(Relaxed))
    }

    fn withdraw(&mut self, request: &Request<'_>) {
        self.requests.retain(|&other| !ptr::addr_eq(other, request));
    }
}

fn spin_while(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while condition() && start.elapsed() < SPIN {
        hint::spin_loop();
    }
}

/// Takes a request back, and waits until no helper refers to it.
struct Withdrawal<'a>(&'a Request<'a>);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        let has_helpers = || self.0.helpers.load(Acquire) > 0;
        POOL.lock().withdraw(self.0);
        spin_while(has_helpers);
        // Locked in any case: the last helper refers to the request until it unlocks.
        let mut pool = POOL.lock();
        pool.waiting += 1;
        while has_helpers() {
            pool = HELPER_LEFT.wait(pool);
        }
        pool.waiting -= 1;
    }
}

/// Runs `own` here, and meanwhile `work` on other threads, up to `width` threads in all. `work`
/// must return only when there is none left to take.
pub(super) fn share<T>(width: usize, work: &(dyn Fn() + Sync), own: impl FnOnce() -> T) -> T {
    let cores = sched_getaffinity(None).ok();
    let width = cores.map_or(width, |cores| width.min(cores.count() as usize));
    if width < 2 {
        return own();
    }
    let request = Request {
        work,
        cores,
        float_mode: FloatMode::current(),
        most_helpers: width - 1,
        helpers: AtomicUsize::new(0),
    };
    let _withdrawal = Withdrawal(&request);
    // SAFETY: the withdrawal ends every use of the request before it and its borrows go away.
    let shared = unsafe { mem::transmute::<&Request<'_>, &'static Request<'static>>(&request) };
    let mut pool = POOL.lock();
    pool.requests.push(shared);
    pool.recruit(shared);
    drop(pool);
    REQUESTS_MADE.fetch_add(1, Relaxed);
    own()
}

/// Waits a while for a request, or for the pool to stop.
fn idle(mut pool: MutexGuard<'static, Pool>) -> MutexGuard<'static, Pool> {
    let seen = REQUESTS_MADE.load(Relaxed);
    pool.spinning += 1;
    drop(pool);
    spin_while(|| REQUESTS_MADE.load(Relaxed) == seen);
    let mut pool = POOL.lock();
    pool.spinning -= 1;
    pool.sleeping += 1;
    pool = REQUEST_CAME.wait_at_most(pool, IDLE_LIFETIME, |pool| {
        pool.neediest().is_none() && !pool.is_stopping
    });
    pool.sleeping -= 1;
    pool
}

fn help() {
    let mut own_cores = None;
    let mut pool = POOL.lock();
    while !pool.is_stopping {
        if pool.neediest().is_none() {
            pool = idle(pool);
        }
        let Some(request) = pool.neediest() else {
            let own = pool.threads.extract_if(.., |thread| thread.is_current());
            return own.for_each(Thread::detach);
        };
        request.helpers.fetch_add(1, Relaxed);
        pool.recruit(request);
        drop(pool);
        if let Some(cores) = request.cores
            && own_cores.replace(cores) != Some(cores)
        {
            // It fails only if those cores have been taken away meanwhile.
            sched_setaffinity(None, &cores).ok();
        }
        request.float_mode.adopt();
        (request.work)();
        pool = POOL.lock();
        pool.withdraw(request);
        if request.helpers.fetch_sub(1, Release) == 1 && pool.waiting > 0 {
            HELPER_LEFT.notify_all();
        }
    }
}

/// Ends every thread, once it has no work. Later launches start new ones.
pub fn stop() {
    let mut pool = POOL.lock();
    let threads = mem::take(&mut pool.threads);
    if threads.is_empty() {
        return;
    }
    pool.is_stopping = true;
    drop(pool);
    REQUEST_CAME.notify_all();
    threads.into_iter().for_each(Thread::join);
    POOL.lock().is_stopping = false;
}
