//! Whether any device may be unusable. Until one is, checking a device is one load.

use std::sync::atomic::{AtomicBool, Ordering};

static ANY_REPORTED: AtomicBool = AtomicBool::new(false);

/// Whether a device has been lost, or a driver inherited through a fork.
#[inline]
pub fn any_reported() -> bool {
    ANY_REPORTED.load(Ordering::Relaxed)
}

/// Call this before recording the fault itself.
pub fn report() {
    ANY_REPORTED.store(true, Ordering::SeqCst);
}
