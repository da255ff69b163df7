//! Pinned host memory for kernel arguments and staging, cut from pooled chunks.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Address, MAX_UPLOAD_BYTES};
use crate::Result;
use crate::process::lock::Mutex;

/// Larger requests are cut from large chunks, which an idle stream does not keep.
pub const MAX_SMALL_BYTES: usize = 16 << 10;
/// Memory is handed out in multiples of this, and so aligned to it.
pub const GRAIN: usize = 64;
const SMALL_CHUNK_BYTES: usize = 32 << 10;
const MAX_SMALL_CHUNKS: usize = 128;
const MAX_LARGE_CHUNKS: usize = 8;

/// Where a driver's chunks come from.
pub trait PinnedMemory: Send + Sync {
    fn allocate(&self, size: usize) -> Result<Address>;

    /// # Safety
    /// The block came from [`PinnedMemory::allocate`], and nothing uses it any more.
    unsafe fn free(&self, block: Address, size: usize);
}

/// One device's unused chunks.
pub struct StagingPools {
    pub small: ChunkPool,
    pub large: ChunkPool,
}

impl StagingPools {
    pub fn new(memory: Arc<dyn PinnedMemory>) -> Self {
        Self {
            small: ChunkPool::new(Arc::clone(&memory), SMALL_CHUNK_BYTES, MAX_SMALL_CHUNKS),
            large: ChunkPool::new(memory, MAX_UPLOAD_BYTES, MAX_LARGE_CHUNKS),
        }
    }

    pub fn clear(&self) {
        for pool in [&self.small, &self.large] {
            let _freed_after_unlocking = std::mem::take(&mut *pool.unused.lock());
        }
    }
}

/// One stream's memory.
#[derive(Default)]
pub struct Staging {
    small: Arena,
    large: Arena,
}

impl Staging {
    /// Memory for the command at `position`, or `None` if the stream has all it may have. `size`
    /// is whole grains, and at most [`MAX_UPLOAD_BYTES`].
    #[inline]
    pub fn take(
        &mut self,
        pools: &StagingPools,
        position: u64,
        size: usize,
    ) -> Result<Option<Address>> {
        if let Some(address) = self.small.take_from_current(size) {
            return Ok(Some(address));
        }
        std::hint::cold_path();
        match size <= MAX_SMALL_BYTES {
            true => self.small.take(&pools.small, position, size),
            false => self.large.take(&pools.large, position, size),
        }
    }

    /// Like [`Staging::take`], and copies `bytes` there.
    #[inline]
    pub fn stage(
        &mut self,
        pools: &StagingPools,
        position: u64,
        bytes: &[u8],
    ) -> Result<Option<Address>> {
        let staged = self.take(pools, position, bytes.len().div_ceil(GRAIN) * GRAIN)?;
        if let Some(staged) = staged {
            // SAFETY: the memory has this size, and no command uses it yet.
            unsafe {
                staged
                    .as_ptr()
                    .copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len())
            };
        }
        Ok(staged)
    }

    /// Everything before `position` has finished.
    #[inline]
    pub fn retire(&mut self, pools: &StagingPools, position: u64) {
        self.small.retire(&pools.small, position);
        self.large.retire(&pools.large, position);
    }

    /// Everything has finished. One small chunk is kept.
    #[inline]
    pub fn reset(&mut self, pools: &StagingPools) {
        if self.has_surplus() {
            self.give_back_surplus(pools);
        }
        self.rewind();
    }

    /// Whether it has more than one small chunk.
    #[inline]
    pub fn has_surplus(&self) -> bool {
        self.small.full.len() | self.large.end != 0
    }

    /// All of [`Staging::reset`], if there is no surplus.
    #[inline]
    pub fn rewind(&mut self) {
        self.small.next = self.small.start;
    }

    #[cold]
    fn give_back_surplus(&mut self, pools: &StagingPools) {
        self.small.retire(&pools.small, u64::MAX);
        self.large.release(&pools.large);
    }

    /// Everything has finished. No chunk is kept.
    pub fn release(&mut self, pools: &StagingPools) {
        self.small.release(&pools.small);
        self.large.release(&pools.large);
    }
}

pub struct Chunk {
    memory: Arc<dyn PinnedMemory>,
    size: usize,
    pub address: Address,
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: a chunk's holder keeps it until the work that uses it has finished.
        unsafe { self.memory.free(self.address, self.size) };
    }
}

/// A device's unused chunks of one size.
pub struct ChunkPool {
    memory: Arc<dyn PinnedMemory>,
    pub chunk_size: usize,
    /// The most chunks that the pool keeps, and that one stream may have in use.
    limit: usize,
    unused: Mutex<Vec<Chunk>>,
}

impl ChunkPool {
    fn new(memory: Arc<dyn PinnedMemory>, size: usize, limit: usize) -> Self {
        Self {
            memory,
            chunk_size: size,
            limit,
            unused: Mutex::default(),
        }
    }

    pub fn take(&self) -> Result<Chunk> {
        if let Some(chunk) = self.unused.lock().pop() {
            return Ok(chunk);
        }
        Ok(Chunk {
            address: self.memory.allocate(self.chunk_size)?,
            size: self.chunk_size,
            memory: Arc::clone(&self.memory),
        })
    }

    pub fn give_back(&self, chunk: Chunk) {
        let mut unused = self.unused.lock();
        if unused.len() < self.limit {
            unused.push(chunk);
        }
    }
}

/// Hands out one stream's memory in order, and takes it back in the same order.
#[derive(Default)]
struct Arena {
    /// Chunks that are used up, each with a position after all that use it.
    full: VecDeque<(u64, Chunk)>,
    current: Option<Chunk>,
    /// Addresses in the current chunk, or zeros.
    start: usize,
    next: usize,
    end: usize,
}

impl Arena {
    #[inline]
    fn take_from_current(&mut self, size: usize) -> Option<Address> {
        let start = self.next;
        (start + size <= self.end).then(|| {
            self.next = start + size;
            Address::new(start)
        })
    }

    #[inline(never)]
    fn take(&mut self, pool: &ChunkPool, position: u64, size: usize) -> Result<Option<Address>> {
        if self.next + size > self.end && !self.start_chunk(pool, position)? {
            return Ok(None);
        }
        Ok(self.take_from_current(size))
    }

    #[cold]
    fn start_chunk(&mut self, pool: &ChunkPool, position: u64) -> Result<bool> {
        if self.full.len() + 1 >= pool.limit {
            return Ok(false);
        }
        let used_up = self.current.replace(pool.take()?);
        self.full.extend(used_up.map(|chunk| (position, chunk)));
        self.rewind();
        Ok(true)
    }

    fn rewind(&mut self) {
        let bounds = |chunk: &Chunk| (chunk.address.get(), chunk.address.get() + chunk.size);
        (self.start, self.end) = self.current.as_ref().map_or((0, 0), bounds);
        self.next = self.start;
    }

    #[inline]
    fn retire(&mut self, pool: &ChunkPool, position: u64) {
        while let Some((_, chunk)) = self.full.pop_front_if(|(after, _)| *after <= position) {
            pool.give_back(chunk);
        }
    }

    fn release(&mut self, pool: &ChunkPool) {
        if let Some(chunk) = self.current.take() {
            pool.give_back(chunk);
            self.retire(pool, u64::MAX);
            self.rewind();
        }
    }
}
