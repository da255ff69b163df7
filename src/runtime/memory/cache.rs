//! Keeps a few small freed blocks, since a driver takes microseconds to allocate.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::address_space;
use crate::Result;
use crate::backend;
use crate::runtime::{Address, Device, MemoryKind};
use crate::sync::Mutex;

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

    fn take(&self, kind: MemoryKind, size: usize) -> Option<Address> {
        let mut shelves = self.shelves.lock();
        let block = shelves.shelf(kind, size).pop()?;
        shelves.bytes -= size;
        Some(block)
    }

    fn keep(&self, kind: MemoryKind, size: usize, block: Address) -> bool {
        let mut shelves = self.shelves.lock();
        let has_room = shelves.bytes + size <= self.budget && size <= self.largest.load(Relaxed);
        if has_room {
            shelves.bytes += size;
            shelves.shelf(kind, size).push(block);
        }
        has_room
    }

    pub fn clear(&self) {
        let shelves = std::mem::take(&mut *self.shelves.lock());
        let kinds = [MemoryKind::Host, MemoryKind::Device, MemoryKind::Managed];
        for kind in kinds {
            for (class, shelf) in shelves.blocks[kind as usize].iter().enumerate() {
                for &block in shelf {
                    address_space::forget(block);
                    // SAFETY: a cached block came from this backend, and is unused.
                    unsafe { self.backend.free(block, kind, SMALLEST_CLASS << class) };
                }
            }
        }
    }
}

impl Drop for BlockCache {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Device {
    /// From now on, keeps no freed block that is larger than this.
    pub fn limit_cached_blocks(&self, largest: usize) {
        self.cache.largest.store(largest, Relaxed);
    }
}

/// Memory from a backend. Dropping it makes it available again, so no work may still use it.
pub(super) struct Block {
    pub address: Address,
    pub size: usize,
    pub kind: MemoryKind,
    pub device: Arc<Device>,
}

/// The host's allocator has a cache of its own.
fn is_cached(device: &Device, size: usize) -> bool {
    size <= LARGEST_CLASS && device.gpu.is_some()
}

impl Block {
    #[inline]
    pub fn new(device: &Arc<Device>, kind: MemoryKind, mut size: usize) -> Result<Self> {
        let mut cached = None;
        if is_cached(device, size) {
            size = size.max(SMALLEST_CLASS).next_power_of_two();
            cached = device.cache.take(kind, size);
        }
        Ok(Self {
            address: cached.map_or_else(|| device.backend.allocate(kind, size), Ok)?,
            size,
            kind,
            device: Arc::clone(device),
        })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let device = &*self.device;
        let is_kept = is_cached(device, self.size)
            && device.check().is_ok()
            && device.cache.keep(self.kind, self.size, self.address);
        if !is_kept {
            address_space::forget(self.address);
            // SAFETY: the block came from this backend, and its owner saw that nothing uses it.
            unsafe { device.backend.free(self.address, self.kind, self.size) };
        }
    }
}
