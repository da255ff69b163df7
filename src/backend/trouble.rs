//! Whether anything in the process may be wrong with a GPU. Until then, checking one is one load.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_ABOUT: AtomicBool = AtomicBool::new(false);

/// A GPU has been lost, or a driver inherited through a fork.
#[inline(always)]
pub fn is_about() -> bool {
    IS_ABOUT.load(Ordering::Relaxed)
}

/// Comes before the trouble itself is recorded.
pub fn announce() {
    IS_ABOUT.store(true, Ordering::SeqCst);
}
