//! Pinned host memory for kernel arguments and staging, cut from pooled chunks.

use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;

use super::agents::{Pool, Topology};
use super::driver::{Driver, hsa, is_inherited};
use crate::Result;
use crate::backend::Address;
use crate::sync::Mutex;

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
        let block = Address::owned(block.expose_provenance());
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

pub struct Chunk {
    driver: Arc<Driver>,
    pub address: Address,
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: a chunk's holder keeps it until the work that uses it has finished.
        unsafe { self.driver.free(self.address) };
    }
}

/// A device's unused chunks of one size.
pub struct ChunkPool {
    driver: Arc<Driver>,
    topology: Arc<Topology>,
    pub chunk_size: usize,
    /// The most chunks that the pool keeps, and that one stream may have in use.
    limit: usize,
    unused: Mutex<Vec<Chunk>>,
}

impl ChunkPool {
    pub fn new(driver: &Arc<Driver>, topology: &Arc<Topology>, size: usize, limit: usize) -> Self {
        Self {
            driver: Arc::clone(driver),
            topology: Arc::clone(topology),
            chunk_size: size,
            limit,
            unused: Mutex::default(),
        }
    }

    pub fn take(&self) -> Result<Chunk> {
        if let Some(chunk) = self.unused.lock().pop() {
            return Ok(chunk);
        }
        let address = self
            .driver
            .allocate(&self.topology.argument_memory, self.chunk_size)?;
        let driver = Arc::clone(&self.driver);
        Ok(Chunk { driver, address })
    }

    pub fn give_back(&self, chunk: Chunk) {
        let mut unused = self.unused.lock();
        if unused.len() < self.limit {
            unused.push(chunk);
        }
    }

    pub fn clear(&self) {
        self.unused.lock().clear();
    }
}

/// Hands out one stream's memory in order, and takes it back in the same order.
#[derive(Default)]
pub struct Arena {
    /// Chunks that are used up, each with a position after all that use it.
    full: VecDeque<(u64, Chunk)>,
    current: Option<Chunk>,
    next: usize,
    end: usize,
}

impl Arena {
    /// Memory for the command at `position`, or `None` if the stream has all it may have.
    /// `size` fits a chunk, and `alignment` is a power of two no larger than a page.
    #[inline]
    pub fn take(
        &mut self,
        pool: &ChunkPool,
        position: u64,
        size: usize,
        alignment: usize,
    ) -> Result<Option<Address>> {
        let mut start = (self.next + alignment - 1) & !(alignment - 1);
        if start + size > self.end {
            if !self.start_chunk(pool, position)? {
                return Ok(None);
            }
            start = self.next;
        }
        self.next = start + size;
        Ok(Some(Address::owned(start)))
    }

    #[cold]
    fn start_chunk(&mut self, pool: &ChunkPool, position: u64) -> Result<bool> {
        if self.full.len() + 1 >= pool.limit {
            return Ok(false);
        }
        let used_up = self.current.replace(pool.take()?);
        self.full.extend(used_up.map(|chunk| (position, chunk)));
        self.rewind(pool);
        Ok(true)
    }

    #[inline]
    fn rewind(&mut self, pool: &ChunkPool) {
        (self.next, self.end) = self.current.as_ref().map_or((0, 0), |chunk| {
            (chunk.address.get(), chunk.address.get() + pool.chunk_size)
        });
    }

    /// Everything before `position` has finished.
    #[inline]
    pub fn retire(&mut self, pool: &ChunkPool, position: u64) {
        while let Some((_, chunk)) = self.full.pop_front_if(|(after, _)| *after <= position) {
            pool.give_back(chunk);
        }
    }

    /// Everything has finished. The current chunk is kept.
    #[inline]
    pub fn reset(&mut self, pool: &ChunkPool) {
        self.retire(pool, u64::MAX);
        self.rewind(pool);
    }

    /// Everything has finished. No chunk is kept.
    #[inline]
    pub fn release(&mut self, pool: &ChunkPool) {
        if let Some(chunk) = self.current.take() {
            pool.give_back(chunk);
            self.reset(pool);
        }
    }
}
