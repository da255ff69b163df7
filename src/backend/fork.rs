//! Knows which drivers a process has inherited through a fork.
//!
//! A driver's threads and device mappings stay with the parent, so the child must not call it at
//! all, not even to release things.

use std::sync::Once;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::{BackendKind, trouble};
use crate::error::error;
use crate::{Error, Result};

/// One bit for each backend.
static STARTED: AtomicU8 = AtomicU8::new(0);
static INHERITED: AtomicU8 = AtomicU8::new(0);

#[inline]
pub fn is_inherited(backend: BackendKind) -> bool {
    INHERITED.load(Relaxed) & (1 << backend as u8) != 0
}

#[cold]
pub fn inherited_error(backend: BackendKind) -> Error {
    let vendor = match backend {
        BackendKind::Cuda => "NVIDIA",
        _ => "AMD",
    };
    error!(
        Unsupported,
        "{vendor} GPUs cannot be used in the child of a fork; use exec, or fork before using them"
    )
}

/// Comes before the driver is opened, since another thread may fork while it starts.
pub fn before_starting(backend: BackendKind) -> Result<()> {
    extern "C" fn in_child() {
        trouble::announce();
        INHERITED.store(STARTED.load(Relaxed), Relaxed);
    }
    if is_inherited(backend) {
        return Err(inherited_error(backend));
    }
    static WATCHING: Once = Once::new();
    // SAFETY: the handler only stores to atomics.
    WATCHING.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
    });
    STARTED.fetch_or(1 << backend as u8, Relaxed);
    Ok(())
}
