//! How a kernel takes its arguments, in any kind of image.

use crate::Result;
use crate::error::ensure;

/// The most argument bytes that one kernel may take: 64 KiB.
pub const MAX_ARGUMENT_BYTES: usize = 1 << 16;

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
    pub fn new(kernel: &str, parameters: Vec<Parameter>) -> Result<Self> {
        let ends = parameters
            .iter()
            .map(|p| p.offset as usize + p.size as usize);
        let size = ends.max().unwrap_or(0);
        ensure!(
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
