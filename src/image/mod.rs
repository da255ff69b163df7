//! Reads program images. Drivers and `dlopen` trust what they are given, so every image is
//! checked here first.

mod bundle;
mod code_object;
mod elf;
mod format;
mod hidden;
mod metadata;
mod nvidia;
mod prepared;
mod signature;
mod target;

pub use bundle::Bundle;
pub use code_object::{CodeObject, KernelInfo, Registers};
pub use elf::{Elf, Export, Machine};
pub use format::{Format, machines};
pub use hidden::{HIDDEN_BLOCK_BYTES, Hidden};
pub use nvidia::{NvidiaImage, Processor};
pub use prepared::Image;
pub use signature::{MAX_ARGUMENT_BYTES, Parameter, Signature};
pub use target::Target;

/// The largest image that is accepted: 4 GiB.
pub const MAX_IMAGE_BYTES: usize = 1 << 32;

/// The little-endian number of `SIZE` bytes at `offset`, if it lies inside `bytes`.
fn number<const SIZE: usize>(bytes: &[u8], offset: usize) -> Option<usize> {
    let mut wide = [0; 8];
    wide[..SIZE].copy_from_slice(bytes.get(offset..)?.get(..SIZE)?);
    usize::try_from(u64::from_le_bytes(wide)).ok()
}
