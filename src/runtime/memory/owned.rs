//! Memory with an owner, who knows when its work has finished.

use std::sync::Arc;

use super::allocation::{self, publish};
use crate::Result;
use crate::backend::{Address, MemoryKind};
use crate::observe::Event;
use crate::runtime::device::Device;

/// Is freed when it is dropped, which must come after the work that uses it.
///
/// Where the host can dereference a device's memory, copies need not look it up. So it is not
/// entered in the address space, and threads share no lock.
pub struct Memory<'a> {
    device: &'a Arc<Device>,
    address: Address,
    size: usize,
    /// The backend's block, if the address space does not have it.
    unlisted: Option<(Address, MemoryKind, usize)>,
}

impl<'a> Memory<'a> {
    /// `alignment` is a power of two.
    #[inline]
    pub fn new(
        device: &'a Arc<Device>,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> Result<Self> {
        let (address, unlisted) = if device.capabilities.has_own_memory {
            (device.allocate(kind, size, alignment)?, None)
        } else {
            let (padded, natural) = device.padded(size, alignment);
            let block = device.backend.allocate(kind, padded, natural);
            let block = block.map_err(|cause| device.cannot_allocate(size, &cause))?;
            let address = Address::new(block.get().next_multiple_of(alignment));
            publish(Event::Allocate, device, address, size);
            (address, Some((block, kind, padded)))
        };
        Ok(Self {
            device,
            address,
            size,
            unlisted,
        })
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.address
    }
}

impl Drop for Memory<'_> {
    #[inline]
    fn drop(&mut self) {
        let Some((block, kind, size)) = self.unlisted else {
            // It fails only if the program has freed the memory itself.
            return drop(allocation::free(self.address));
        };
        publish(Event::Free, self.device, self.address, self.size);
        // SAFETY: the block came from this backend, and whoever gave work its address has waited.
        unsafe { self.device.backend.free(block, kind, size) };
    }
}
