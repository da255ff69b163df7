//! Allocates from the driver's pools.

use std::ptr;
use std::sync::Arc;

use super::agents::{Pool, Topology};
use super::driver::{Driver, hsa, is_inherited};
use crate::Result;
use crate::backend::Address;
use crate::backend::staging::PinnedMemory;

impl Driver {
    /// Takes a block from `pool`, and lets the pool's users into it.
    pub fn allocate(&self, pool: &Pool, size: usize) -> Result<Address> {
        let mut block = ptr::null_mut();
        // SAFETY: `block` is writable.
        unsafe {
            hsa!(
                self,
                hsa_amd_memory_pool_allocate(pool.handle, size, 0, &mut block)
            )?
        };
        let (count, users) = (pool.users.len() as u32, pool.users.as_ptr());
        // SAFETY: the list has `count` agents, and the block was just allocated.
        let allowed = unsafe {
            hsa!(
                self,
                hsa_amd_agents_allow_access(count, users, ptr::null(), block)
            )
        };
        let block = Address::new(block.expose_provenance());
        // SAFETY: nobody has seen the block yet.
        allowed
            .map(|()| block)
            .inspect_err(|_| unsafe { self.free(block) })
    }

    /// # Safety
    /// The block came from [`Driver::allocate`], and nothing uses it any more.
    pub unsafe fn free(&self, block: Address) {
        if !is_inherited() {
            // SAFETY: the caller's promise.
            unsafe { (self.hsa_amd_memory_pool_free)(block.as_ptr()) };
        }
    }
}

/// The pool that kernel arguments must lie in, which serves for staging too.
pub struct ArgumentMemory(pub Arc<Driver>, pub Arc<Topology>);

impl PinnedMemory for ArgumentMemory {
    fn allocate(&self, size: usize) -> Result<Address> {
        self.0.allocate(&self.1.argument_memory, size)
    }

    unsafe fn free(&self, block: Address, _: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.free(block) };
    }
}
