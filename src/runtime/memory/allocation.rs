//! Allocating and freeing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::address_space::{self, Content, Region};
use super::cache::Block;
use crate::backend::NATURAL_ALIGNMENT;
use crate::error::{ensure, error};
use crate::runtime::queue::active::{self, Epoch};
use crate::runtime::{Address, Device, MemoryKind};
use crate::{Error, ErrorKind, Result};

const MAX_ALIGNMENT: usize = 1 << 30;
/// No address space is larger, and drivers overflow when they round such sizes up.
const MAX_SIZE: usize = 1 << 56;
/// Freed blocks may keep one part in this many of a device's memory from its driver.
const LINGERING_SHARE: u64 = 16;

/// A live allocation, as it was asked for.
pub struct Allocation {
    /// The device that allocated it.
    pub device: Arc<Device>,
    /// Where it starts.
    pub base: Address,
    /// Its size in bytes.
    pub size: usize,
    /// Who can use it.
    pub kind: MemoryKind,
}

impl Device {
    /// Allocates memory, aligned to `alignment` and to at least 256 bytes.
    pub fn allocate(
        self: &Arc<Self>,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> Result<Address> {
        ensure!(size > 0, InvalidSize, "cannot allocate 0 bytes");
        ensure!(
            alignment.is_power_of_two(),
            InvalidArgument,
            "the alignment {alignment} is not a power of two"
        );
        ensure!(
            alignment <= MAX_ALIGNMENT,
            Unsupported,
            "cannot align to {alignment} bytes; the limit is {MAX_ALIGNMENT}"
        );
        self.check()?;
        let block = self.new_block(kind, size, alignment).map_err(|cause| {
            let name = &self.properties().name;
            Error::new(
                cause.kind(),
                format_args!("cannot allocate {size} bytes on {name}: {cause}"),
            )
        })?;
        let base = Address::owned(block.address.get().next_multiple_of(alignment));
        address_space::lock().insert(Region {
            base,
            size,
            kind,
            device: Arc::clone(self),
            extent: block.address.get()..block.address.get() + block.size,
            content: Content::Allocation(block, Epoch::begin()),
        });
        Ok(base)
    }

    fn new_block(
        self: &Arc<Self>,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> Result<Block> {
        ensure!(
            size <= MAX_SIZE,
            OutOfResources,
            "no device has that much memory"
        );
        let padded = size + alignment.saturating_sub(NATURAL_ALIGNMENT);
        self.retry_after_reclaiming(|| Block::new(self, kind, padded))
    }

    /// A driver finds scratch memory only when a kernel starts, and failing then loses the device.
    /// So a large share of memory that the program has freed is really released first.
    #[inline]
    pub(in crate::runtime) fn make_room_for_scratch(&self) {
        let lingering = self.lingering_bytes.load(Relaxed) as u64;
        if lingering > 0 && lingering > self.properties().memory_size / LINGERING_SHARE {
            active::finish_frees();
        }
    }

    /// If `attempt` runs out of memory, gets back all that can be had and tries once more.
    #[inline]
    pub(in crate::runtime) fn retry_after_reclaiming<T>(
        &self,
        attempt: impl Fn() -> Result<T>,
    ) -> Result<T> {
        attempt().or_else(|error| {
            if error.kind() != ErrorKind::OutOfResources {
                return Err(error);
            }
            active::finish_frees();
            self.cache.clear();
            crate::rpc::server::release_freed_memory();
            if let Some(gpu) = &self.gpu {
                gpu.release_caches();
            }
            attempt()
        })
    }
}

/// A freed block that waits for work.
struct Lingering(Block);

impl Lingering {
    fn new(block: Block) -> Self {
        let lingering = &block.device.lingering_bytes;
        lingering.fetch_add(device_bytes(&block), Relaxed);
        Self(block)
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        let lingering = &self.0.device.lingering_bytes;
        lingering.fetch_sub(device_bytes(&self.0), Relaxed);
    }
}

fn device_bytes(block: &Block) -> usize {
    match block.kind {
        MemoryKind::Device => block.size,
        MemoryKind::Host | MemoryKind::Managed => 0,
    }
}

/// Frees an allocation without waiting. Work that is already enqueued may go on using it.
pub fn free(base: Address) -> Result<()> {
    let freed = address_space::lock().mark_freed(base);
    let Some((block, since)) = freed else {
        return Err(match find_allocation(base) {
            Ok(around) => error!(
                InvalidArgument,
                "{base:?} is inside the allocation at {:?}; free that address", around.base
            ),
            Err(_) => error!(
                InvalidArgument,
                "{base:?} is not an allocation of this library, or has been freed already"
            ),
        });
    };
    if active::has_work_since(since) {
        free_after_work(block, since);
    }
    Ok(())
}

#[inline(never)]
fn free_after_work(block: Block, since: Epoch) {
    let users = active::work_since(since);
    if !users.is_empty() {
        users.keep_alive(Lingering::new(block));
    }
}

/// The allocation that `address` points into.
pub fn find_allocation(address: Address) -> Result<Allocation> {
    let space = address_space::lock();
    let region = space.find(address).filter(|region| {
        region.is_allocation() && address.get().wrapping_sub(region.base.get()) < region.size
    });
    let region = region.ok_or_else(|| error!(NotFound, "{address:?} is in no live allocation"))?;
    Ok(Allocation {
        device: Arc::clone(&region.device),
        base: region.base,
        size: region.size,
        kind: region.kind,
    })
}

/// Frees what the program did not. No work is pending.
pub fn free_all() {
    let _dropped_after_unlocking = address_space::lock().take_all();
}
