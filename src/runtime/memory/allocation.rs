//! Allocating and freeing.

use std::sync::Arc;

use super::address_space::{self, Region};
use super::cache::Block;
use crate::backend::NATURAL_ALIGNMENT;
use crate::error::{ensure, error};
use crate::runtime::queue::active::{self, Epoch};
use crate::runtime::{Address, Device, MemoryKind};
use crate::{Error, ErrorKind, Result};

const MAX_ALIGNMENT: usize = 1 << 30;
/// No address space is larger, and drivers overflow when they round such sizes up.
const MAX_SIZE: usize = 1 << 56;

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
            block: Some((block, Epoch::begin())),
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
            if let Some(gpu) = &self.gpu {
                gpu.release_caches();
            }
            attempt()
        })
    }
}

/// Frees an allocation without waiting. Work that is already enqueued may go on using it.
pub fn free(base: Address) -> Result<()> {
    let is_its_base = |region: &Region| region.base == base && region.block.is_some();
    let region = address_space::lock().remove_if(base, is_its_base);
    let Some((block, since)) = region.and_then(|region| region.block) else {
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
    active::work_since(since).keep_alive(block);
    Ok(())
}

/// The allocation that `address` points into.
pub fn find_allocation(address: Address) -> Result<Allocation> {
    let space = address_space::lock();
    let region = space.find(address).filter(|region| {
        region.block.is_some() && address.get().wrapping_sub(region.base.get()) < region.size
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
