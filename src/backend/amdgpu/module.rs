//! A code object loaded onto one GPU.

use std::collections::HashSet;
use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use hsa_sys::*;

use super::dispatch;
use super::driver::{hsa, is_inherited, query};
use super::gpu::AmdGpu;
use super::stream::AmdStream;
use crate::Result;
use crate::backend::{
    Address, Arguments, Command, Entry, Gpu, Kernel, LaunchSize, Module, run_now,
};
use crate::error::error;
use crate::image::{CodeObject, Export};
use crate::sync::Mutex;

const CONSTRUCTORS: &str = "amdgcn.device.init";
const DESTRUCTORS: &str = "amdgcn.device.fini";

pub struct Executable {
    gpu: Arc<AmdGpu>,
    code: CodeObject,
    /// The driver keeps a pointer to these bytes, and reads them as aligned structs.
    image: Vec<u64>,
    reader: Option<hsa_code_object_reader_t>,
    handle: Option<hsa_executable_t>,
    is_constructed: bool,
    /// Its keys in the GPU's `kernel_names`.
    kernel_objects: Mutex<HashSet<u64>>,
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
            is_constructed: false,
            kernel_objects: Mutex::default(),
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

    fn run_if_present(&self, name: &str) -> Result<()> {
        if !self.code.kernels.contains_key(name) {
            return Ok(());
        }
        let (kernel, arguments) = (self.kernel(name)?, Arguments::packed(&[]));
        arguments.check(&kernel)?;
        let command = Command::Launch(&kernel, &LaunchSize::ONE, arguments);
        run_now(&mut AmdStream::new(Arc::clone(&self.gpu)), &command)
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
        if self
            .gpu
            .kernel_names
            .lock()
            .insert(object, name.to_owned())
            .is_none()
        {
            self.kernel_objects.lock().insert(object);
        }
        Ok(Kernel {
            name: name.to_owned(),
            signature: Some(info.signature.clone()),
            max_group_size: info.max_group_size.min(self.gpu.properties.max_group_size),
            group_memory: info.group_memory,
            needs_scratch: info.private_memory > 0 || info.dynamic_stack,
            registers: Some(info.registers),
            entry: Entry::Amdgpu(dispatch::Entry::new(object, info.clone())),
        })
    }

    fn global(&self, name: &str) -> Result<(Address, usize)> {
        match self.code.exports.get(name) {
            Some(&Export::Variable { size }) if !name.ends_with(".kd") => {
                let address =
                    self.symbol_address(name, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)?;
                Ok((Address::owned(address as usize), size))
            }
            _ => Err(error!(NotFound, "the program has no variable {name:?}")),
        }
    }

    fn wave_size(&self) -> Option<u32> {
        let kernels = self.code.kernels.values().flatten();
        kernels.map(|kernel| kernel.wave_size).max()
    }

    fn run_constructors(&mut self) -> Result<()> {
        self.run_if_present(CONSTRUCTORS)?;
        self.is_constructed = true;
        Ok(())
    }

    fn has_destructor_kernel(&self) -> bool {
        self.is_constructed && self.code.kernels.contains_key(DESTRUCTORS)
    }

    fn run_destructors(&mut self) {
        if std::mem::take(&mut self.is_constructed) {
            // Nobody is left to tell, and a fault shows in the device's next call.
            self.run_if_present(DESTRUCTORS).ok();
        }
    }

    fn has_kernel_at(&self, address: u64) -> bool {
        self.kernel_objects.lock().contains(&address)
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if is_inherited() {
            return;
        }
        for object in self.kernel_objects.lock().iter() {
            self.gpu.kernel_names.lock().remove(object);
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
