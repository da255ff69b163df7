//! Serves `api/device.ron`.

use super::handle::Handle;
use super::lifecycle;
use super::objects::{Device, Platform};
use super::property::Property;
use super::types::{DeviceFpCapabilityFlag, DeviceInfo, DeviceType};
use crate::Result;

/// What every device can do with 32-bit and 64-bit floats.
const IEEE_754: &[DeviceFpCapabilityFlag] = &[
    DeviceFpCapabilityFlag::CorrectlyRoundedDivideSqrt,
    DeviceFpCapabilityFlag::RoundToNearest,
    DeviceFpCapabilityFlag::RoundToZero,
    DeviceFpCapabilityFlag::RoundToInf,
    DeviceFpCapabilityFlag::InfNan,
    DeviceFpCapabilityFlag::Denorm,
    DeviceFpCapabilityFlag::Fma,
];

pub fn iterate(visit: impl Fn(Handle<Device>) -> bool) -> Result<()> {
    for platform in lifecycle::platforms()? {
        for device in devices_of(platform)? {
            // The visitor holds nothing of ours, so it is free to shut the library down.
            device.get().map_err(|_| lifecycle::uninitialized())?;
            if !visit(device) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Starts the platform's backend if need be.
fn devices_of(handle: Handle<Platform>) -> Result<Vec<Handle<Device>>> {
    let platform = &handle.get().map_err(|_| lifecycle::uninitialized())?.0;
    let devices = platform.devices();
    if let Some(problem) = platform.problem() {
        lifecycle::add_note(format!("no {} devices: {problem}", platform.name()));
    }
    devices
        .iter()
        .map(|device| lifecycle::device_handle(device, Some(handle)))
        .collect()
}

pub fn info(device: Handle<Device>, property: Result<DeviceInfo>) -> Result<Property> {
    use DeviceInfo::*;

    let device = device.get()?;
    let properties = device.inner.properties();
    Ok(match property? {
        Type => Property::enumerator(match device.inner.is_host() {
            true => DeviceType::Host,
            false => DeviceType::Gpu,
        }),
        Platform => Property::handle(device.platform),
        Name => Property::text(&device.inner.capabilities().listed_name),
        ProductName => Property::text(&properties.product_name),
        Uid => Property::text(&properties.uid),
        Vendor => Property::text(&properties.vendor),
        DriverVersion => Property::text(&properties.driver_version),
        MaxWorkGroupSize => Property::U32(properties.max_group_size),
        MaxWorkGroupSizePerDimension => Property::Dimensions(properties.max_group_dimensions),
        MaxWorkSize => Property::U32(properties.max_grid_size),
        MaxWorkSizePerDimension => Property::Dimensions(properties.max_grid_dimensions),
        VendorId => Property::U32(properties.vendor_id),
        NumComputeUnits => Property::U32(properties.compute_units),
        MaxClockFrequency => Property::U32(properties.clock_mhz),
        MemoryClockRate => Property::U32(properties.memory_clock_mhz),
        AddressBits => Property::U32(properties.address_bits),
        MaxMemAllocSize | GlobalMemSize => Property::U64(properties.memory_size),
        WorkGroupLocalMemSize => Property::U64(properties.group_memory_size),
        SingleFpConfig | DoubleFpConfig => Property::flags(IEEE_754),
        NativeVectorWidthChar
        | NativeVectorWidthShort
        | NativeVectorWidthInt
        | NativeVectorWidthLong
        | NativeVectorWidthFloat
        | NativeVectorWidthDouble => Property::U32(1),
        HalfFpConfig | NativeVectorWidthHalf => Property::U32(0),
        SingleFpSupport | DoubleFpSupport => Property::Bool(true),
        HalfFpSupport => Property::Bool(false),
        CooperativeLaunchSupport => Property::Bool(properties.cooperative_launch),
    })
}
