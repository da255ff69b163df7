//! Memory that kernels share with the server.

use std::sync::Arc;

use crate::Result;
use crate::backend::{Address, Device, MemoryKind, NATURAL_ALIGNMENT};

/// Is freed when it is dropped, so whoever has it keeps it while a kernel may use it.
pub struct Pinned {
    pub start: Address,
    size: usize,
    device: Arc<dyn Device>,
}

impl Pinned {
    /// Only the first `zeroed` bytes are touched.
    pub fn new(device: &Arc<dyn Device>, size: usize, zeroed: usize) -> Result<Self> {
        let start = device.allocate(MemoryKind::Host, size, NATURAL_ALIGNMENT)?;
        // SAFETY: the block is new, and has that many.
        unsafe { start.as_ptr().write_bytes(0, zeroed.min(size)) };
        let device = Arc::clone(device);
        Ok(Self {
            start,
            size,
            device,
        })
    }

    pub fn at<T>(&self, offset: usize) -> *mut T {
        assert!(offset + size_of::<T>() <= self.size && offset.is_multiple_of(align_of::<T>()));
        self.start.offset(offset).as_ptr().cast()
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the block is from `new`, and no kernel uses it any more.
        unsafe { self.device.free(self.start, MemoryKind::Host, self.size) };
    }
}
