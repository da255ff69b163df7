//! Keeps a few small freed blocks, since a driver takes microseconds to allocate.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::backend::{self, Address, MemoryKind};
use crate::process::lock::Mutex;

/// Drivers round up to this anyway.
const SMALLEST_CLASS: usize = 4 << 10;
const CLASSES: usize = 7;
const LARGEST_CLASS: usize = SMALLEST_CLASS << (CLASSES - 1);
/// The cache stays small, because a driver needs device memory of its own after a launch.
const MAX_CACHED_BYTES: u64 = 4 << 20;
const MAX_SHARE_OF_DEVICE: u64 = 256;

/// One device's unused blocks.
pub struct BlockCache {
    backend: Arc<dyn backend::Device>,
    budget: usize,
    largest: AtomicUsize,
    shelves: Mutex<Shelves>,
}

#[derive(Default)]
struct Shelves {
    /// By kind of memory, then by size.
    blocks: [[Vec<Address>; CLASSES]; 3],
    bytes: usize,
}

impl Shelves {
    #[inline]
    fn shelf(&mut self, kind: MemoryKind, size: usize) -> &mut Vec<Address> {
        &mut self.blocks[kind as usize][(size / SMALLEST_CLASS).ilog2() as usize]
    }
}

impl BlockCache {
    pub fn new(backend: &Arc<dyn backend::Device>) -> Self {
        let share = backend.properties().memory_size / MAX_SHARE_OF_DEVICE;
        Self {
            backend: Arc::clone(backend),
            budget: share.min(MAX_CACHED_BYTES) as usize,
            largest: AtomicUsize::new(LARGEST_CLASS),
            shelves: Mutex::default(),
        }
    }

    /// The size to allocate so that a block can be cached later, unless it is too large for that.
    #[inline]
    pub fn class_of(size: usize) -> Option<usize> {
        (size <= LARGEST_CLASS).then(|| size.max(SMALLEST_CLASS).next_power_of_two())
    }

    pub fn limit(&self, largest: usize) {
        self.largest.store(largest, Relaxed);
    }

    #[inline]
    pub fn take(&self, kind: MemoryKind, size: usize) -> Option<Address> {
        let mut shelves = self.shelves.lock();
        let block = shelves.shelf(kind, size).pop()?;
        shelves.bytes -= size;
        Some(block)
    }

    #[inline]
    pub fn keep(&self, kind: MemoryKind, size: usize, block: Address) -> bool {
        let mut shelves = self.shelves.lock();
        let has_room = shelves.bytes + size <= self.budget && size <= self.largest.load(Relaxed);
        if has_room {
            shelves.bytes += size;
            shelves.shelf(kind, size).push(block);
        }
        has_room
    }

    /// Frees every block, after telling `forget` of it.
    pub fn clear(&self, forget: fn(Address)) {
        let shelves = std::mem::take(&mut *self.shelves.lock());
        let kinds = [MemoryKind::Host, MemoryKind::Device, MemoryKind::Managed];
        for kind in kinds {
            for (class, shelf) in shelves.blocks[kind as usize].iter().enumerate() {
                for &block in shelf {
                    forget(block);
                    // SAFETY: a cached block came from this backend, and is unused.
                    unsafe { self.backend.free(block, kind, SMALLEST_CLASS << class) };
                }
            }
        }
    }
}

impl Drop for BlockCache {
    fn drop(&mut self) {
        // Nothing knows the blocks any more, or it would have kept their device.
        self.clear(|_| {});
    }
}
