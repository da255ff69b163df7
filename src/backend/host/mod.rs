//! The CPU as a device. Its memory is ordinary memory and its images are shared objects.

mod float_mode;
mod grid;
pub mod helpers;
mod kernel;
mod memory_file;
mod module;
mod properties;

use std::ptr;
use std::sync::Arc;

pub use kernel::Entry;

use super::{Address, Device, Fit, Gpu, Kernel, MemoryKind, Module, NATURAL_ALIGNMENT, Properties};
use crate::Result;
use crate::error::ensure;
use crate::image::{Elf, Machine};

const MAX_GROUP_SIZE: u32 = 1024;

struct Host {
    properties: Properties,
}

pub fn start() -> Result<Vec<Arc<dyn Device>>> {
    let properties = properties::read();
    Ok(vec![Arc::new(Host { properties })])
}

impl Device for Host {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&self, _: MemoryKind, size: usize) -> Result<Address> {
        let mut block = ptr::null_mut();
        // Overcommit would grant more than there is, and the process would die on touching it.
        let granted = size as u64 <= self.properties.memory_size
            // SAFETY: `block` is writable, and the alignment is a power of two.
            && unsafe { libc::posix_memalign(&mut block, NATURAL_ALIGNMENT, size) } == 0;
        ensure!(granted, OutOfResources, "the system has too little memory");
        Ok(Address::owned(block.expose_provenance()))
    }

    unsafe fn free(&self, block: Address, _: MemoryKind, _: usize) {
        // SAFETY: the caller passes an unused block from `allocate`.
        unsafe { libc::free(block.as_ptr()) };
    }

    fn check_image(self: Arc<Self>, image: &[u8]) -> Result<Fit> {
        Elf::parse(image, Machine::HOST)?.exports()?;
        Ok(Fit::Exact)
    }

    fn link(self: Arc<Self>, image: &[u8]) -> Result<Box<dyn Module>> {
        Ok(Box::new(module::SharedObject::load(
            image,
            self.properties.compute_units,
        )?))
    }

    fn best_group_size(&self, kernel: &Kernel, _: usize) -> Result<usize> {
        // A group is one loop, so the longest has the least overhead.
        Ok(kernel.max_group_size as usize)
    }

    fn into_gpu(self: Arc<Self>) -> Option<Arc<dyn Gpu>> {
        None
    }
}
