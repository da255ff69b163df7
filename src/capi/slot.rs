//! The lock-free parts of a handle table: one slot, and the list of free ones.
//!
//! A key and a slot's state word share their upper 40 bits, so one comparison checks a key:
//!
//! ```text
//!        63   56 55        24  23   22    0
//! key    | tag | generation |    index    |
//! state  | tag | generation | live | pins |
//! ```

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::primitives::{AtomicU32, AtomicU64, UnsafeCell};

pub const INDEX_BITS: u32 = 24;
pub const TAG_SHIFT: u32 = 56;
const LOW: u64 = (1 << INDEX_BITS) - 1;
const GENERATION: u64 = (u32::MAX as u64) << INDEX_BITS;
/// The pins below this bit outnumber the threads that Linux can have.
const LIVE: u64 = 1 << (INDEX_BITS - 1);

#[inline]
pub fn index_of(key: u64) -> u32 {
    (key & LOW) as u32
}

/// Holds a value from `fill` until it has been retired and its last pin is gone.
///
/// On a cache line of its own, so that threads with different handles do not slow each other.
#[repr(align(64))]
pub struct Slot<T> {
    state: AtomicU64,
    index: u32,
    next_free: AtomicU32,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: the value is shared between the threads that pin it and dropped by any one of them. The
// state word keeps the writes in `fill` and `vacate` apart from every read.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

impl<T> Slot<T> {
    pub fn new(tag: u8, generation: u32, index: u32) -> Self {
        Self {
            state: AtomicU64::new(
                u64::from(tag) << TAG_SHIFT | u64::from(generation) << INDEX_BITS,
            ),
            index,
            next_free: AtomicU32::new(0),
            value: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    /// The key of the present generation.
    pub fn key(&self) -> u64 {
        self.state.load(Relaxed) & !LOW | u64::from(self.index)
    }

    /// Stores a value and returns its key.
    ///
    /// # Safety
    /// The slot must be vacant and the caller's alone: new, or popped from the free list.
    #[inline]
    pub unsafe fn fill(&self, value: T) -> u64 {
        // SAFETY: nobody can pin a slot that is not live, and the caller owns this one.
        self.value
            .with_mut(|place| unsafe { place.write(MaybeUninit::new(value)) });
        let key = self.key();
        self.state.store(key & !LOW | LIVE, Release);
        key
    }

    /// Keeps the value from being dropped, if it is live and `key` is its key.
    #[inline]
    pub fn pin(&self, key: u64) -> bool {
        let pinned = |state: u64| ((state ^ (key | LIVE)) < LIVE).then(|| state + 1);
        self.state.fetch_update(Acquire, Relaxed, pinned).is_ok()
    }

    /// # Safety
    /// The caller must hold a pin for as long as it uses the reference.
    #[inline]
    pub unsafe fn value(&self) -> &T {
        // SAFETY: a pinned slot is filled, and is not written until the pins are gone.
        self.value
            .with(|place| unsafe { (*place).assume_init_ref() })
    }

    pub fn is_live(&self) -> bool {
        self.state.load(Relaxed) & LIVE != 0
    }

    /// Refuses further pins. Of all the callers for one value, exactly one gets true.
    ///
    /// # Safety
    /// The caller must hold a pin, so that some `unpin` is yet to be the last.
    #[inline]
    pub unsafe fn retire(&self) -> bool {
        self.state.fetch_and(!LIVE, Relaxed) & LIVE != 0
    }

    /// Retires the value of `key` in one step, if nobody uses it. Then the caller must `vacate`.
    #[inline]
    pub fn retire_unpinned(&self, key: u64) -> bool {
        let unused = key & !LOW;
        self.state
            .compare_exchange(unused | LIVE, unused, AcqRel, Relaxed)
            .is_ok()
    }

    /// Gives a pin up. True if it was the last of a retired value: the caller must `vacate`.
    ///
    /// # Safety
    /// The caller must hold a pin.
    #[inline]
    pub unsafe fn unpin(&self) -> bool {
        self.state.fetch_sub(1, AcqRel) & LOW == 1
    }

    /// Takes the value out, which makes its key stale, and puts the slot on a free list.
    ///
    /// # Safety
    /// The caller must have got true from `unpin` or `retire_unpinned`, and `free` must be this slot's table's list.
    #[inline]
    pub unsafe fn vacate(&self, free: &FreeList) -> T {
        // SAFETY: the last pin is gone and no new one is possible, so the value is the caller's.
        let value = self
            .value
            .with_mut(|place| unsafe { (*place).assume_init_read() });
        let state = self.state.load(Relaxed);
        let generation = state.wrapping_add(1 << INDEX_BITS) & GENERATION;
        self.state.store(state & !GENERATION | generation, Relaxed);
        free.push(self);
        value
    }
}

/// A stack of vacant slots.
pub struct FreeList {
    /// Starts as zero. The lower half is the top slot's index plus one. The upper half counts
    /// changes, so that a pop notices if its slot has left and come back with another successor.
    pub head: AtomicU64,
}

impl FreeList {
    fn changed(head: u64, top: u32) -> u64 {
        (head >> 32).wrapping_add(1) << 32 | u64::from(top)
    }

    fn push<T>(&self, slot: &Slot<T>) {
        let pushed = |head: u64| {
            slot.next_free.store(head as u32, Relaxed);
            Some(Self::changed(head, slot.index + 1))
        };
        let _always_ok = self.head.fetch_update(Release, Relaxed, pushed);
    }

    /// Takes a slot, which is then the caller's alone. `slot_at` finds slots by index.
    #[inline]
    pub fn pop<'a, T>(&self, slot_at: impl Fn(u32) -> Option<&'a Slot<T>>) -> Option<&'a Slot<T>> {
        let mut head = self.head.load(Acquire);
        loop {
            let slot = slot_at((head as u32).checked_sub(1)?)?;
            let popped = Self::changed(head, slot.next_free.load(Relaxed));
            match self
                .head
                .compare_exchange_weak(head, popped, Acquire, Acquire)
            {
                Ok(_) => return Some(slot),
                Err(current) => head = current,
            }
        }
    }
}
