//! The queues that may have unfinished work. Only they hold a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::timeline::Garbage;
use super::{Timeline, reclaim};
use crate::process::fork::Frozen;
use crate::process::lock::{Mutex, Rank};

/// How many idle queues may keep their streams, and a place in the list.
const MAX_IDLE_LISTED: usize = 256;
/// How many new queues may finish their work unnoticed, each holding on to staging memory.
const MAX_UNPOLLED: usize = 8;

static ACTIVE: Mutex<Active> = Mutex::ranked(
    Rank::ActiveQueues,
    Active {
        timelines: Vec::new(),
        added_since_sweep: 0,
        busy: 0,
    },
);
static IS_ANY_LISTED: AtomicBool = AtomicBool::new(false);

struct Active {
    timelines: Vec<Arc<Timeline>>,
    added_since_sweep: usize,
    /// At the last sweep.
    busy: usize,
}

/// Which idle queues a sweep takes off the list.
#[derive(PartialEq)]
enum Remove {
    All,
    Closed,
}

impl Active {
    fn sweep(&mut self, remove: Remove, garbage: &mut Garbage) {
        (self.added_since_sweep, self.busy) = (0, 0);
        let unlisted = self.timelines.extract_if(.., |timeline| {
            let mut state = timeline.state.lock();
            timeline.refresh(&mut state);
            timeline.collect_garbage(&mut state, garbage);
            let is_busy = !timeline.is_idle() || state.loans > 0;
            self.busy += usize::from(is_busy);
            state.is_listed = is_busy || (remove == Remove::Closed && !state.is_closed);
            if !state.is_listed {
                garbage.streams.extend(state.stream.take());
            }
            !state.is_listed
        });
        // One may be the last reference to its queue, and through that to a device.
        let unlisted = unlisted.collect();
        garbage.timelines = unlisted;
        IS_ANY_LISTED.store(!self.timelines.is_empty(), Relaxed);
    }
}

/// Lists a queue that is about to get work.
#[cold]
pub(super) fn add(timeline: &Arc<Timeline>) {
    let mut garbage = Garbage::default();
    let mut active = ACTIVE.lock();
    // Sweeps are further apart the more queues are busy, so listing takes constant time on average.
    if active.timelines.len() >= 2 * active.busy + MAX_IDLE_LISTED {
        active.sweep(Remove::All, &mut garbage);
    } else if active.added_since_sweep >= active.busy + MAX_UNPOLLED {
        active.sweep(Remove::Closed, &mut garbage);
    }
    active.added_since_sweep += 1;
    if !std::mem::replace(&mut timeline.state.lock().is_listed, true) {
        active.timelines.push(Arc::clone(timeline));
    }
    IS_ANY_LISTED.store(true, Relaxed);
    drop(active);
    if !garbage.timelines.is_empty() {
        reclaim::let_go_of_used_queues();
    }
}

/// It takes no lock.
pub fn is_any_listed() -> bool {
    IS_ANY_LISTED.load(Relaxed)
}

pub(super) fn all() -> Vec<Arc<Timeline>> {
    ACTIVE.lock().timelines.clone()
}

/// Has every queue notice the work that its device has finished, and frees nothing. Returns
/// whether some work is still unfinished.
pub fn poll_all() -> bool {
    let is_busy = |timeline: &Arc<Timeline>| {
        timeline.refresh(&mut timeline.state.lock());
        !timeline.is_idle()
    };
    ACTIVE
        .lock()
        .timelines
        .iter()
        .filter(|it| is_busy(it))
        .count()
        > 0
}

/// Whether work is pending on a device whose driver is about to shut down with the process.
pub fn has_work_that_ends_at_exit() -> bool {
    poll_all() && (all().iter()).any(|it| it.device.platform.ends_at_exit && !it.is_idle())
}

/// Waits until no queue has work, and empties the list.
pub fn finish_all() {
    loop {
        let mut garbage = Garbage::default();
        ACTIVE.lock().sweep(Remove::All, &mut garbage);
        drop(garbage);
        reclaim::let_go_of_used_queues();
        let busy = all();
        if busy.is_empty() {
            return;
        }
        for timeline in busy {
            timeline.wait(timeline.end()).ok();
        }
        // A failed queue answers at once, while a worker may still be dropping its backlog.
        std::thread::yield_now();
    }
}

pub(super) fn freeze(frozen: &mut Frozen) {
    for timeline in frozen.lock(&ACTIVE, |_| {}).timelines.clone() {
        frozen.lock_in(timeline, |it| &it.state, Timeline::abandon_backlog);
    }
}
