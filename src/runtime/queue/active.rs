//! The queues that may have unfinished work, and what freed things must wait for.
//!
//! Work does not list what it uses: a kernel can reach any memory. Instead a freed block or
//! program is kept until all the work enqueued during its life has finished.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Timeline;
use super::timeline::{Garbage, Resource};
use crate::sync::{Mutex, MutexGuard};

/// How many idle queues may keep their streams, and a place in the list.
const MAX_IDLE_LISTED: usize = 256;

static EPOCH: AtomicU64 = AtomicU64::new(0);
static ACTIVE: Mutex<Active> = Mutex::new(Active {
    timelines: Vec::new(),
    sweep_at: MAX_IDLE_LISTED,
});

/// Orders the making of resources against the enqueueing of work.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Epoch(u64);

impl Epoch {
    /// For a new resource: later than all the work enqueued so far.
    pub fn begin() -> Self {
        Self(EPOCH.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Relaxed is enough: whoever names a resource in some work learnt of it after `begin`.
    #[inline]
    pub fn now() -> Self {
        Self(EPOCH.load(Ordering::Relaxed))
    }
}

pub struct Active {
    pub timelines: Vec<Arc<Timeline>>,
    sweep_at: usize,
}

/// Which idle queues a sweep takes off the list.
#[derive(PartialEq)]
enum Remove {
    All,
    /// A queue in steady use keeps its stream.
    Unused,
}

impl Active {
    /// Polls every queue, and returns the unfinished work that was enqueued since `since`.
    fn sweep(&mut self, remove: Remove, since: Epoch, garbage: &mut Garbage) -> Work {
        let mut unfinished = Vec::new();
        self.timelines.retain(|timeline| {
            let mut state = timeline.state.lock();
            timeline.refresh(&mut state);
            let (end, is_idle) = (timeline.end(), timeline.is_idle());
            if !is_idle && state.last_used >= since {
                unfinished.push((Arc::clone(timeline), end));
            }
            let was_used = std::mem::replace(&mut state.end_when_swept, end) != end;
            timeline.collect_garbage(&mut state, garbage);
            state.is_listed =
                !is_idle || (was_used && remove == Remove::Unused && !state.is_closed);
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
    // Each sweep waits for the list to double, so listing takes constant time on average.
    if active.timelines.len() >= active.sweep_at {
        active.sweep(Remove::All, Epoch(u64::MAX), &mut garbage);
        active.sweep_at = 2 * active.timelines.len() + MAX_IDLE_LISTED;
    }
    if !std::mem::replace(&mut timeline.state.lock().is_listed, true) {
        active.timelines.push(Arc::clone(timeline));
    }
    drop(active);
}

/// Unfinished work, as the last position of each queue.
pub struct Work(Vec<(Arc<Timeline>, u64)>);

/// The work that may use a resource made in epoch `since`.
pub fn work_since(since: Epoch) -> Work {
    sweep(Remove::Unused, since)
}

impl Work {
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
