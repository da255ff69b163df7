//! Ends `nowait` regions without a thread for each.
//!
//! Clang runs such a region as a task on one of libomp's few helper threads. A few may wait there.
//! Any more are suspended after their launch, and libomp then calls [`poll`] in place of the task.

use std::cell::Cell;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use offload::observe::{self, Id, Topics};
use offload::process::Patience;

use super::context::Construct;
use super::give_up;
use crate::abi::MapType;
use crate::libomp;
use crate::report::Result;

/// Of the seven helper threads that run tasks.
const MAX_WAITING: usize = 4;
/// Each may take a few frames of one thread's stack.
const MAX_SUSPENDED: usize = 512;

static WAITING: AtomicUsize = AtomicUsize::new(0);
static SUSPENDED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Set while this thread runs other tasks inside a poll: the youngest wait among those below.
    static BELOW: Cell<Option<Patience>> = const { Cell::new(None) };
    /// Whether a region has been launched or polled in that way.
    static HAS_MET_REGION: Cell<bool> = const { Cell::new(false) };
}

pub struct Suspended {
    construct: Construct<'static>,
    id: Option<Id>,
    patience: Patience,
}

/// Follows the launch of a region's kernel.
#[inline(never)]
pub(super) fn end_region(construct: &mut Construct<'static>) -> Result {
    HAS_MET_REGION.set(true);
    let is_crowded = WAITING.fetch_add(1, Relaxed) >= MAX_WAITING || BELOW.get().is_some();
    // Such data may have a destructor, which libomp would run after every poll.
    let has_privates = || construct.items.iter().any(|it| it.has(MapType::PRIVATE));
    let mut result = Ok(());
    if is_crowded
        && SUSPENDED.load(Relaxed) < MAX_SUSPENDED
        && !has_privates()
        && !observe::wants(Topics::WHOLE_CONSTRUCTS)
        && let Some(handle) = libomp::suspension_handle()
    {
        SUSPENDED.fetch_add(1, Relaxed);
        let empty = Construct::new(construct.site, None, construct.device());
        let suspended = Box::new(Suspended {
            id: construct.outer.and_then(Id::make_current),
            construct: mem::replace(construct, empty),
            patience: Patience::start(),
        });
        // SAFETY: it is the running task's, and libomp hands its contents to `poll`.
        unsafe { handle.write(Box::into_raw(suspended).cast()) };
    } else {
        result = construct.end_region();
    }
    WAITING.fetch_sub(1, Relaxed);
    result
}

/// Empties the handle once the region has ended.
pub fn poll(handle: &mut Option<Box<Suspended>>) {
    let Some(suspended) = handle else {
        return;
    };
    let is_running = |it: &Suspended| it.construct.session.is_running();
    if is_running(suspended) {
        // libomp would hand this thread the same task again, and leave those behind it waiting.
        let below = BELOW.get();
        let patience = suspended.patience.max(below.unwrap_or(suspended.patience));
        BELOW.set(Some(patience));
        HAS_MET_REGION.set(false);
        libomp::run_another_task();
        BELOW.set(below);
        if !HAS_MET_REGION.get() {
            patience.pause();
        }
    }
    HAS_MET_REGION.set(true);
    if let Some(mut ended) = handle.take_if(|it| !is_running(it)) {
        SUSPENDED.fetch_sub(1, Relaxed);
        let construct = &mut ended.construct;
        construct.outer = construct.outer.map(|_| Id::make_current(ended.id));
        if let Err(failure) = construct.end_region() {
            give_up(construct.device(), &construct.site, construct.key, &failure);
        }
    }
}
