//! What images have in common: ELF files, bundles, bitcode and kernels' signatures. Drivers and
//! `dlopen` trust what they are given, so every image is checked first, here and by its backend.

mod bitcode;
mod bitstream;
mod bundle;
mod compiled;
mod compiler;
mod elf;
mod format;
mod prepared;
mod signature;

pub use bitcode::Bitcode;
pub use bundle::Bundle;
pub use compiler::Compiler;
pub use elf::{Elf, Export, Linkage, MAX_NAME_SHARING, Machine};
pub use format::Format;
pub use prepared::Image;
pub use signature::{MAX_ARGUMENT_BYTES, Parameter, Signature};

/// The largest image that is accepted: 4 GiB.
pub const MAX_IMAGE_BYTES: usize = 1 << 32;

/// The little-endian number of `SIZE` bytes at `offset`, if it lies inside `bytes`.
pub(crate) fn number<const SIZE: usize>(bytes: &[u8], offset: usize) -> Option<usize> {
    let mut wide = [0; 8];
    wide[..SIZE].copy_from_slice(bytes.get(offset..)?.get(..SIZE)?);
    usize::try_from(u64::from_le_bytes(wide)).ok()
}
