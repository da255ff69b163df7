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

impl Parameter {
    /// The offset of the byte after it.
    pub fn end(&self) -> usize {
        self.offset as usize + self.size as usize
    }
}

/// A kernel's parameters.
#[derive(Clone, Debug)]
pub struct Signature {
    parameters: Vec<Parameter>,
    size: usize,
    capacity: usize,
    is_complete: bool,
}

impl Signature {
    /// Refuses parameters that end past [`MAX_ARGUMENT_BYTES`].
    pub fn new(kernel: &str, parameters: Vec<Parameter>) -> Result<Self> {
        let size = parameters.iter().map(Parameter::end).max().unwrap_or(0);
        ensure!(
            size <= MAX_ARGUMENT_BYTES,
            InvalidBinary,
            "kernel {kernel:?} takes {size} bytes of arguments; the limit is {MAX_ARGUMENT_BYTES}"
        );
        Ok(Self {
            parameters,
            size,
            capacity: size,
            is_complete: true,
        })
    }

    /// For a kernel that may read up to `capacity` bytes, whatever its metadata lists.
    pub(crate) fn extend(&mut self, capacity: usize, is_complete: bool) {
        self.capacity = capacity.clamp(self.size, MAX_ARGUMENT_BYTES);
        self.is_complete = is_complete;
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

    /// The most bytes of a caller's arguments that reach the kernel.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// False if the image shows that there are more parameters than it lists.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}
