//! A code object loaded onto one GPU.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use hsa_sys::*;

use super::dispatch::Dispatch;
use super::driver::{hsa, is_inherited, query};
use super::gpu::AmdGpu;
use super::image::CodeObject;
use crate::Result;
use crate::backend::{Address, Device, Kernel, LifetimeKernels, Module};
use crate::error::error;
use crate::image::Export;

const CONSTRUCTORS: &str = "amdgcn.device.init";
const DESTRUCTORS: &str = "amdgcn.device.fini";

pub struct Executable {
    gpu: Arc<AmdGpu>,
    code: CodeObject,
    /// The driver keeps a pointer to these bytes, and reads them as aligned structs.
    image: Vec<u64>,
    reader: Option<hsa_code_object_reader_t>,
    handle: Option<hsa_executable_t>,
}

impl Executable {
    pub fn link(gpu: Arc<AmdGpu>, code: CodeObject, bytes: &[u8]) -> Result<Self> {
        let mut image = vec![0u64; bytes.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut image)[..bytes.len()].copy_from_slice(bytes);
        let mut executable = Self {
            gpu,
            code,
            image,
            reader: None,
            handle: None,
        };
        executable.freeze(bytes.len())?;
        Ok(executable)
    }

    fn freeze(&mut self, size: usize) -> Result<()> {
        let (driver, agent, no_options) = (&self.gpu.driver, self.gpu.agent, ptr::null());
        let (image, rounding) = (
            self.image.as_ptr().cast(),
            HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
        );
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

    fn symbol_address(&self, name: &str, attribute: u32) -> Result<u64> {
        self.gpu.check()?;
        let (driver, agent) = (&self.gpu.driver, &self.gpu.agent);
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

impl Module for Executable {
    fn kernel(&self, name: &str) -> Result<Kernel> {
        let info = self.code.kernels.get(name);
        let info = info.ok_or_else(|| error!(NotFound, "the program has no kernel {name:?}"))?;
        let info = info.as_ref().map_err(Clone::clone)?;
        let descriptor = format!("{name}.kd");
        let object = self.symbol_address(&descriptor, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)?;
        Ok(Kernel {
            id: object,
            name: name.to_owned(),
            signature: Some(info.signature.clone()),
            max_group_size: info.max_group_size.min(self.gpu.properties.max_group_size),
            group_memory: info.group_memory,
            needs_scratch: info.private_memory > 0 || info.dynamic_stack,
            registers: Some(info.registers),
            native: Box::new(Dispatch::new(object, info.clone())),
        })
    }

    fn global(&self, name: &str) -> Result<(Address, usize)> {
        match self.code.exports.get(name) {
            Some(&Export::Variable { size }) if !name.ends_with(".kd") => {
                let address =
                    self.symbol_address(name, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)?;
                Ok((Address::new(address as usize), size))
            }
            _ => Err(error!(NotFound, "the program has no variable {name:?}")),
        }
    }

    fn wave_size(&self) -> Option<u32> {
        let kernels = self.code.kernels.values().flatten();
        kernels.map(|kernel| kernel.wave_size).max()
    }

    fn lifetime_kernels(&mut self) -> Result<LifetimeKernels> {
        let find = |name| {
            self.code
                .kernels
                .contains_key(name)
                .then(|| self.kernel(name))
        };
        Ok(LifetimeKernels {
            constructors: find(CONSTRUCTORS).transpose()?,
            destructors: find(DESTRUCTORS).transpose()?,
        })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if is_inherited() {
            return;
        }
        let driver = &self.gpu.driver;
        // SAFETY: the runtime drops a module only after the work that uses it.
        unsafe {
            self.handle
                .map(|handle| (driver.hsa_executable_destroy)(handle));
            self.reader
                .map(|reader| (driver.hsa_code_object_reader_destroy)(reader));
        }
    }
}
