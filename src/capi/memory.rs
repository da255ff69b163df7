//! Serves `api/memory.ron`.

use super::enumeration::Flags;
use super::handle::Handle;
use super::lifecycle;
use super::objects::{Device, Queue};
use super::property::Property;
use super::types::{AllocType, MemInfo, MemMigrationFlag, MemoryRegisterFlag};
use crate::Result;
use crate::runtime::{self, Address, MemoryKind};

pub use crate::runtime::free;

#[inline]
pub fn allocate(device: Handle<Device>, kind: AllocType, size: usize) -> Result<Address> {
    allocate_aligned(device, kind, size, 1)
}

#[inline]
pub fn allocate_aligned(
    device: Handle<Device>,
    kind: AllocType,
    size: usize,
    alignment: usize,
) -> Result<Address> {
    let kind = match kind {
        AllocType::Host => MemoryKind::Host,
        AllocType::Device => MemoryKind::Device,
        AllocType::Managed => MemoryKind::Managed,
    };
    device.get()?.inner.allocate(kind, size, alignment)
}

pub fn info(address: Address, property: Result<MemInfo>) -> Result<Property> {
    let allocation = runtime::find_allocation(address)?;
    Ok(match property? {
        MemInfo::Device => Property::handle(lifecycle::device_handle(&allocation.device, None)?),
        MemInfo::Base => Property::address(allocation.base),
        MemInfo::Size => Property::Size(allocation.size),
        MemInfo::Type => Property::enumerator(match allocation.kind {
            MemoryKind::Host => AllocType::Host,
            MemoryKind::Device => AllocType::Device,
            MemoryKind::Managed => AllocType::Managed,
        }),
    })
}

/// # Safety
/// As `OffloadAPI.h` describes.
#[inline]
pub unsafe fn copy(
    queue: Option<Handle<Queue>>,
    to: Address,
    to_device: Handle<Device>,
    from: Address,
    from_device: Handle<Device>,
    size: usize,
) -> Result<()> {
    let Some(queue) = queue else {
        // SAFETY: the caller's promise.
        return unsafe { copy_now(to, to_device, from, from_device, size) };
    };
    let (queue, mut pins) = (queue.get()?, (None, None));
    let to_device = queue.find_device(to_device, &mut pins.0)?;
    let from_device = queue.find_device(from_device, &mut pins.1)?;
    // SAFETY: the caller's promise.
    unsafe { runtime::copy(Some(&queue.inner), to, to_device, from, from_device, size) }
}

/// # Safety
/// As for [`copy`].
#[inline(never)]
unsafe fn copy_now(
    to: Address,
    to_device: Handle<Device>,
    from: Address,
    from_device: Handle<Device>,
    size: usize,
) -> Result<()> {
    let (to_device, from_device) = (to_device.get()?, from_device.get()?);
    // SAFETY: the caller's promise.
    unsafe { runtime::copy(None, to, &to_device.inner, from, &from_device.inner, size) }
}

/// # Safety
/// As `OffloadAPI.h` describes.
pub unsafe fn fill(
    queue: Option<Handle<Queue>>,
    to: Address,
    pattern: &[u8],
    size: usize,
) -> Result<()> {
    let queue = queue.map(Handle::get).transpose()?;
    // SAFETY: the caller's promise.
    unsafe { runtime::fill(queue.as_ref().map(|queue| &queue.inner), to, pattern, size) }
}

/// An ABI without flags always locks.
pub fn register(
    device: Handle<Device>,
    start: Address,
    size: usize,
    flags: Option<Flags<MemoryRegisterFlag>>,
) -> Result<Option<Address>> {
    let lock = flags.is_none_or(|flags| flags.contains(MemoryRegisterFlag::LockMemory));
    device.get()?.inner.register(start, size, lock)
}

pub fn unregister(
    device: Handle<Device>,
    address: Address,
    flags: Option<Flags<MemoryRegisterFlag>>,
) -> Result<()> {
    let must_exist = flags.is_none_or(|flags| flags.contains(MemoryRegisterFlag::UnlockMemory));
    device.get()?.inner.unregister(address, must_exist)
}

pub fn prefetch(
    queue: Handle<Queue>,
    mut ranges: impl Iterator<Item = (Address, usize)>,
    flags: Flags<MemMigrationFlag>,
) -> Result<()> {
    let queue = queue.get()?;
    let to_host = flags.contains(MemMigrationFlag::DeviceToHost);
    ranges.try_for_each(|(start, size)| queue.inner.prefetch(start, size, to_host))
}
