//! What a GPU says about itself. None of it needs a context.

use std::ffi::CStr;

use cuda_sys::*;

use super::context::Context;
use super::driver::{cuda, output};
use super::image::Processor;
use crate::Result;
use crate::backend::Properties;

const NVIDIA_VENDOR_ID: u32 = 0x10de;
/// `%globaltimer` counts nanoseconds.
const KERNEL_CLOCK_HZ: u64 = 1_000_000_000;

impl Context {
    pub fn attribute(&self, attribute: u32) -> Result<u32> {
        // SAFETY: the output is writable.
        output(|value| unsafe { cuda!(self, cuDeviceGetAttribute(value, attribute, self.device)) })
            .map(i32::cast_unsigned)
    }

    pub fn processor(&self) -> Result<Processor> {
        Ok(Processor {
            major: self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            minor: self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        })
    }

    pub fn properties(&self) -> Result<Properties> {
        let (device, mut name) = (self.device, [0u8; 256]);
        // SAFETY: each output is writable, and the name's room is stated.
        let (uuid, memory_size) = unsafe {
            let (text, room) = (name.as_mut_ptr().cast(), name.len() as i32 - 1);
            cuda!(self, cuDeviceGetName(text, room, device))?;
            (
                output(|uuid| cuda!(self, cuDeviceGetUuid_v2(uuid, device)))?,
                output(|size| cuda!(self, cuDeviceTotalMem_v2(size, device)))?,
            )
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        let uuid = u128::from_be_bytes(uuid.bytes.map(|byte| byte.to_ne_bytes()[0]));
        let number = |attribute| self.attribute(attribute);
        let wave_size = number(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
        Ok(Properties {
            name: self.processor()?.to_string(),
            product_name: name.to_string_lossy().into_owned(),
            uid: format!("CUDA-{uuid:032x}"),
            vendor: "NVIDIA".to_owned(),
            driver_version: self.driver.version.to_string(),
            vendor_id: NVIDIA_VENDOR_ID,
            max_group_size: number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_group_dimensions: [
                number(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                number(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                number(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            max_grid_size: u32::MAX,
            max_grid_dimensions: [
                number(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                number(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                number(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            compute_units: number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            wave_size,
            waves_per_unit: number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?
                / wave_size.max(1),
            kernel_clock_hz: KERNEL_CLOCK_HZ,
            clock_mhz: number(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
            memory_clock_mhz: number(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 1000,
            address_bits: 64,
            memory_size: memory_size as u64,
            group_memory_size: number(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .into(),
            cooperative_launch: number(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
        })
    }
}
