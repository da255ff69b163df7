//! Orders the making of resources against the enqueueing of work.
//!
//! Relaxed is enough: whoever names a resource in some work learnt of it after [`Epoch::begin`],
//! and whoever frees it has learnt of that work.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static CURRENT: AtomicU64 = AtomicU64::new(0);
/// The latest epoch in which any queue was given work.
static LAST_USED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(u64);

impl Epoch {
    /// Equal to no epoch that there will be.
    pub const NEVER: Self = Self(u64::MAX);

    /// For a new resource: later than all the work enqueued so far.
    #[inline]
    pub fn begin() -> Self {
        Self(CURRENT.fetch_add(1, Relaxed) + 1)
    }

    #[inline]
    pub fn current() -> Self {
        Self(CURRENT.load(Relaxed))
    }

    /// Notes that a queue was given work in it.
    pub fn note_use(self) {
        LAST_USED.fetch_max(self.0, Relaxed);
    }

    /// Whether any queue has been given work that may use a resource made in it.
    #[inline]
    pub fn has_had_work(self) -> bool {
        LAST_USED.load(Relaxed) >= self.0
    }
}
