//! Kernels.

mod launch;
mod limits;

use std::sync::Arc;

use super::Device;
use super::program::Loaded;
use crate::Result;
use crate::backend::{self, Entry};
use crate::image::{Parameter, Registers, Signature};
use crate::profile::KernelName;
use limits::Limits;

/// A kernel of a program.
pub struct Kernel {
    code: Arc<backend::Kernel>,
    limits: Limits,
    /// `None` unless the profiler is on.
    label: Option<&'static KernelName>,
    /// The address of its device, if that is a GPU, and the kernel is not timed, needs no scratch
    /// memory and cannot call the host. Otherwise 0.
    plain_on: usize,
    program: Arc<Loaded>,
}

impl Kernel {
    pub(super) fn new(program: Arc<Loaded>, code: backend::Kernel) -> Self {
        let device = &program.device;
        let limits = match code.signature {
            None => Limits::NONE,
            Some(_) => Limits::new(device, &code),
        };
        let is_plain = device.gpu.is_some()
            && device.label.is_none()
            && !code.needs_scratch
            && program.rpc().is_none();
        Self {
            label: device.label.map(|_| KernelName::of(&code.name)),
            plain_on: if is_plain {
                Arc::as_ptr(device).addr()
            } else {
                0
            },
            code: Arc::new(code),
            limits,
            program,
        }
    }

    /// The device that its program is loaded on.
    #[inline]
    pub fn device(&self) -> &Arc<Device> {
        &self.program.device
    }

    /// A plain host function declares none.
    pub(crate) fn parameters(&self) -> &[Parameter] {
        let signature = self.code.signature.as_ref();
        signature.map_or(&[], Signature::parameters)
    }

    /// The most threads in one of its groups.
    pub fn max_group_size(&self) -> u32 {
        self.code.max_group_size
    }

    /// Bytes of group memory that it declares itself.
    pub fn group_memory(&self) -> u32 {
        self.code.group_memory
    }

    /// `None` unless its image tells.
    pub fn registers(&self) -> Option<Registers> {
        self.code.registers
    }

    /// The most dynamic group memory that it can be given.
    pub fn max_dynamic_memory(&self) -> u64 {
        self.limits.dynamic_memory
    }

    /// A host function's code, for a caller that knows its real parameters.
    pub fn host_address(&self) -> Option<*const std::ffi::c_void> {
        match &self.code.entry {
            Entry::Host(entry) => entry.plain_address(),
            _ => None,
        }
    }

    /// The group size that keeps the most threads running at once.
    pub fn best_group_size(&self, dynamic_memory: usize) -> Result<usize> {
        self.device().check()?;
        self.check_memory(dynamic_memory)?;
        self.device()
            .backend
            .best_group_size(&self.code, dynamic_memory)
    }
}
