//! Kernels.

mod launch;
mod limits;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::device::Device;
use super::program::{Loaded, Program};
use crate::backend::LaunchSize;
use crate::image::{Parameter, Signature};
use crate::observe::openmp::Registers;
use crate::observe::{KernelLabel, LazyKernelLabel};
use crate::{Result, backend, rpc};
use limits::Limits;

/// A kernel of a program.
pub struct Kernel {
    code: Arc<backend::Kernel>,
    limits: Limits,
    label: LazyKernelLabel,
    /// The dynamic memory and the threads of the groups that subscribers were last told of.
    observed_shape: AtomicU64,
    /// Whether it needs scratch memory, or can call the host.
    needs_preparing: bool,
    // These two are the program's, and are here to save a launch some loads.
    device: Arc<Device>,
    rpc: Option<Arc<rpc::Service>>,
    program: Arc<Loaded>,
}

impl Program {
    /// Finds a kernel by its name in the image.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (linked, device) = (self.0.linked(), &self.0.device);
        let code = linked.kernel(name)?;
        let rpc = linked.rpc.clone().filter(|rpc| rpc.serves(&code));
        Ok(Kernel {
            limits: Limits::new(device, &code),
            needs_preparing: code.needs_scratch || rpc.is_some(),
            code: Arc::new(code),
            label: LazyKernelLabel::default(),
            observed_shape: AtomicU64::new(0),
            device: Arc::clone(device),
            rpc,
            program: Arc::clone(&self.0),
        })
    }
}

impl Kernel {
    /// The device that its program is loaded on.
    #[inline]
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// How subscribers know it.
    pub fn label(&self) -> &'static KernelLabel {
        self.label.get(&self.code.name)
    }

    /// Whether it is a host function that is called once, whatever the launch size.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.code.signature.is_none()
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

    /// The group size that keeps the most threads running at once.
    pub fn best_group_size(&self, dynamic_memory: usize) -> Result<usize> {
        self.device().check()?;
        self.check_size(&LaunchSize {
            dynamic_memory,
            ..LaunchSize::ONE
        })?;
        self.device()
            .backend
            .best_group_size(&self.code, dynamic_memory)
    }
}
