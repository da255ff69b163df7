//! Keeps freed blocks, since a driver takes microseconds to allocate, and more for a large one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::backend::{self, Address, MemoryKind};
use crate::process::lock::Mutex;

/// Drivers round up to this anyway.
const SMALLEST_CLASS: usize = 4 << 10;
const CLASSES: usize = 7;
const LARGEST_CLASS: usize = SMALLEST_CLASS << (CLASSES - 1);
/// The small blocks stay few, because a driver needs device memory of its own after a launch.
const MAX_CACHED_BYTES: u64 = 4 << 20;
const MAX_SHARE_OF_DEVICE: u64 = 256;
/// After this a large block goes back to the driver, which other libraries allocate from too.
const LARGE_BLOCK_LIFE: Duration = Duration::from_secs(1);
/// A large block also serves a request that is smaller by one part in this many.
const LARGE_BLOCK_SLACK: usize = 8;

/// Is told of a block before it goes back to the driver.
type Forget = fn(Address);

/// One device's unused blocks.
pub struct BlockCache {
    backend: Arc<dyn backend::Device>,
    budget: usize,
    largest: AtomicUsize,
    shelves: Mutex<Shelves>,
    /// Device memory above the largest class, by size and address, and when it was freed.
    large: Mutex<BTreeMap<(usize, usize), (Instant, Forget)>>,
    /// Changes under that lock.
    large_bytes: AtomicUsize,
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
            large: Mutex::default(),
            large_bytes: AtomicUsize::new(0),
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

    /// A block of device memory, with its size.
    pub fn take_large(&self, size: usize) -> Option<(Address, usize)> {
        if self.large_bytes() < size {
            return None;
        }
        let mut large = self.large.lock();
        let fitting = (size, 0)..=(size + size / LARGE_BLOCK_SLACK, usize::MAX);
        let ((size, address), _) = large.extract_if(fitting, |_, _| true).next()?;
        self.large_bytes.fetch_sub(size, Relaxed);
        Some((Address::new(address), size))
    }

    /// If it is kept, the caller sees to it that [`BlockCache::release_old`] is called.
    pub fn keep_large(&self, size: usize, block: Address, forget: Forget) -> bool {
        let largest = self.largest.load(Relaxed);
        if size > largest {
            return false;
        }
        let all = self.backend.properties().memory_size as usize;
        let budget = largest.saturating_mul(2).clamp(all / 8, all / 2);
        let mut large = self.large.lock();
        let has_room = self.large_bytes() + size <= budget;
        if has_room {
            self.large_bytes.fetch_add(size, Relaxed);
            large.insert((size, block.get()), (Instant::now(), forget));
        }
        has_room
    }

    #[inline]
    pub fn large_bytes(&self) -> usize {
        self.large_bytes.load(Relaxed)
    }

    /// Returns whether any large block is left.
    pub fn release_old(&self) -> bool {
        self.release_large(LARGE_BLOCK_LIFE);
        self.large_bytes() > 0
    }

    /// Frees the large blocks that have been unused for this long.
    pub fn release_large(&self, age: Duration) {
        let mut large = self.large.lock();
        let old: Vec<_> = large
            .extract_if(.., |_, (since, _)| since.elapsed() >= age)
            .collect();
        self.large_bytes
            .fetch_sub(old.iter().map(|((size, _), _)| size).sum(), Relaxed);
        drop(large);
        for ((size, address), (_, forget)) in old {
            let block = Address::new(address);
            forget(block);
            // SAFETY: a cached block came from this backend, and is unused.
            unsafe { self.backend.free(block, MemoryKind::Device, size) };
        }
    }

    /// Frees every block, after telling `forget` of it.
    pub fn clear(&self, forget: Forget) {
        self.release_large(Duration::ZERO);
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
