//! The two kinds of host kernel, and how each is called.

use std::ffi::c_void;

use super::call;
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

pub(super) enum Function {
    /// Called once whatever the launch size: as `void kernel(void **Args)`, or with words.
    Plain(unsafe extern "C" fn(*const *const c_void)),
    /// A kernel written with `kernel.h`, called for each group.
    Grid(GridKernel),
}

/// Runs a kernel to its end.
///
/// # Safety
/// It is of this backend, its module is loaded, and `size` and `arguments` were checked against it.
#[inline]
pub(super) unsafe fn run(
    kernel: &Kernel,
    size: &LaunchSize,
    arguments: Arguments<'_>,
) -> Result<()> {
    // SAFETY: the caller's promise. Each call passes what that kind of kernel is declared to take.
    unsafe {
        match (kernel.native::<Function>(), arguments.0) {
            (Function::Plain(plain), Form::Separate(values, _)) => plain(values.as_ptr()),
            (Function::Plain(plain), Form::Packed(block, false)) => plain(&block.as_ptr().cast()),
            (Function::Plain(plain), Form::Packed(block, true)) => {
                call::with_words(*plain as usize, bytemuck::cast_slice(block))
            }
            (Function::Grid(grid), _) => {
                let signature = kernel
                    .signature
                    .as_ref()
                    .expect("descriptors list parameters");
                let mut block = AlignedBytes::zeroed(signature.size());
                arguments.write(signature, block.as_mut_ptr());
                let name = &kernel.name;
                let failure = |why| error!(OutOfResources, "kernel {name:?} cannot go on: {why}");
                grid.run(size, block.as_slice()).map_err(failure)?;
            }
        }
    }
    Ok(())
}
