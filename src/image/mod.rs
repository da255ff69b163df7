//! Reads program images. Drivers and `dlopen` trust what they are given, so every image is
//! checked here first.

mod code_object;
mod elf;
mod nvidia;
mod target;

pub use code_object::{CodeObject, KernelInfo};
pub use elf::{Elf, Export, Machine};
pub use nvidia::{NvidiaImage, Processor};
pub use target::Target;

/// The largest image that is accepted: 4 GiB.
pub const MAX_IMAGE_BYTES: usize = 1 << 32;

/// The most argument bytes that one kernel may take: 64 KiB.
pub const MAX_ARGUMENT_BYTES: usize = 1 << 16;

/// A variable of images that call the host.
pub(crate) const RPC_CLIENT: &str = "__llvm_rpc_client";

pub(crate) fn rpc_refusal() -> crate::Error {
    crate::error::error!(
        Unsupported,
        "the image calls the host through device RPC ({RPC_CLIENT}), which is not supported"
    )
}

/// Where one kernel parameter lies in the kernel's argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

/// A kernel's parameters.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    parameters: Vec<Parameter>,
    size: usize,
}

impl Signature {
    /// Refuses parameters that end past [`MAX_ARGUMENT_BYTES`].
    pub fn new(kernel: &str, parameters: Vec<Parameter>) -> crate::Result<Self> {
        let ends = parameters
            .iter()
            .map(|p| p.offset as usize + p.size as usize);
        let size = ends.max().unwrap_or(0);
        crate::error::ensure!(
            size <= MAX_ARGUMENT_BYTES,
            InvalidBinary,
            "kernel {kernel:?} takes {size} bytes of arguments; the limit is {MAX_ARGUMENT_BYTES}"
        );
        Ok(Self { parameters, size })
    }

    #[inline]
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Where the last parameter ends.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }
}
