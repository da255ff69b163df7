//! Allocates, and gives memory and modules back at a good moment.
//!
//! The driver may wait for all of a context's work before it frees or unloads anything. A free must
//! not wait, so while one of our streams is busy, what is released is set aside.

use std::mem;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use cuda_sys::*;

use super::context::Context;
use super::driver::{cuda, is_inherited, output};
use crate::Result;
use crate::backend::staging::PinnedMemory;
use crate::backend::{Address, MemoryKind};
use crate::process::lock::{Mutex, Rank};
use crate::process::thread::Uncancellable;

/// An allocation or a load waits for the GPU if more things than this have been set aside.
const MAX_DEFERRED: usize = 1024;
const MAX_BYTES_DEFERRED: usize = 1 << 30;

pub enum Unused {
    Block(Address, MemoryKind, usize),
    Library(
        CUlibrary,
        #[expect(dead_code, reason = "it is only kept")] Box<CompilerLog>,
    ),
}

const LOG_BYTES: usize = 4096;

/// Where the driver says why PTX does not compile. It may compile at any time in a library's life.
pub struct CompilerLog {
    pub options: [u32; 2],
    pub values: [usize; 2],
    pub text: [u8; LOG_BYTES],
}

impl CompilerLog {
    pub fn new() -> Box<Self> {
        let mut log = Box::new(Self {
            options: [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES],
            values: [0, LOG_BYTES - 1],
            text: [0; LOG_BYTES],
        });
        log.values[0] = log.text.as_mut_ptr().expose_provenance();
        log
    }
}

pub struct Releases {
    pub busy_streams: AtomicUsize,
    deferred: Mutex<Vec<Unused>>,
    /// Lets a wait skip the lock.
    has_any: AtomicBool,
    /// Held while the driver takes things back, so that a thread short of memory can wait for that.
    releasing: Mutex<()>,
}

impl Releases {
    pub fn new() -> Self {
        Self {
            busy_streams: AtomicUsize::new(0),
            deferred: Mutex::default(),
            has_any: AtomicBool::new(false),
            releasing: Mutex::ranked(Rank::DriverCalls, ()),
        }
    }
}

impl Address {
    #[inline]
    pub(super) fn on_device(self) -> CUdeviceptr {
        self.get() as CUdeviceptr
    }
}

impl Context {
    pub fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Address> {
        let _current = self.enter()?;
        if let Some(block) = self.reuse(kind, size) {
            return Ok(block);
        }
        // SAFETY: each output is writable.
        let address = self.with_relaxed_capture(|| unsafe {
            match kind {
                MemoryKind::Device => output(|out| cuda!(self, cuMemAlloc_v2(out, size))),
                MemoryKind::Managed => {
                    output(|out| cuda!(self, cuMemAllocManaged(out, size, CU_MEM_ATTACH_GLOBAL)))
                }
                MemoryKind::Host => {
                    let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
                    let mut block = ptr::null_mut();
                    cuda!(self, cuMemHostAlloc(&mut block, size, flags))?;
                    Ok(block.expose_provenance() as CUdeviceptr)
                }
            }
        })?;
        Ok(Address::new(address as usize))
    }

    /// A pipeline that never lets the GPU rest goes on with the blocks that it freed.
    fn reuse(&self, kind: MemoryKind, size: usize) -> Option<Address> {
        let mut deferred = self.releases.deferred.lock();
        let fits =
            |unused: &Unused| matches!(*unused, Unused::Block(_, k, s) if (k, s) == (kind, size));
        let index = deferred.iter().rposition(fits)?;
        match deferred.swap_remove(index) {
            Unused::Block(block, ..) => Some(block),
            Unused::Library(..) => None,
        }
    }

    /// # Safety
    /// It came from this context, and nothing uses it any more.
    pub unsafe fn release(&self, unused: Unused) {
        if !is_inherited() {
            self.releases.deferred.lock().push(unused);
            self.releases.has_any.store(true, Relaxed);
            self.release_if_idle();
        }
    }

    /// Returns whether anything is still set aside.
    #[inline]
    pub fn release_if_idle(&self) -> bool {
        let releases = &self.releases;
        if releases.has_any.load(Relaxed) && releases.busy_streams.load(Relaxed) == 0 {
            self.release_now();
        }
        releases.has_any.load(Relaxed) && self.check().is_ok()
    }

    /// Makes a call, and again if it ran out of memory while some was set aside.
    #[inline]
    pub fn making_room(&self, call: impl Fn() -> CUresult) -> CUresult {
        match call() {
            CUDA_ERROR_OUT_OF_MEMORY if self.release_now() => call(),
            status => status,
        }
    }

    /// Keeps what is set aside within its limits.
    pub fn release_if_crowded(&self) {
        let size = |unused: &Unused| match unused {
            Unused::Block(.., size) => *size,
            Unused::Library(..) => 0,
        };
        let deferred = self.releases.deferred.lock();
        let is_crowded = deferred.len() > MAX_DEFERRED
            || deferred.iter().map(size).sum::<usize>() > MAX_BYTES_DEFERRED;
        drop(deferred);
        if is_crowded {
            self.release_now();
        }
    }

    /// May wait for the GPU. False if neither this thread nor another had anything to release.
    #[cold]
    pub fn release_now(&self) -> bool {
        let Some(_current) = self.enter_to_release() else {
            return false;
        };
        let uncontended = self.releases.releasing.try_lock();
        let has_waited = uncontended.is_none();
        let _uncancellable = Uncancellable::new();
        let _releasing = uncontended.unwrap_or_else(|| self.releases.releasing.lock());
        self.releases.has_any.store(false, Relaxed);
        let deferred = mem::take(&mut *self.releases.deferred.lock());
        for unused in &deferred {
            // SAFETY: the promise of `release`. A failure leaves nothing that could be done.
            self.with_relaxed_capture(|| unsafe {
                match *unused {
                    Unused::Block(block, MemoryKind::Host, _) => {
                        (self.cuMemFreeHost)(block.as_ptr())
                    }
                    Unused::Block(block, ..) => (self.cuMemFree_v2)(block.on_device()),
                    Unused::Library(library, _) => (self.cuLibraryUnload)(library),
                }
            });
        }
        has_waited || !deferred.is_empty()
    }

    /// What the driver knows of an address, if anything.
    pub fn pointer_info(&self, address: Address) -> Option<PointerInfo> {
        let _current = self.enter().ok()?;
        let mut attributes = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        ];
        let mut values = [0u32; 3];
        let mut outputs = values.each_mut().map(|value| ptr::from_mut(value).cast());
        let (attributes, outputs) = (attributes.as_mut_ptr(), outputs.as_mut_ptr());
        // SAFETY: the address is only looked up, and each attribute takes at most 32 bits.
        unsafe {
            cuda!(
                self,
                cuPointerGetAttributes(3, attributes, outputs, address.on_device())
            )
        }
        .ok()?;
        let [kind, is_managed, ordinal] = values;
        (kind != 0).then(|| PointerInfo {
            gpu: (kind == CU_MEMORYTYPE_DEVICE && is_managed == 0).then_some(ordinal as i32),
            is_managed: is_managed != 0,
        })
    }
}

pub struct PointerInfo {
    /// `None` if the host can dereference it.
    pub gpu: Option<i32>,
    pub is_managed: bool,
}

impl PinnedMemory for Context {
    fn allocate(&self, size: usize) -> Result<Address> {
        self.allocate(MemoryKind::Host, size)
    }

    unsafe fn free(&self, block: Address, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.release(Unused::Block(block, MemoryKind::Host, size)) };
    }
}
