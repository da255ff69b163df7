//! Allocates from the driver's pools, and pins the program's memory.

use std::ptr;
use std::sync::Arc;

use hsa_sys::*;

use super::agents::Pool;
use super::driver::{Driver, hsa, is_inherited};
use crate::Result;
use crate::backend::Address;
use crate::backend::staging::PinnedMemory;
use crate::error::ensure;

fn unread_info() -> hsa_amd_pointer_info_t {
    hsa_amd_pointer_info_t {
        size: size_of::<hsa_amd_pointer_info_t>() as u32,
        ..Default::default()
    }
}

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

    /// `None` for memory that the runtime does not know, which with SVM includes locked memory.
    pub fn pointer_info(&self, address: Address) -> Option<hsa_amd_pointer_info_t> {
        let mut info = unread_info();
        let (address, no_count, no_agents) = (address.as_ptr(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: the address is only looked up, and `info` has the size it states.
        unsafe {
            hsa!(
                self,
                hsa_amd_pointer_info(address, &mut info, None, no_count, no_agents)
            )
        }
        .ok()?;
        (info.r#type != HSA_EXT_POINTER_TYPE_UNKNOWN).then_some(info)
    }

    /// Host memory from the runtime's pools, such as another library's, cannot be locked.
    fn allocation_at(&self, address: Address) -> Option<hsa_amd_pointer_info_t> {
        self.pointer_info(address)
            .filter(|info| info.r#type == HSA_EXT_POINTER_TYPE_HSA)
    }

    /// Returns the address at which the GPU reaches the range.
    pub fn pin(&self, gpu: hsa_agent_t, address: Address, size: usize) -> Result<Address> {
        if let Some(info) = self.allocation_at(address) {
            let is_on_host = self.agent_info::<u32>(info.agentOwner, HSA_AGENT_INFO_DEVICE)?
                == HSA_DEVICE_TYPE_CPU;
            ensure!(
                is_on_host && size <= info.agentBaseAddress + info.sizeInBytes - address.get(),
                InvalidArgument,
                "the {size} bytes at {address:?} are device memory, or run past the end of an allocation of the HSA runtime"
            );
            return self
                .let_in(gpu, Address::new(info.agentBaseAddress))
                .map(|()| address);
        }
        self.lock(gpu, address, size)
    }

    /// Like [`Driver::pin`], for memory that the runtime did not allocate.
    pub fn lock(&self, mut gpu: hsa_agent_t, address: Address, size: usize) -> Result<Address> {
        let mut pinned = ptr::null_mut();
        // SAFETY: the list has one agent, and the driver checks the range.
        unsafe {
            hsa!(
                self,
                hsa_amd_memory_lock(address.as_ptr(), size, &mut gpu, 1, &mut pinned)
            )?
        };
        Ok(Address::new(pinned.expose_provenance()))
    }

    /// Adds a GPU to those that may use a block. The runtime only takes the whole list.
    fn let_in(&self, gpu: hsa_agent_t, block: Address) -> Result<()> {
        let (mut info, mut count, mut listed) = (unread_info(), 0, ptr::null_mut());
        let block = block.as_ptr();
        // SAFETY: the outputs are writable. The runtime gets its list from `malloc`, and fills it.
        unsafe {
            hsa!(
                self,
                hsa_amd_pointer_info(
                    block,
                    &mut info,
                    Some(libc::malloc),
                    &mut count,
                    &mut listed
                )
            )?;
            let mut users: Vec<_> = (0..count as usize)
                .map(|index| *listed.add(index))
                .collect();
            libc::free(listed.cast());
            if users.contains(&gpu) {
                return Ok(());
            }
            users.push(gpu);
            hsa!(
                self,
                hsa_amd_agents_allow_access(count + 1, users.as_ptr(), ptr::null(), block)
            )
        }
    }

    pub fn unpin(&self, address: Address) {
        if !is_inherited() && self.allocation_at(address).is_none() {
            self.unlock(address);
        }
    }

    pub fn unlock(&self, address: Address) {
        // SAFETY: the driver only looks the address up.
        unsafe { (self.hsa_amd_memory_unlock)(address.as_ptr()) };
    }
}

/// The pool that kernel arguments must lie in, which serves for staging too.
pub struct ArgumentMemory(pub Arc<Driver>, pub Pool);

impl PinnedMemory for ArgumentMemory {
    fn allocate(&self, size: usize) -> Result<Address> {
        self.0.allocate(&self.1, size)
    }

    unsafe fn free(&self, block: Address, _: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.free(block) };
    }
}
