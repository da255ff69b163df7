//! A code object in the driver's hands.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use hsa_sys::*;

use super::driver::{Driver, hsa, is_inherited, query};
use crate::Result;
use crate::error::error;

/// The driver keeps a pointer to an image's bytes, and reads them as aligned structs.
pub struct AlignedImage {
    words: Vec<u64>,
    size: usize,
}

impl AlignedImage {
    pub fn new(bytes: &[u8]) -> Self {
        let (mut words, size) = (vec![0u64; bytes.len().div_ceil(8)], bytes.len());
        bytemuck::cast_slice_mut(&mut words)[..size].copy_from_slice(bytes);
        Self { words, size }
    }
}

pub struct Executable {
    driver: Arc<Driver>,
    agent: hsa_agent_t,
    image: AlignedImage,
    reader: Option<hsa_code_object_reader_t>,
    handle: Option<hsa_executable_t>,
}

impl Executable {
    /// The image has been checked. This never returns if the GPU has a memory fault meanwhile.
    pub fn load(driver: Arc<Driver>, agent: hsa_agent_t, image: AlignedImage) -> Result<Self> {
        let mut executable = Self {
            driver,
            agent,
            image,
            reader: None,
            handle: None,
        };
        executable.freeze()?;
        Ok(executable)
    }

    fn freeze(&mut self) -> Result<()> {
        let (driver, agent, no_options) = (&self.driver, self.agent, ptr::null());
        let (image, size) = (self.image.words.as_ptr().cast(), self.image.size);
        let rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
        let (mut reader, mut handle, mut loaded) = Default::default();
        // SAFETY: the image's bounds were checked and it outlives the reader; the outputs are
        // writable; and each handle is used only once it exists.
        unsafe {
            hsa!(
                driver,
                hsa_code_object_reader_create_from_memory(image, size, &mut reader)
            )?;
            self.reader = Some(reader);
            hsa!(
                driver,
                hsa_executable_create_alt(HSA_PROFILE_FULL, rounding, no_options, &mut handle)
            )?;
            self.handle = Some(handle);
            hsa!(
                driver,
                hsa_executable_load_agent_code_object(
                    handle,
                    agent,
                    reader,
                    no_options,
                    &mut loaded
                )
            )?;
            hsa!(driver, hsa_executable_freeze(handle, no_options))
        }
    }

    pub fn kernel_object(&self, name: &str) -> Result<u64> {
        let descriptor = format!("{name}.kd");
        self.symbol_address(&descriptor, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
    }

    pub fn variable(&self, name: &str) -> Result<u64> {
        self.symbol_address(name, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)
    }

    fn symbol_address(&self, name: &str, attribute: u32) -> Result<u64> {
        let (driver, agent) = (&self.driver, &self.agent);
        let name = CString::new(name).map_err(|cause| error!(NotFound, "{cause}"))?;
        let (handle, mut symbol) = (self.handle.expect("it is linked"), Default::default());
        // SAFETY: the executable is alive, the name is a C string, and `query` passes room.
        unsafe {
            hsa!(
                driver,
                hsa_executable_get_symbol_by_name(handle, name.as_ptr(), agent, &mut symbol)
            )?;
            query(|value| {
                hsa!(
                    driver,
                    hsa_executable_symbol_get_info(symbol, attribute, value)
                )
            })
        }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if is_inherited() {
            return;
        }
        let driver = &self.driver;
        // SAFETY: the runtime drops a module only after the work that uses it.
        unsafe {
            self.handle
                .map(|handle| (driver.hsa_executable_destroy)(handle));
            self.reader
                .map(|reader| (driver.hsa_code_object_reader_destroy)(reader));
        }
    }
}
