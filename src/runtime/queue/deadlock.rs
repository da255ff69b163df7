//! Refuses a wait, made inside a host step, for work that cannot start before that step ends.
//!
//! An event only names work that is already enqueued, so waits between queues form no cycle by
//! themselves. Every cycle is closed by a host step that starts to wait, and that is when we look.

use std::cell::Cell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use super::{Step, Timeline};
use crate::{Reason, Result};

thread_local! {
    static RUNNING: Cell<*const Timeline> = const { Cell::new(ptr::null()) };
}

/// Notes, while it lives, whose backlog this thread runs.
pub struct Running<'a>(PhantomData<&'a Timeline>);

impl<'a> Running<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        RUNNING.set(timeline);
        Self(PhantomData)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        RUNNING.set(ptr::null());
    }
}

fn with_running<T>(action: impl FnOnce(&Timeline) -> T) -> Option<T> {
    // SAFETY: it is set only while a `Running` further up this stack borrows the timeline.
    unsafe { RUNNING.get().as_ref() }.map(action)
}

/// Lets other host steps see, while it lives, what this thread's one waits for.
pub struct Blocked(());

impl Drop for Blocked {
    fn drop(&mut self) {
        let _dropped_after_unlocking = with_running(|own| own.state.lock().blocked_on.take());
    }
}

pub fn declare_wait(target: &Arc<Timeline>, position: u64) -> Result<Blocked> {
    let blocked = Blocked(());
    // Declared before looking, so that of two steps that close a cycle at once, one sees it.
    let is_cycle = with_running(|own| {
        own.state.lock().blocked_on = Some((Arc::clone(target), position));
        needs(target, position, own)
    });
    match is_cycle {
        Some(true) => Err(Reason::Deadlock.into()),
        _ => Ok(blocked),
    }
}

/// Whether `position` of `target` cannot be published until the running step of `own` ends.
fn needs(target: &Arc<Timeline>, position: u64, own: &Timeline) -> bool {
    let mut unvisited = vec![(Arc::clone(target), position)];
    let mut searched_until = HashMap::new();
    while let Some((timeline, position)) = unvisited.pop() {
        let state = timeline.state.lock();
        let published = timeline.published.get();
        let searched = searched_until.entry(Arc::as_ptr(&timeline)).or_insert(0);
        let start = published.max(*searched);
        if position <= start {
            continue;
        }
        if ptr::eq(&*timeline, own) {
            return true;
        }
        *searched = position;
        unvisited.extend(state.blocked_on.clone());
        for step in state
            .backlog
            .range((start - published) as usize..(position - published) as usize)
        {
            if let Step::Wait(wait) = step {
                unvisited.push((Arc::clone(&wait.source), wait.position));
            }
        }
    }
    false
}
