//! A table of values behind keys. Nothing in it takes a lock, and slots never move.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use super::slot::{self, FreeList, INDEX_BITS, Slot};

/// The most values that a table holds at once.
pub const CAPACITY: u32 = 1 << INDEX_BITS;

/// Slots are made this many at a time.
const CHUNK: u32 = 256;

/// Meant to be a static: it never frees its slots, so a stale key stays recognisable for ever.
pub struct Table<T> {
    /// Zeros, so the pages that are never used cost nothing.
    chunks: [AtomicPtr<Slot<T>>; (CAPACITY / CHUNK) as usize],
    /// How many slots have ever been handed out.
    used: AtomicU32,
    free: OwnCacheLine<FreeList>,
    slots: PhantomData<Slot<T>>,
}

/// Keeps what creation and destruction write away from what every look-up reads.
#[repr(align(64))]
struct OwnCacheLine<T>(T);

/// The chunk of an index, and the position in it.
#[inline]
fn locate(index: u32) -> (usize, usize) {
    ((index / CHUNK) as usize, (index % CHUNK) as usize)
}

impl<T> Table<T> {
    pub const fn new() -> Self {
        Self {
            chunks: [const { AtomicPtr::new(ptr::null_mut()) }; _],
            used: AtomicU32::new(0),
            free: OwnCacheLine(FreeList {
                head: AtomicU64::new(0),
            }),
            slots: PhantomData,
        }
    }

    #[inline]
    fn slot_at(&self, index: u32) -> Option<&Slot<T>> {
        let (chunk, position) = locate(index % CAPACITY);
        let slots = self.chunks[chunk].load(Acquire);
        // SAFETY: a published chunk has a slot for each index below `CAPACITY` that `locate` sends
        // to it, and is never freed.
        (!slots.is_null()).then(|| unsafe { &*slots.add(position) })
    }

    /// Stores a value and returns its key, whose top byte is `tag`; a table has only one tag.
    /// `None` if the table is full or memory has run out.
    #[inline]
    pub fn insert(&self, tag: u8, value: T) -> Option<u64> {
        let reused = self.free.0.pop(|index| self.slot_at(index));
        let slot = reused.or_else(|| self.unused_slot(tag))?;
        // SAFETY: either way the slot is vacant, and no other thread was given it.
        Some(unsafe { slot.fill(value) })
    }

    #[cold]
    fn unused_slot(&self, tag: u8) -> Option<&Slot<T>> {
        let next = |used| (used < CAPACITY).then_some(used + 1);
        let index = self.used.fetch_update(Relaxed, Relaxed, next).ok()?;
        if self.slot_at(index).is_none() {
            self.add_chunk(tag, locate(index).0)?;
        }
        self.slot_at(index)
    }

    fn add_chunk(&self, tag: u8, chunk: usize) -> Option<()> {
        // Another copy of the library has its tables elsewhere, so its keys do not fit this one.
        let mut salt = DefaultHasher::new();
        ptr::from_ref(self).hash(&mut salt);
        let generation = salt.finish() as u32;

        let indices = chunk as u32 * CHUNK..(chunk as u32 + 1) * CHUNK;
        let mut slots = Vec::new();
        slots.try_reserve_exact(indices.len()).ok()?;
        slots.extend(indices.map(|index| Slot::new(tag, generation, index)));
        let start = slots.as_mut_ptr();
        if self.chunks[chunk]
            .compare_exchange(ptr::null_mut(), start, AcqRel, Acquire)
            .is_ok()
        {
            std::mem::forget(slots);
        }
        Some(())
    }

    /// The value of a key, unless it has been removed. Any number is safe to try.
    #[inline]
    pub fn get(&self, key: u64) -> Option<Pinned<'_, T>> {
        let slot = self.slot_at(slot::index_of(key))?;
        slot.pin(key).then(|| Pinned { table: self, slot })
    }

    /// Makes a key stale. Its value goes once nobody uses it. False if it was stale already.
    #[inline]
    pub fn remove(&self, key: u64) -> bool {
        match self.slot_at(slot::index_of(key)) {
            Some(slot) if slot.retire_unpinned(key) => {
                // SAFETY: it has just been retired without pins, and is of this table.
                drop(unsafe { slot.vacate(&self.free.0) });
                true
            }
            _ => self.get(key).is_some_and(|pinned| pinned.remove()),
        }
    }

    /// Removes every value.
    pub fn clear(&self) {
        for slot in (0..self.used.load(Relaxed)).filter_map(|index| self.slot_at(index)) {
            if let Some(pinned) = self.get(slot.key()) {
                pinned.remove();
            }
        }
    }

    /// # Safety
    /// As for [`Slot::vacate`].
    #[cold]
    unsafe fn drop_value(&self, slot: &Slot<T>) {
        // SAFETY: the caller's promise is passed on.
        drop(unsafe { slot.vacate(&self.free.0) });
    }
}

/// A value in use. If it is removed meanwhile, the last of these drops it.
pub struct Pinned<'a, T> {
    table: &'a Table<T>,
    slot: &'a Slot<T>,
}

impl<T> Pinned<'_, T> {
    /// Makes the key stale. False if another call did so first.
    #[inline]
    pub fn remove(&self) -> bool {
        // SAFETY: `self` holds a pin.
        unsafe { self.slot.retire() }
    }

    pub fn is_removed(&self) -> bool {
        !self.slot.is_live()
    }
}

impl<T> Deref for Pinned<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: `self` holds a pin, and outlives the reference.
        unsafe { self.slot.value() }
    }
}

impl<T> Drop for Pinned<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self` holds a pin of a slot of this table, and gives it up only here.
        unsafe {
            if self.slot.unpin() {
                self.table.drop_value(self.slot);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn values_stay_put_while_the_table_grows() {
        static TABLE: Table<usize> = Table::new();
        let keys: Vec<_> = (0..5000)
            .map(|value| TABLE.insert(7, value).unwrap())
            .collect();
        for (value, key) in keys.into_iter().enumerate() {
            assert_eq!(TABLE.get(key).as_deref(), Some(&value));
        }
    }

    #[test]
    fn a_reused_slot_refuses_its_old_key() {
        static TABLE: Table<&str> = Table::new();
        let old = TABLE.insert(7, "old").unwrap();
        assert!(TABLE.get(old).unwrap().remove());
        let new = TABLE.insert(7, "new").unwrap();
        assert_eq!(slot::index_of(new), slot::index_of(old));
        assert!(TABLE.get(old).is_none());
        assert_eq!(TABLE.get(new).as_deref(), Some(&"new"));
    }

    #[test]
    fn no_other_number_finds_a_value() {
        static TABLE: Table<()> = Table::new();
        static COPY: Table<()> = Table::new();
        let key = TABLE.insert(7, ()).unwrap();
        let flipped = (0..64).map(|bit| key ^ 1 << bit);
        for wrong in flipped.chain([0, u64::MAX, COPY.insert(7, ()).unwrap()]) {
            assert!(TABLE.get(wrong).is_none(), "{wrong:#x} passed for {key:#x}");
        }
    }

    #[test]
    fn clearing_leaves_a_pinned_value_to_its_user() {
        static TABLE: Table<Arc<()>> = Table::new();
        let value = Arc::new(());
        let keys = [(); 2].map(|()| TABLE.insert(7, value.clone()).unwrap());
        let pinned = TABLE.get(keys[0]).unwrap();
        TABLE.clear();
        assert!(pinned.is_removed() && keys.iter().all(|&key| TABLE.get(key).is_none()));
        assert_eq!(Arc::strong_count(&value), 2);
        drop(pinned);
        assert_eq!(Arc::strong_count(&value), 1);
    }

    #[test]
    fn the_last_index_is_the_last_to_be_handed_out() {
        static TABLE: Table<u8> = Table::new();
        TABLE.used.store(CAPACITY - 1, Relaxed);
        let key = TABLE.insert(7, 1).unwrap();
        assert_eq!(slot::index_of(key), CAPACITY - 1);
        assert_eq!(TABLE.insert(7, 2), None);
        assert!(TABLE.get(key).unwrap().remove());
        assert!(TABLE.insert(7, 3).is_some());
    }
}
