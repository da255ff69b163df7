//! Reads AMD code objects.

mod code_object;
mod hidden;
mod loadable;
mod metadata;
mod target;

pub use code_object::{CodeObject, KernelInfo};
pub use hidden::{HIDDEN_BLOCK_BYTES, Hidden};
pub use target::Target;

use crate::image::Machine;

pub const MACHINE: Machine = Machine(object::elf::EM_AMDGPU);
