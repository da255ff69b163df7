//! Allocating and freeing.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::address_space::{self, Content, Region};
use super::block::{Block, Freed};
use crate::backend::{Address, MemoryKind, NATURAL_ALIGNMENT};
use crate::error::{ensure, error};
use crate::observe::{self, Event, Topics};
use crate::runtime::device::Device;
use crate::runtime::epoch::Epoch;
use crate::runtime::queue::{poller, reclaim};
use crate::{Error, ErrorKind, Result, rpc};

const MAX_ALIGNMENT: usize = 1 << 30;
/// No address space is larger, and drivers overflow when they round such sizes up.
const MAX_SIZE: usize = 1 << 56;
/// Freed blocks may keep one part in this many of a device's memory from its driver.
const DEFERRED_SHARE: u64 = 16;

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

#[inline]
pub(super) fn publish(
    event: fn(observe::Block) -> Event<'static>,
    device: &Device,
    address: Address,
    size: usize,
) {
    if observe::wants(Topics::MEMORY) {
        let (is_of_host, device, address) = (device.is_host(), device.label, address.get());
        observe::publish(&event(observe::Block {
            device,
            address,
            size,
            is_of_host,
        }));
    }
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
        let alignment = alignment.max(NATURAL_ALIGNMENT);
        let block = self.new_block(kind, size, alignment);
        let block = block.map_err(|cause| self.cannot_allocate(size, &cause))?;
        let base = Address::new(block.address.get().next_multiple_of(alignment));
        address_space::lock().insert(Region {
            base,
            size,
            kind,
            device: Arc::clone(self),
            extent: block.address.get()..block.address.get() + block.size,
            content: Content::Allocation(block, Epoch::begin(), Weak::new()),
        });
        publish(Event::Allocate, self, base, size);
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
        let (padded, natural) = self.padded(size, alignment);
        match Block::cached(self, kind, padded) {
            Some(block) => Ok(block),
            // While there are red zones, the cache is empty.
            None => self.retry_after_reclaiming(|| {
                Block::new(self, kind, padded + observe::red_zone(), natural)
            }),
        }
    }

    /// The size and the alignment to ask the backend for, so that an aligned part can be used.
    #[inline]
    pub(super) fn padded(&self, size: usize, alignment: usize) -> (usize, usize) {
        let natural = alignment.min(self.capabilities.max_alignment);
        (size.saturating_add(alignment - natural), natural)
    }

    #[cold]
    pub(super) fn cannot_allocate(&self, size: usize, cause: &Error) -> Error {
        let name = &self.properties().name;
        cause.reworded(format_args!(
            "cannot allocate {size} bytes on {name}: {cause}"
        ))
    }

    /// A driver finds scratch memory only when a kernel starts, and failing then loses the device.
    /// So a large share of memory that the program has freed is really released first.
    #[inline]
    pub(in crate::runtime) fn make_room_for_scratch(&self) {
        let held = (self.deferred_bytes.load(Relaxed) + self.cache.large_bytes()) as u64;
        if held > 0 && held > self.properties().memory_size / DEFERRED_SHARE {
            reclaim::finish_frees();
            self.cache.release_large(Duration::ZERO);
        }
    }

    /// If `attempt` runs out of memory, gets back all that can be had and tries once more.
    pub(in crate::runtime) fn retry_after_reclaiming<T>(
        &self,
        attempt: impl Fn() -> Result<T>,
    ) -> Result<T> {
        attempt().or_else(|error| self.reclaim(error).and_then(|()| attempt()))
    }

    #[cold]
    fn reclaim(&self, error: Error) -> Result<()> {
        if error.kind() != ErrorKind::OutOfResources {
            return Err(error);
        }
        reclaim::finish_frees();
        self.cache.clear(address_space::forget);
        poller::await_any_release();
        rpc::server::release_freed_memory();
        self.backend.release_caches();
        Ok(())
    }
}

/// Frees an allocation without waiting. Work that is already enqueued may go on using it.
pub fn free(base: Address) -> Result<()> {
    let freed = address_space::lock().mark_freed(base);
    let Some((size, Content::Allocation(block, since, claim))) = freed else {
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
    publish(Event::Free, &block.device, base, size);
    if since.has_had_work() {
        let freed = Freed::new(block, since);
        match claim.upgrade() {
            Some(claim) => drop(claim.0.set(freed)),
            None => freed.release_after_work(),
        }
    }
    Ok(())
}

/// The allocation that `address` points into.
pub fn find_allocation(address: Address) -> Result<Allocation> {
    let space = address_space::lock();
    let region = space.find(address).filter(|region| {
        region.is_allocation() && address.get().wrapping_sub(region.base.get()) < region.size
    });
    let region = region.ok_or_else(|| error!(NotFound, "{address:?} is in no live allocation"))?;
    Ok(region.as_allocation())
}

/// Frees what the program did not. No work is pending.
pub fn free_all() {
    // A subscriber may still read their red zones.
    let allocations = address_space::lock().allocations();
    for Allocation {
        device, base, size, ..
    } in allocations
    {
        publish(Event::Free, &device, base, size);
    }
    let _dropped_after_unlocking = address_space::lock().take_all();
}
