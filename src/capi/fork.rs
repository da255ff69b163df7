//! Keeps a forked child from inheriting one of this layer's locks in the locked state.
//!
//! None of them is held while calling the runtime or the program, so taking them all cannot
//! deadlock with other fork handlers.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::lifecycle::{PHASE, Phase};
use super::results::{RESULTS, Results};
use super::symbol::{NAMES, Names};
use crate::sync::MutexGuard;

type Guards = (
    MutexGuard<'static, Phase>,
    MutexGuard<'static, Names>,
    MutexGuard<'static, Results>,
);

thread_local! {
    /// Has no destructor, since exit handlers may fork after those have run.
    static HELD: Cell<Option<ManuallyDrop<Guards>>> = const { Cell::new(None) };
}

/// To be called before the first use of any of the locks.
pub fn protect_locks() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.swap(true, Relaxed) {
        // SAFETY: the handlers take no arguments, and the library is never unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
}

extern "C" fn before() {
    HELD.set(Some(ManuallyDrop::new((
        PHASE.lock(),
        NAMES.lock(),
        RESULTS.lock(),
    ))));
}

extern "C" fn in_parent() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    if let Some((mut phase, ..)) = HELD.take().map(ManuallyDrop::into_inner) {
        phase.forget_other_threads();
    }
}
