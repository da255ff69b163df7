//! Serves `api/program.ron`.

use super::handle::Handle;
use super::objects::{Device, Program};
use super::symbol;
use crate::{Result, runtime};

/// # Safety
/// As `OffloadAPI.h` describes.
pub unsafe fn create(device: Handle<Device>, image: &[u8]) -> Result<Handle<Program>> {
    // SAFETY: the caller's promise.
    Handle::new(Program(unsafe {
        runtime::Program::load(&device.get()?.inner, image)
    }?))
}

pub fn is_valid(device: Handle<Device>, image: &[u8]) -> Result<bool> {
    Ok(device.get()?.inner.check_image(image).is_ok())
}

pub fn destroy(handle: Handle<Program>) -> Result<()> {
    let _outlives_its_symbols = handle.remove()?;
    symbol::remove_all_of(handle);
    Ok(())
}
