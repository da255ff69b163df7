//! The two kinds of host kernel, and how each is called.

use std::ffi::c_void;
use std::sync::Arc;

use super::grid::{GridKernel, RunGroup, TryGroup};
use crate::Result;
use crate::backend::arguments::{AlignedBytes, Form};
use crate::backend::{Arguments, Kernel, LaunchSize};
use crate::error::error;
use crate::image::Parameter;

/// What `kernel.h` exports for a kernel, under this prefix and its name.
pub(super) const DESCRIPTOR_PREFIX: &str = "ol_kernel_";
pub(super) const DESCRIPTOR_VERSION: u32 = 1;

#[repr(C)]
pub(super) struct Descriptor {
    pub version: u32,
    pub parameter_count: u32,
    pub parameters: *const Parameter,
    pub run_group: RunGroup,
}

/// Told from a [`Descriptor`] by the size of its symbol, so that either library loads either image.
#[repr(C)]
pub(super) struct LongDescriptor {
    start: Descriptor,
    pub try_group: TryGroup,
}

#[derive(Clone)]
pub enum Entry {
    /// `void kernel(void **Args)`, called once whatever the launch size.
    Plain(unsafe extern "C" fn(*const *const c_void)),
    /// A kernel written with `kernel.h`, called for each group.
    Grid(Arc<GridKernel>),
}

impl Entry {
    /// The code of a plain kernel.
    pub fn plain_address(&self) -> Option<*const c_void> {
        match *self {
            Self::Plain(call) => Some(call as *const c_void),
            Self::Grid(_) => None,
        }
    }

    /// Runs the kernel to its end.
    ///
    /// # Safety
    /// This is the entry of `kernel`, whose module is loaded and against which `size` and
    /// `arguments` were checked.
    pub unsafe fn run(
        &self,
        kernel: &Kernel,
        size: &LaunchSize,
        arguments: Arguments<'_>,
    ) -> Result<()> {
        // SAFETY: each call passes what that kind of kernel is declared to take, and the caller
        // keeps its code loaded.
        unsafe {
            match (self, arguments.0) {
                (Self::Plain(call), Form::Separate(values, _)) => call(values.as_ptr()),
                (Self::Plain(call), Form::Packed(block)) => call(&block.as_ptr().cast()),
                (Self::Grid(grid), _) => {
                    let signature = kernel
                        .signature
                        .as_ref()
                        .expect("descriptors list parameters");
                    let mut block = AlignedBytes::zeroed(signature.size());
                    arguments.write(signature, block.as_mut_ptr());
                    grid.run(size, block.as_slice()).map_err(|why| {
                        error!(
                            OutOfResources,
                            "kernel {:?} cannot go on: {why}", kernel.name
                        )
                    })?;
                }
            }
        }
        Ok(())
    }
}
