//! The two kinds of host kernel, and how each is called.

use std::ffi::c_void;

use crate::backend::arguments::{AlignedBytes, Form};
use crate::backend::{Arguments, Kernel, LaunchSize};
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

#[repr(C)]
pub struct Group {
    groups: [u32; 3],
    group_size: [u32; 3],
    id: [u32; 3],
    dynamic_memory: *mut u8,
}

type RunGroup = unsafe extern "C" fn(arguments: *const u8, group: *const Group);

#[derive(Clone, Copy)]
pub enum Entry {
    /// `void kernel(void **Args)`, called once whatever the launch size.
    Plain(unsafe extern "C" fn(*const *const c_void)),
    /// A kernel written with `kernel.h`, called for each group.
    Grid(RunGroup),
}

impl Entry {
    /// The code of a plain kernel.
    pub fn plain_address(self) -> Option<*const c_void> {
        match self {
            Self::Plain(call) => Some(call as *const c_void),
            Self::Grid(_) => None,
        }
    }

    /// Runs the kernel on this thread.
    ///
    /// # Safety
    /// This is the entry of `kernel`, whose module is loaded and against which `arguments` were
    /// checked.
    pub unsafe fn run(self, kernel: &Kernel, size: &LaunchSize, arguments: Arguments<'_>) {
        // SAFETY: each call passes what that kind of kernel is declared to take, and the caller
        // keeps its code loaded.
        unsafe {
            match (self, arguments.0) {
                (Self::Plain(call), Form::Separate(values, _)) => call(values.as_ptr()),
                (Self::Plain(call), Form::Packed(block)) => call(&block.as_ptr().cast()),
                (Self::Grid(run_group), _) => {
                    let signature = kernel
                        .signature
                        .as_ref()
                        .expect("descriptors list parameters");
                    let mut block = AlignedBytes::zeroed(signature.size());
                    arguments.write(signature, block.as_mut_ptr());
                    for_each_group(size, |group| run_group(block.as_mut_ptr(), group));
                }
            }
        }
    }
}

fn for_each_group(size: &LaunchSize, mut run: impl FnMut(&Group)) {
    let mut dynamic_memory = AlignedBytes::zeroed(size.dynamic_memory);
    let [columns, rows, layers] = size.groups;
    for z in 0..layers {
        for y in 0..rows {
            for x in 0..columns {
                run(&Group {
                    groups: size.groups,
                    group_size: size.group_size,
                    id: [x, y, z],
                    dynamic_memory: dynamic_memory.as_mut_ptr(),
                });
            }
        }
    }
}
