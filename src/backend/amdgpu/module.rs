//! A code object loaded onto one GPU.

use std::sync::Arc;

use hsa_sys::HSA_STATUS_ERROR_INVALID_CODE_OBJECT;

use super::dispatch::{Dispatch, most_private_memory};
use super::executable::{AlignedImage, Executable};
use super::gpu::AmdGpu;
use super::health::runtime_is_sound;
use super::image::CodeObject;
use crate::backend::{Address, Device, HostBuffers, Kernel, LifetimeKernels, Module};
use crate::error::{ensure, error};
use crate::image::Export;
use crate::process::errand::Errand;
use crate::{Error, Reason, Result};

const CONSTRUCTORS: &str = "amdgcn.device.init";
const DESTRUCTORS: &str = "amdgcn.device.fini";

/// The newest version of code object that every runtime loads.
const COMMON_VERSION: u8 = 5;

pub struct AmdModule {
    executable: Executable,
    code: CodeObject,
    gpu: Arc<AmdGpu>,
}

impl AmdModule {
    pub fn link(gpu: Arc<AmdGpu>, code: CodeObject, bytes: &[u8]) -> Result<Self> {
        gpu.check()?;
        let (driver, agent, bytes) = (Arc::clone(&gpu.driver), gpu.agent, AlignedImage::new(bytes));
        let load = move || Executable::load(driver, agent, bytes);
        let Some(loaded) = Errand::start(c"offload-load", load).wait_while(runtime_is_sound) else {
            return Err(gpu.check().expect_err("a memory fault loses every GPU"));
        };
        Ok(Self {
            executable: loaded.map_err(|error| with_remedy(error, code.version))?,
            code,
            gpu,
        })
    }
}

fn with_remedy(error: Error, version: u8) -> Error {
    match error.reason() {
        Some(Reason::Driver {
            status: HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
            ..
        }) if version > COMMON_VERSION => error.reworded(format_args!(
            "{}; it is a version {version} code object, which ROCm 6.1 and older cannot load: \
             rebuild it with -mcode-object-version={COMMON_VERSION}, or use a newer ROCm",
            error.details().trim_end_matches('.')
        )),
        _ => error,
    }
}

impl Module for AmdModule {
    fn kernel(&self, name: &str) -> Result<Kernel> {
        let info = self.code.kernels.get(name);
        let info = info.ok_or_else(|| error!(NotFound, "the program has no kernel {name:?}"))?;
        let info = info.as_ref().map_err(Clone::clone)?;
        let (needed, limit) = (info.private_memory, most_private_memory(info.wave_size));
        ensure!(
            needed <= limit || self.code.target.has_large_scratch(),
            OutOfResources,
            "kernel {name:?} needs {needed} bytes of stack for each thread; the GPU has {limit}"
        );
        self.gpu.check()?;
        let object = self.executable.kernel_object(name)?;
        Ok(Kernel {
            id: object,
            name: name.to_owned(),
            signature: Some(info.signature.clone()),
            max_group_size: info.max_group_size.min(self.gpu.properties.max_group_size),
            group_memory: info.group_memory,
            needs_scratch: info.private_memory > 0 || info.dynamic_stack,
            host_buffers: info.host_buffers,
            registers: Some(info.registers),
            native: Box::new(Dispatch::new(object, info.clone())),
        })
    }

    fn global(&self, name: &str) -> Result<(Address, usize)> {
        match self.code.exports.get(name) {
            Some(&Export::Variable { size }) if !name.ends_with(".kd") => {
                self.gpu.check()?;
                let address = self.executable.variable(name)?;
                Ok((Address::new(address as usize), size))
            }
            _ => Err(error!(NotFound, "the program has no variable {name:?}")),
        }
    }

    fn wave_size(&self) -> Option<u32> {
        let kernels = self.code.kernels.values().flatten();
        kernels.map(|kernel| kernel.wave_size).max()
    }

    fn host_buffers(&self) -> HostBuffers<bool> {
        let all = || {
            self.code
                .kernels
                .values()
                .flatten()
                .map(|it| it.host_buffers)
        };
        HostBuffers {
            hostcall: all().any(|it| it.hostcall),
            printf: all().any(|it| it.printf),
        }
    }

    fn print_formats(&self) -> &[Vec<u8>] {
        &self.code.print_formats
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
