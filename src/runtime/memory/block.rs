//! Memory from a backend, from its allocation until the last work that may use it has finished.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::address_space;
use crate::Result;
use crate::backend::{Address, MemoryKind};
use crate::observe::{self, Topics};
use crate::process::thread::Uncancellable;
use crate::runtime::device::{BlockCache, Device};
use crate::runtime::epoch::Epoch;
use crate::runtime::queue::poller;
use crate::runtime::queue::reclaim::{self, Users};

/// Dropping it makes the memory available again, so no work may still use it.
pub struct Block {
    pub address: Address,
    pub size: usize,
    pub kind: MemoryKind,
    pub device: Arc<Device>,
}

/// The host's allocator has a cache of its own.
#[inline]
fn cached_size(device: &Device, size: usize) -> Option<usize> {
    BlockCache::class_of(size).filter(|_| device.capabilities.has_own_memory)
}

impl Block {
    #[inline]
    pub fn cached(device: &Arc<Device>, kind: MemoryKind, size: usize) -> Option<Self> {
        let (address, size) = match cached_size(device, size) {
            Some(size) => (device.cache.take(kind, size)?, size),
            None if kind == MemoryKind::Device => device.cache.take_large(size)?,
            None => return None,
        };
        let device = Arc::clone(device);
        Some(Self {
            address,
            size,
            kind,
            device,
        })
    }

    pub fn new(
        device: &Arc<Device>,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> Result<Self> {
        let _uncancellable = Uncancellable::new();
        let size = cached_size(device, size).unwrap_or(size);
        let (address, device) = (
            device.backend.allocate(kind, size, alignment)?,
            Arc::clone(device),
        );
        Ok(Self {
            address,
            size,
            kind,
            device,
        })
    }

    /// Whether only the device can touch it, so that no host function can.
    #[inline]
    pub fn is_remote(&self) -> bool {
        self.kind == MemoryKind::Device && self.device.capabilities.has_own_memory
    }
}

#[inline]
fn may_be_reused(device: &Device) -> bool {
    device.check().is_ok() && !observe::wants(Topics::SEPARATE_BLOCKS)
}

impl Drop for Block {
    fn drop(&mut self) {
        let device = &self.device;
        let is_kept = cached_size(device, self.size).is_some()
            && may_be_reused(device)
            && device.cache.keep(self.kind, self.size, self.address);
        if !is_kept {
            self.give_back();
        }
    }
}

impl Block {
    #[inline(never)]
    fn give_back(&self) {
        let device = &self.device;
        let is_large = cached_size(device, self.size).is_none() && self.is_remote();
        if is_large
            && may_be_reused(device)
            && device
                .cache
                .keep_large(self.size, self.address, address_space::forget)
        {
            return poller::follow_cached_blocks(device);
        }
        let _uncancellable = Uncancellable::new();
        address_space::forget(self.address);
        // SAFETY: the block came from this backend, and its owner saw that nothing uses it.
        unsafe { device.backend.free(self.address, self.kind, self.size) };
        poller::follow_deferred_frees(device);
    }
}

/// A block that the program has freed. It counts as deferred memory while it lives.
pub struct Freed {
    block: Block,
    since: Epoch,
}

impl Freed {
    pub fn new(block: Block, since: Epoch) -> Self {
        let freed = Self { block, since };
        (freed.block.device.deferred_bytes).fetch_add(freed.device_bytes(), Relaxed);
        freed
    }

    fn device_bytes(&self) -> usize {
        usize::from(self.block.kind == MemoryKind::Device) * self.block.size
    }

    pub fn release_after_work(self) {
        let users = match self.block.is_remote() {
            true => Users::DeviceWork,
            false => Users::AllWork,
        };
        reclaim::drop_after(users, self.since, self);
    }
}

impl Drop for Freed {
    fn drop(&mut self) {
        (self.block.device.deferred_bytes).fetch_sub(self.device_bytes(), Relaxed);
    }
}

/// Is shared by the copies and fills in backlogs that name one block. If the block is freed
/// meanwhile, it waits here for them.
#[derive(Default)]
pub struct Claim(pub OnceLock<Freed>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0
            .take()
            .into_iter()
            .for_each(Freed::release_after_work);
    }
}
