//! Device memory that this library owns.

use std::sync::Arc;

use offload::observe::red_zone;
use offload::runtime::{self, Memory, MemoryKind};

use crate::report::Result;

/// No type is aligned more strictly in practice.
const MAX_ALIGNMENT: usize = 4096;

/// Is freed when it is dropped.
pub struct Storage {
    memory: Memory<'static>,
    pub start: usize,
}

impl Storage {
    pub fn new(
        device: &'static Arc<runtime::Device>,
        kind: MemoryKind,
        size: usize,
    ) -> Result<Self> {
        let memory = Memory::new(device, kind, size, 1)?;
        let start = memory.address().get();
        Ok(Self { memory, start })
    }

    /// Room for a copy of `size` bytes at `begin`, placed so that the object at `base`, of which
    /// they may be only a part, is as well aligned as on the host.
    #[inline]
    pub fn like(
        device: &'static Arc<runtime::Device>,
        base: usize,
        begin: usize,
        size: usize,
    ) -> Result<Self> {
        let object = if (1..=begin).contains(&base) {
            base
        } else {
            begin
        };
        let alignment = 1 << (object | MAX_ALIGNMENT).trailing_zeros();
        let zone = red_zone();
        let padding = (begin & (alignment - 1)) + ((zone + alignment - 1) & !(alignment - 1));
        let memory = Memory::new(device, MemoryKind::Device, size + padding + zone, alignment)?;
        let start = memory.address().get() + padding;
        Ok(Self { memory, start })
    }

    /// Where its allocation starts.
    pub fn block(&self) -> usize {
        self.memory.address().get()
    }
}
