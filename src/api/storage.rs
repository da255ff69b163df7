//! A buffer's bytes, and the pending work that uses them.
//!
//! Rust's borrows end when a call returns, but enqueued work goes on. So each buffer remembers the
//! events after which its last write and the reads since then are over, and the next use waits for
//! those that it conflicts with. Nothing rests on a destructor running.

use std::alloc::Layout;
use std::mem;

use super::{Device, MemoryKind};
use crate::Result;
use crate::process::lock::{Mutex, Rank};
use crate::runtime::{self, Address, Event, Queue};

pub(super) struct Storage {
    pub device: Device,
    pub kind: MemoryKind,
    /// Aligned, but dangling if there are no bytes.
    pub address: Address,
    /// Differs only for registered memory.
    pub address_for_kernels: Address,
    owner: Owner,
    /// If it has failed it stays for ever: the work that it was to wait for may still be running.
    last_write: Option<Event>,
    /// At most one for each queue.
    reads: Mutex<Vec<Event>>,
}

enum Owner {
    Nobody,
    Allocator,
    Program(runtime::Global),
    /// What frees the program's own memory.
    Registration(Box<dyn Send + Sync>),
}

impl Storage {
    /// The bytes are uninitialised.
    pub fn allocate(device: &Device, kind: MemoryKind, layout: Layout) -> Result<Self> {
        if layout.size() == 0 {
            let dangling = Address::new(layout.align());
            return Ok(Self::new(device, kind, dangling, Owner::Nobody));
        }
        let address = device.inner.allocate(kind, layout.size(), layout.align())?;
        Ok(Self::new(device, kind, address, Owner::Allocator))
    }

    /// Pins `size` bytes at `address`, which `owner` frees when it is dropped.
    pub fn register(
        device: &Device,
        address: Address,
        size: usize,
        owner: Box<dyn Send + Sync>,
    ) -> Result<Self> {
        if size == 0 {
            return Ok(Self::new(device, MemoryKind::Host, address, Owner::Nobody));
        }
        let pinned = device.inner.register(address, size, true)?;
        let mut storage = Self::new(
            device,
            MemoryKind::Host,
            address,
            Owner::Registration(owner),
        );
        storage.address_for_kernels = pinned.unwrap_or(address);
        Ok(storage)
    }

    pub fn of_variable(device: &Device, variable: runtime::Global) -> Self {
        let (address, owner) = (variable.address(), Owner::Program(variable));
        Self::new(device, MemoryKind::Device, address, owner)
    }

    fn new(device: &Device, kind: MemoryKind, address: Address, owner: Owner) -> Self {
        Self {
            device: device.clone(),
            kind,
            address,
            address_for_kernels: address,
            owner,
            last_write: None,
            reads: Mutex::ranked(Rank::BufferReads, Vec::new()),
        }
    }

    /// After this, no work writes the bytes until the borrow ends.
    pub fn finish_writes(&self) -> Result<()> {
        self.last_write.iter().try_for_each(Event::sync)?;
        self.device.inner.check()
    }

    /// After this, no work uses the bytes until the borrow ends.
    pub fn finish_uses(&mut self) -> Result<()> {
        self.finish_writes()?;
        let reads = self.reads.get_mut();
        for read in &*reads {
            // A read that has failed is over, but a wait that was refused proves nothing.
            if let Err(refusal) = read.sync()
                && is_pending(read)
            {
                return Err(refusal);
            }
        }
        reads.clear();
        Ok(())
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match mem::replace(&mut self.owner, Owner::Nobody) {
            Owner::Nobody => {}
            // It fails only for an address that is not an allocation.
            Owner::Allocator => drop(runtime::free(self.address)),
            Owner::Program(variable) => variable.drop_after_pending_work(),
            Owner::Registration(owner) => self.device.inner.unregister_owned(self.address, owner),
        }
    }
}

fn is_pending(event: &Event) -> bool {
    matches!(event.is_complete(), Ok(false))
}

/// How one piece of work uses a buffer.
pub(super) enum Access<'a> {
    Read(&'a Storage),
    Write(&'a mut Storage),
}

impl Access<'_> {
    pub fn storage(&self) -> &Storage {
        match self {
            Self::Read(storage) => storage,
            Self::Write(storage) => storage,
        }
    }

    fn follow_conflicts(&mut self, queue: &Queue) -> Result<()> {
        let is_elsewhere = |event: &&Event| !event.is_of(queue);
        // A write that is known to have failed refuses this call, and leaves the queue healthy.
        if let Some(write) = self.storage().last_write.as_ref().filter(is_elsewhere)
            && !write.is_complete()?
        {
            queue.wait_for(write)?;
        }
        let Self::Write(storage) = self else {
            return Ok(());
        };
        let reads = storage.reads.get_mut().iter().filter(is_elsewhere);
        reads
            .filter(|read| is_pending(read))
            .try_for_each(|read| queue.wait_for(read))
    }

    fn record(&mut self, queue: &Queue) {
        match self {
            Self::Write(storage) => {
                storage.last_write = Some(queue.event());
                storage.reads.get_mut().clear();
            }
            Self::Read(storage) => {
                // Events are made under the lock, so that none replaces a later one.
                let mut reads = storage.reads.lock();
                if let Some(earlier) = reads.iter_mut().find(|read| read.is_of(queue)) {
                    *earlier = queue.event();
                } else {
                    reads.retain(is_pending);
                    reads.push(queue.event());
                }
            }
        }
    }
}

/// Calls `enqueue`, whose work makes these accesses, once the queue is behind all that conflicts.
pub(super) fn in_order<T>(
    queue: &Queue,
    accesses: &mut [Option<Access<'_>>],
    enqueue: impl FnOnce() -> Result<T>,
) -> Result<T> {
    // A queue that has failed already must not pass its failure on to the buffers.
    queue.check()?;
    for access in accesses.iter_mut().flatten() {
        access.follow_conflicts(queue)?;
    }
    // A call that fails may have enqueued a part of its work.
    let result = enqueue();
    for access in accesses.iter_mut().flatten() {
        access.record(queue);
    }
    result
}
