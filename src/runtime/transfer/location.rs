//! Works out where a range of memory lies, and who can reach it.

use std::sync::Arc;

use super::plan::Side;
use crate::Result;
use crate::backend::{Address, Backend, Endpoint, MemoryKind, Place};
use crate::error::{ensure, error};
use crate::process::faults;
use crate::runtime::device::Device;
use crate::runtime::memory::address_space::{self, Summary};
use crate::runtime::queue::Resource;

/// A checked range of at least one byte.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub address: Address,
    /// The device whose memory it is, or `None` if the host can dereference it.
    pub remote: Option<&'a Arc<Device>>,
    /// All the devices of that platform are let in, as far as the hardware allows.
    pub allocated_by: Option<&'static Backend>,
    /// What users would call it: the host device has device memory too.
    pub is_device_memory: bool,
    /// Managed memory that would move to the host if the host touched it.
    pub can_move: bool,
}

/// A location for work that waits in a backlog. It keeps the memory there.
pub struct SavedLocation {
    location: Location<'static>,
    remote: Option<Arc<Device>>,
    _claim: Option<Resource>,
}

impl SavedLocation {
    pub fn get(&self) -> Location<'_> {
        let remote = self.remote.as_ref();
        Location {
            remote,
            ..self.location
        }
    }
}

#[cold]
fn owner(address: Address) -> Result<Arc<Device>> {
    let owner = address_space::lock()
        .find(address)
        .map(|it| Arc::clone(&it.device));
    owner.ok_or_else(|| error!(InvalidArgument, "{address:?} was freed during the call"))
}

impl<'a> Location<'a> {
    /// `named` is the device that the caller says the memory is on. For memory that the runtime
    /// knows, the truth counts instead, so a mix-up does no harm. The true one is then kept in
    /// `other`.
    #[inline(always)]
    pub fn find(
        address: Address,
        size: usize,
        named: &'a Arc<Device>,
        other: &'a mut Option<Arc<Device>>,
    ) -> Result<Self> {
        if let Some(region) = address_space::check_range(address, size)? {
            return Self::known(address, &region, Some(named), other);
        }
        let remote = named.capabilities.has_own_memory.then_some(named);
        remote.map_or(Ok(()), |device| check_reach(device, address))?;
        Ok(Self {
            is_device_memory: named.owns_what_is_named,
            ..Self::foreign(address, remote)
        })
    }

    #[inline(always)]
    pub fn known(
        address: Address,
        region: &Summary,
        likely: Option<&'a Arc<Device>>,
        other: &'a mut Option<Arc<Device>>,
    ) -> Result<Self> {
        let remote = match likely {
            _ if !region.is_remote => {
                // Drivers leave their pinned memory out of a fork.
                if faults::any_reported() {
                    owner(address)?.check_not_inherited()?;
                }
                None
            }
            Some(device) if Arc::as_ptr(device) == region.device => Some(device),
            _ => Some(&*other.insert(owner(address)?)),
        };
        Ok(Self {
            address,
            remote,
            allocated_by: region.is_allocation.then_some(region.platform),
            is_device_memory: region.kind == MemoryKind::Device,
            can_move: region.can_move,
        })
    }

    /// For memory that the runtime does not know.
    #[inline]
    pub fn foreign(address: Address, remote: Option<&'a Arc<Device>>) -> Self {
        Self {
            address,
            remote,
            allocated_by: None,
            is_device_memory: remote.is_some(),
            can_move: false,
        }
    }

    pub fn save(self) -> SavedLocation {
        SavedLocation {
            location: Location {
                address: self.address,
                remote: None,
                allocated_by: self.allocated_by,
                is_device_memory: self.is_device_memory,
                can_move: self.can_move,
            },
            remote: self.remote.cloned(),
            _claim: self
                .is_device_memory
                .then(|| address_space::claim(self.address))
                .flatten(),
        }
    }

    pub fn offset(self, bytes: usize) -> Self {
        let address = self.address.offset(bytes);
        Self { address, ..self }
    }

    /// The range as `device` sees it. `None` if that has no streams to copy with, or if the range
    /// is on a device that it cannot reach.
    #[inline(always)]
    pub fn seen_from(&self, device: &Arc<Device>, size: usize) -> Option<Endpoint> {
        let is_shared = self.allocated_by == Some(device.platform);
        let here = |place| Endpoint::new(self.address, place);
        match self.remote {
            Some(owner) if Arc::ptr_eq(owner, device) => Some(here(Place::Device)),
            _ if !device.capabilities.has_streams => None,
            Some(owner) => (is_shared && device.backend.reaches(owner.label.ordinal))
                .then_some(here(Place::Device)),
            None if is_shared && self.can_move => Some(here(Place::Device)),
            None if is_shared => Some(here(Place::Pinned)),
            None => Some(
                match device.registrations.pinned_address(self.address, size) {
                    Some(pinned) => Endpoint::new(pinned, Place::Pinned),
                    None => here(Place::Pageable),
                },
            ),
        }
    }

    /// What a copy's plan depends on. `seen` is from [`Location::seen_from`].
    #[inline]
    pub fn side(&self, device: &Device, seen: Option<Endpoint>) -> Side {
        Side {
            place: seen.map(|end| end.place),
            stays_on_host: self.remote.is_none() && !self.can_move,
            is_the_programs: self.remote.is_none() && self.allocated_by != Some(device.platform),
        }
    }
}

#[cold]
fn check_reach(device: &Device, address: Address) -> Result<()> {
    device.check()?;
    ensure!(
        device.can_access(address),
        InvalidArgument,
        "{address:?} is not memory of {}; it has been freed, or is host memory and needs the host \
         device",
        device.properties().name
    );
    Ok(())
}
