//! The device memory behind `malloc` in kernels.

use std::collections::HashMap;
use std::sync::Arc;

use crate::backend::{Address, Device, MemoryKind};
use crate::process::Backoff;
use crate::process::lock::Mutex;

/// GPU libc takes memory in multiples of this, and tells its blocks apart by their alignment.
const SLAB_BYTES: usize = 2 << 20;

struct Block {
    /// What the driver gave, of which an aligned part is used.
    allocation: (Address, usize),
    start: usize,
    size: usize,
}

#[derive(Default)]
struct Blocks {
    live: HashMap<usize, Block>,
    /// By size. The driver gets them back once no kernel of the image runs, since it may wait for
    /// kernels or unmap memory under them.
    freed: HashMap<usize, Vec<Block>>,
    /// How many threads are giving such blocks to the driver.
    releasing: usize,
}

/// The memory of one image. What its kernels have not freed goes with it.
pub struct Heap {
    device: Arc<dyn Device>,
    /// Whether the driver waits for kernels before it frees, and so for the one that is asking.
    frees_wait: bool,
    blocks: Mutex<Blocks>,
}

impl Heap {
    pub fn new(device: &Arc<dyn Device>, frees_wait: bool) -> Self {
        Self {
            device: Arc::clone(device),
            frees_wait,
            blocks: Mutex::default(),
        }
    }

    /// `None` if the device has no room.
    pub fn allocate(&self, size: usize) -> Option<usize> {
        if size as u64 > self.device.properties().memory_size {
            return None;
        }
        let reused = self.blocks.lock().freed.get_mut(&size).and_then(Vec::pop);
        let block = reused.or_else(|| self.new_block(size)).or_else(|| {
            if !self.frees_wait {
                self.release_freed();
            }
            self.new_block(size)
        })?;
        let start = block.start;
        self.blocks.lock().live.insert(start, block);
        Some(start)
    }

    fn new_block(&self, size: usize) -> Option<Block> {
        let alignment = if size >= SLAB_BYTES { SLAB_BYTES } else { 1 };
        let with_slack = |slack: usize| {
            let total = size.max(1) + slack;
            let address = self.device.allocate_beside_kernels(total).ok()?;
            Some(Block {
                allocation: (address, total),
                start: address.get().next_multiple_of(alignment),
                size,
            })
        };
        // Drivers usually align such a block by themselves. Beside a huge one, slack costs less than
        // finding out.
        if size > 32 * SLAB_BYTES {
            return with_slack(alignment);
        }
        let block = with_slack(0)?;
        if block.start == block.allocation.0.get() {
            return Some(block);
        }
        // It is kept for later like a freed one, under a size that nobody asks for.
        self.blocks
            .lock()
            .freed
            .entry(usize::MAX)
            .or_default()
            .push(block);
        with_slack(alignment)
    }

    /// False if no live block starts there.
    pub fn free(&self, start: usize) -> bool {
        let mut blocks = self.blocks.lock();
        let Some(block) = blocks.live.remove(&start) else {
            return false;
        };
        blocks.freed.entry(block.size).or_default().push(block);
        true
    }

    pub fn has_freed(&self) -> bool {
        !self.blocks.lock().freed.is_empty()
    }

    /// No block is freed between the question and the release.
    pub fn release_freed_if(&self, is_wanted: impl FnOnce() -> bool) {
        let mut blocks = self.blocks.lock();
        if !is_wanted() {
            return;
        }
        let freed = std::mem::take(&mut blocks.freed);
        blocks.releasing += 1;
        drop(blocks);
        (freed.into_values().flatten()).for_each(|block| self.release(block));
        self.blocks.lock().releasing -= 1;
    }

    /// On return the driver has every freed block, also those that another thread had taken.
    pub fn release_freed(&self) {
        self.release_freed_if(|| true);
        let mut backoff = Backoff::new();
        while self.blocks.lock().releasing > 0 {
            backoff.pause();
        }
    }

    fn release(&self, block: Block) {
        let (address, size) = block.allocation;
        // SAFETY: it is from `new_block`, and no kernel has it any more.
        unsafe { self.device.free(address, MemoryKind::Device, size) };
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.release_freed_if(|| true);
        let live = std::mem::take(&mut self.blocks.get_mut().live);
        live.into_values().for_each(|block| self.release(block));
    }
}
