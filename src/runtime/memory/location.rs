//! Works out where a range of memory lies, and who can reach it.

use std::borrow::Cow;
use std::sync::Arc;

use super::address_space::{self, Content, Recent, Summary};
use crate::Result;
use crate::backend::{Endpoint, Place};
use crate::error::{ensure, error};
use crate::runtime::process::fork;
use crate::runtime::program::Loaded;
use crate::runtime::{Address, BackendKind, Device, MemoryKind};

/// A checked range of at least one byte.
#[derive(Clone)]
pub struct Location<'a> {
    pub address: Address,
    /// The GPU whose memory it is, or `None` if the host can dereference it.
    pub gpu: Option<Cow<'a, Arc<Device>>>,
    /// The backend that allocated it. All its devices are let in, as far as the hardware allows.
    pub allocated_by: Option<BackendKind>,
    /// What users would call it: the host device has device memory too.
    pub is_device_memory: bool,
    /// Managed memory that would move to the host if the host touched it.
    pub can_move: bool,
    /// Keeps a variable's program loaded while work on it waits.
    _program: Option<Arc<Loaded>>,
}

/// Fails if the range starts in memory that the runtime knows, but does not stay there.
#[inline]
pub fn check_range(address: Address, size: usize) -> Result<Option<Summary>> {
    let Some(region) = address_space::summary(address) else {
        ensure!(
            address
                .get()
                .checked_add(size)
                .is_some_and(|end| end <= isize::MAX as usize),
            InvalidSize,
            "{size} bytes at {address:?} run past the end of the address space"
        );
        return Ok(None);
    };
    ensure!(
        !region.is_freed,
        InvalidArgument,
        "{address:?} is in an allocation that has been freed"
    );
    let offset = address.get().wrapping_sub(region.base.get());
    ensure!(
        offset <= region.size && size <= region.size - offset,
        InvalidSize,
        "{size} bytes at offset {} run past the end of the {}-byte {} at {:?}",
        offset as isize,
        region.size,
        if region.is_allocation {
            "allocation"
        } else {
            "variable or registered range"
        },
        region.base
    );
    Ok(Some(region))
}

/// Where a range lies for a GPU, in the usual cases: its own allocations, and the program's
/// unregistered host memory. [`Location`] deals with the rest, and with mistakes.
#[inline(always)]
pub fn usual_place(
    recent: Recent,
    address: Address,
    size: usize,
    named: &Device,
    gpu: &Arc<Device>,
) -> Option<Place> {
    let Some(region) = recent.summary(address) else {
        let is_pageable = named.gpu.is_none()
            && gpu.registrations.is_empty()
            && address.get().saturating_add(size) <= isize::MAX as usize;
        return is_pageable.then_some(Place::Pageable);
    };
    let offset = address.get().wrapping_sub(region.base.get());
    let is_inside = region.is_allocation
        && region.device == Arc::as_ptr(gpu)
        && offset <= region.size
        && size <= region.size - offset;
    match region.kind {
        MemoryKind::Device if is_inside => Some(Place::Device),
        MemoryKind::Host if is_inside => Some(Place::Pinned),
        _ => None,
    }
}

#[cold]
fn owner(address: Address) -> Result<Arc<Device>> {
    let owner = address_space::lock()
        .find(address)
        .map(|region| Arc::clone(&region.device));
    owner.ok_or_else(|| error!(InvalidArgument, "{address:?} was freed during the call"))
}

fn program_at(address: Address) -> Option<Arc<Loaded>> {
    match &address_space::lock().find(address)?.content {
        Content::Global(program) => program.upgrade(),
        _ => None,
    }
}

impl<'a> Location<'a> {
    /// `named` is the device that the caller says the memory is on. For memory that the runtime
    /// knows, the truth counts instead, so a mix-up does no harm.
    #[inline]
    pub fn find(address: Address, size: usize, named: &'a Arc<Device>) -> Result<Self> {
        match check_range(address, size)? {
            Some(region) => Self::known(address, &region, Some(named)),
            None => {
                if let Some(gpu) = &named.gpu {
                    gpu.check()?;
                    ensure!(
                        gpu.can_access(address),
                        InvalidArgument,
                        "{address:?} is not memory of {}; it has been freed, or is host memory \
                         and needs the host device",
                        named.properties().name
                    );
                }
                Ok(Self::foreign(
                    address,
                    named.gpu.as_ref().map(|_| Cow::Borrowed(named)),
                ))
            }
        }
    }

    #[inline]
    pub fn known(
        address: Address,
        region: &Summary,
        likely: Option<&'a Arc<Device>>,
    ) -> Result<Self> {
        let gpu = match (region.backend, region.kind) {
            (BackendKind::Host, _) => None,
            (_, MemoryKind::Device) => Some(match likely {
                Some(device) if Arc::as_ptr(device) == region.device => Cow::Borrowed(device),
                _ => Cow::Owned(owner(address)?),
            }),
            _ => {
                // Drivers leave their pinned memory out of a fork.
                if fork::is_child() {
                    owner(address)?.check()?;
                }
                None
            }
        };
        Ok(Self {
            address,
            gpu,
            _program: None,
            is_device_memory: region.kind == MemoryKind::Device,
            can_move: region.kind == MemoryKind::Managed
                && region.backend.habits().moves_managed_memory,
            allocated_by: region.is_allocation.then_some(region.backend),
        })
    }

    #[inline]
    pub fn foreign(address: Address, gpu: Option<Cow<'a, Arc<Device>>>) -> Self {
        Self {
            address,
            _program: None,
            is_device_memory: gpu.is_some(),
            gpu,
            allocated_by: None,
            can_move: false,
        }
    }

    pub fn into_owned(self) -> Location<'static> {
        let may_be_variable = self.is_device_memory && self.allocated_by.is_none();
        Location {
            _program: may_be_variable.then(|| program_at(self.address)).flatten(),
            address: self.address,
            gpu: self.gpu.map(|gpu| Cow::Owned(gpu.into_owned())),
            allocated_by: self.allocated_by,
            can_move: self.can_move,
            is_device_memory: self.is_device_memory,
        }
    }

    /// Whether it is best copied and filled by the CPU.
    #[inline]
    pub fn stays_on_host(&self) -> bool {
        self.gpu.is_none() && !self.can_move
    }

    /// Host memory that `device` has to be handed in pieces, or that is not the runtime's at all.
    pub fn is_pageable(&self, device: &Device) -> bool {
        self.gpu.is_none() && self.allocated_by != Some(device.kind())
    }

    /// The range as `device` sees it. `None` if that is the host, or if the range is on a GPU
    /// that it cannot reach.
    #[inline]
    pub fn seen_from(&self, device: &Arc<Device>, size: usize) -> Option<Endpoint> {
        let gpu = device.gpu.as_ref()?;
        let is_shared = self.allocated_by == Some(device.kind());
        let here = |place| Endpoint::new(self.address, place);
        match &self.gpu {
            Some(owner) => {
                let reaches =
                    Arc::ptr_eq(owner, device) || (is_shared && gpu.reaches(owner.ordinal));
                reaches.then_some(here(Place::Device))
            }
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
}
