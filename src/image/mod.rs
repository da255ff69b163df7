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

/// A variable of images that call the host.
pub(crate) const RPC_CLIENT: &str = "__llvm_rpc_client";

pub(crate) fn rpc_refusal() -> crate::Error {
    crate::error::error!(
        Unsupported,
        "the image calls the host through device RPC ({RPC_CLIENT}), which is not supported"
    )
}
