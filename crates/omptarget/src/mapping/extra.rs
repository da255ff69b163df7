//! References of regions to a mapping that come and go without its lock.
//!
//! They are allowed only while the mapping is present and filled, and has a reference in its
//! state as well. So none of them is the first or the last, and neither end has anything to do.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// Zero while they are not allowed, and otherwise one more than their number.
#[derive(Default)]
pub struct ExtraReferences(AtomicUsize);

impl ExtraReferences {
    #[inline]
    pub fn try_add(&self) -> bool {
        let added = |count| (count > 0).then(|| count + 1);
        self.0.fetch_update(Acquire, Relaxed, added).is_ok()
    }

    #[inline]
    pub fn try_remove(&self) -> bool {
        let removed = |count| (count > 1).then(|| count - 1);
        self.0.fetch_update(Release, Relaxed, removed).is_ok()
    }

    #[inline]
    pub fn exist(&self) -> bool {
        self.0.load(Relaxed) > 1
    }

    pub(super) fn count(&self) -> usize {
        self.0.load(Relaxed).saturating_sub(1)
    }

    /// Takes them all, and allows no more. The mapping is locked.
    #[inline]
    pub(super) fn forbid(&self) -> usize {
        match self.0.load(Relaxed) {
            0 => 0,
            _ => self.0.swap(0, AcqRel) - 1,
        }
    }

    /// The mapping has been locked since they were forbidden.
    #[inline]
    pub(super) fn allow(&self) {
        self.0.store(1, Release);
    }
}
