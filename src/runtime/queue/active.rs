//! The queues that may have unfinished work, and what freed things must wait for.
//!
//! Work does not list what it uses: a kernel can reach any memory. Instead a freed block or
//! program is kept until all the work enqueued during its life has finished.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Timeline;
use super::timeline::{Garbage, Resource};
use crate::backend::Module;
use crate::sync::{Mutex, MutexGuard};

/// How many idle queues may keep their streams, and a place in the list.
const MAX_IDLE_LISTED: usize = 256;
/// How many new queues may finish their work unnoticed, each holding on to staging memory.
const MAX_UNPOLLED: usize = 8;
/// One sweep in this many for a free also polls the queues that cannot use the freed thing.
const SWEEPS_PER_FULL_SWEEP: usize = 64;

static EPOCH: AtomicU64 = AtomicU64::new(0);
/// The latest epoch in which any queue was given work.
static LAST_USE: AtomicU64 = AtomicU64::new(0);
static ACTIVE: Mutex<Active> = Mutex::new(Active {
    timelines: Vec::new(),
    added_since_sweep: 0,
    busy: 0,
    sweeps: 0,
});

/// Orders the making of resources against the enqueueing of work.
#[derive(Clone, Copy, Default)]
pub struct Epoch(u64);

impl Epoch {
    /// For a new resource: later than all the work enqueued so far.
    pub fn begin() -> Self {
        Self(EPOCH.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

/// The epoch in which a queue was last given work.
///
/// Relaxed is enough: whoever names a resource in some work learnt of it after [`Epoch::begin`],
/// and whoever frees it has learnt of that work.
#[derive(Default)]
pub(super) struct LastUse(AtomicU64);

impl LastUse {
    /// Under the queue's lock. Queues write to shared memory only once in an epoch.
    #[inline(always)]
    pub fn advance(&self) {
        let now = EPOCH.load(Ordering::Relaxed);
        if self.0.load(Ordering::Relaxed) != now {
            std::hint::cold_path();
            self.0.store(now, Ordering::Relaxed);
            LAST_USE.fetch_max(now, Ordering::Relaxed);
        }
    }

    fn is_since(&self, epoch: Epoch) -> bool {
        self.0.load(Ordering::Relaxed) >= epoch.0
    }
}

pub struct Active {
    pub timelines: Vec<Arc<Timeline>>,
    added_since_sweep: usize,
    /// At the last sweep.
    busy: usize,
    sweeps: usize,
}

/// Which idle queues a sweep takes off the list.
#[derive(PartialEq)]
enum Remove {
    All,
    /// A queue in steady use keeps its stream.
    Unused,
    Closed,
}

impl Active {
    /// Polls the queues, and returns the unfinished work that was enqueued since `since`.
    fn sweep(&mut self, remove: Remove, since: Epoch, garbage: &mut Garbage) -> Work {
        let mut unfinished = Vec::new();
        (self.added_since_sweep, self.busy) = (0, 0);
        self.sweeps += 1;
        let is_full = remove != Remove::Unused || self.sweeps.is_multiple_of(SWEEPS_PER_FULL_SWEEP);
        self.timelines.retain(|timeline| {
            if !is_full && !timeline.last_used.is_since(since) {
                self.busy += usize::from(!timeline.is_idle());
                return true;
            }
            let mut state = timeline.state.lock();
            timeline.refresh(&mut state);
            let (end, is_idle) = (timeline.end(), timeline.is_idle());
            if !is_idle && timeline.last_used.is_since(since) {
                unfinished.push((Arc::clone(timeline), end));
            }
            let was_used = std::mem::replace(&mut state.end_when_swept, end) != end;
            timeline.collect_garbage(&mut state, garbage);
            let may_stay = remove == Remove::Closed || (remove == Remove::Unused && was_used);
            state.is_listed = !is_idle || (may_stay && !state.is_closed);
            self.busy += usize::from(!is_idle);
            if !state.is_listed {
                garbage.streams.extend(state.stream.take());
                // This may be the last reference to the queue, and through it to a device.
                garbage.resources.push(Arc::clone(timeline) as Resource);
            }
            state.is_listed
        });
        Work(unfinished)
    }
}

fn sweep(remove: Remove, since: Epoch) -> Work {
    let mut garbage = Garbage::default();
    let mut active = ACTIVE.lock();
    let work = active.sweep(remove, since, &mut garbage);
    drop(active);
    work
}

/// Lists a queue that is about to get work.
#[cold]
pub(super) fn add(timeline: &Arc<Timeline>) {
    let mut garbage = Garbage::default();
    let mut active = ACTIVE.lock();
    // Sweeps are further apart the more queues are busy, so listing takes constant time on average.
    if active.timelines.len() >= 2 * active.busy + MAX_IDLE_LISTED {
        active.sweep(Remove::All, Epoch(u64::MAX), &mut garbage);
    } else if active.added_since_sweep >= active.busy + MAX_UNPOLLED {
        active.sweep(Remove::Closed, Epoch(u64::MAX), &mut garbage);
    }
    active.added_since_sweep += 1;
    if !std::mem::replace(&mut timeline.state.lock().is_listed, true) {
        active.timelines.push(Arc::clone(timeline));
    }
    drop(active);
}

/// Whether any queue has been given work that may use a resource made in this epoch.
#[inline]
pub fn has_work_since(epoch: Epoch) -> bool {
    LAST_USE.load(Ordering::Relaxed) >= epoch.0
}

/// Unfinished work, as the last position of each queue.
pub struct Work(Vec<(Arc<Timeline>, u64)>);

/// The work that may use a resource made in epoch `since`.
pub fn work_since(since: Epoch) -> Work {
    sweep(Remove::Unused, since)
}

impl Work {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Waits for the kernels of a module, all of which are with their device. False if one of them
    /// is the step that this thread is still publishing.
    pub fn finish_launches_from(&self, module: &dyn Module) -> bool {
        self.0.iter().all(|(timeline, _)| {
            let state = timeline.state.lock();
            let last = state
                .stream
                .as_ref()
                .and_then(|stream| stream.last_launch_from(module));
            drop(state);
            last.is_none_or(|last| last <= timeline.published.get() && timeline.wait(last).is_ok())
        })
    }

    /// Drops `resource` once this work has finished, without waiting for that.
    #[inline]
    pub fn keep_alive(self, resource: impl Send + Sync + 'static) {
        if self.0.is_empty() {
            return;
        }
        let resource: Resource = Arc::new(resource);
        for (timeline, position) in self.0 {
            let mut state = timeline.state.lock();
            if timeline.finished.get() < position {
                state.retained.push_back((position, Arc::clone(&resource)));
                if let Some(stream) = &mut state.stream {
                    stream.watch(position);
                }
            }
        }
    }

    /// Waits for as much of it as can finish without user code. Failed work counts as finished.
    pub fn finish_unless_behind_user_code(&self) {
        for (timeline, position) in &self.0 {
            let limit = if timeline.needs_user_code() {
                timeline.published.get()
            } else {
                u64::MAX
            };
            timeline.wait(limit.min(*position)).ok();
            timeline.poll();
        }
    }
}

/// Completes the frees that wait for work, as far as that needs no user code.
pub fn finish_frees() {
    let Work(busy) = work_since(Epoch::default());
    let last_free = |(timeline, _): (Arc<Timeline>, u64)| {
        let position = timeline.state.lock().retained.back()?.0;
        Some((timeline, position))
    };
    Work(busy.into_iter().filter_map(last_free).collect()).finish_unless_behind_user_code();
}

/// Has every queue notice the work that its device has finished.
pub fn poll_all() {
    for timeline in &ACTIVE.lock().timelines {
        timeline.refresh(&mut timeline.state.lock());
    }
}

/// Whether work is pending on a device whose driver is about to shut down with the process.
pub fn has_work_that_ends_at_exit() -> bool {
    let Work(busy) = work_since(Epoch::default());
    (busy.iter()).any(|(timeline, _)| timeline.device.kind().habits().ends_at_exit)
}

/// Waits until no queue has work, and empties the list.
pub fn finish_all() {
    loop {
        let Work(busy) = sweep(Remove::All, Epoch::default());
        if busy.is_empty() {
            return;
        }
        for (timeline, position) in busy {
            timeline.wait(position).ok();
        }
        // A failed queue answers at once, while a worker may still be dropping its backlog.
        std::thread::yield_now();
    }
}

/// Keeps the list as it is while the process forks.
pub fn freeze() -> MutexGuard<'static, Active> {
    ACTIVE.lock()
}
