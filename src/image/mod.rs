//! Reads program images. Drivers and `dlopen` trust what they are given, so every image is
//! checked here first.

mod code_object;
mod elf;
mod nvidia;
mod signature;
mod target;

pub use code_object::{CodeObject, KernelInfo};
pub use elf::{Elf, Export, Machine};
pub use nvidia::{NvidiaImage, Processor};
pub use signature::{MAX_ARGUMENT_BYTES, Parameter, Signature};
pub use target::Target;

/// The largest image that is accepted: 4 GiB.
pub const MAX_IMAGE_BYTES: usize = 1 << 32;
