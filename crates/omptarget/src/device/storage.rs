//! Device memory. A host device takes it straight from `malloc`, which needs no shared lock.

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use offload::runtime::{self, Address, MemoryKind};

use super::Device;
use crate::abi::POINTER_BYTES;
use crate::report::{Result, fail};

/// No type is aligned more strictly in practice.
const MAX_ALIGNMENT: usize = 4096;
const MALLOC_ALIGNMENT: usize = 16;

/// Whether AddressSanitizer, Valgrind or the like has replaced `malloc`. Only those grant not a byte
/// more than was asked for.
// SAFETY: the block is new, and is freed once.
static IS_HEAP_CHECKED: LazyLock<bool> = LazyLock::new(|| unsafe {
    let block = libc::malloc(1);
    let granted = libc::malloc_usable_size(block);
    libc::free(block);
    granted == 1
});

/// Any address that the program or this library vouches for.
#[inline]
pub fn address(address: usize) -> Address {
    // SAFETY: an OpenMP program promises that what it maps or copies is valid, and this library
    // keeps its own memory until the work on it has finished.
    unsafe { Address::new(ptr::with_exposed_provenance(address)) }
}

#[inline]
pub fn pointer(address: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}

/// Copies host memory, leaving out the pointers at the rising addresses `untouched`.
///
/// # Safety
/// Both ranges are valid, and do not overlap.
#[inline]
pub unsafe fn copy_around(to: usize, from: usize, size: usize, untouched: &[usize]) {
    let mut done = 0;
    let gaps = untouched
        .iter()
        .map(|&gap| (gap.saturating_sub(to), gap + POINTER_BYTES - to));
    for (gap_start, gap_end) in gaps.chain([(size, size)]) {
        if gap_start > done {
            // SAFETY: this piece lies inside both ranges.
            unsafe {
                pointer(to + done).copy_from_nonoverlapping(pointer(from + done), gap_start - done)
            };
        }
        done = gap_end;
    }
}

impl Device {
    #[inline]
    pub fn allocate(&self, kind: MemoryKind, size: usize, alignment: usize) -> Result<usize> {
        if !self.is_host() {
            return Ok(self.hardware.allocate(kind, size, alignment)?.get());
        }
        // SAFETY: any size may be asked for.
        let block = unsafe {
            if alignment <= MALLOC_ALIGNMENT {
                libc::malloc(size)
            } else {
                libc::memalign(alignment, size)
            }
        };
        match block.expose_provenance() {
            0 => Err(fail!("cannot allocate {size} bytes on the host")),
            block => Ok(block),
        }
    }

    /// # Safety
    /// On a host device, `block` came from [`Device::allocate`] and is no longer used.
    #[inline]
    pub unsafe fn free(&self, block: usize) -> Result {
        if !self.is_host() {
            return Ok(runtime::free(address(block))?);
        }
        // SAFETY: the caller's promise.
        unsafe { libc::free(pointer(block)) };
        Ok(())
    }
}

/// Memory that is freed when this is dropped.
pub struct Storage {
    device: &'static Device,
    block: usize,
    pub start: usize,
}

impl Storage {
    pub fn new(device: &'static Device, kind: MemoryKind, size: usize) -> Result<Self> {
        let block = device.allocate(kind, size, 1)?;
        Ok(Self {
            device,
            block,
            start: block,
        })
    }

    /// Where its allocation starts.
    pub fn block(&self) -> usize {
        self.block
    }

    /// Room for a copy of `size` bytes at `begin`, placed so that the object at `base`, of which
    /// they may be only a part, is as well aligned as on the host.
    #[inline]
    pub fn like(device: &'static Device, base: usize, begin: usize, size: usize) -> Result<Self> {
        let object = if (1..=begin).contains(&base) {
            base
        } else {
            begin
        };
        let alignment = 1 << (object | MAX_ALIGNMENT).trailing_zeros();
        let padding = begin % alignment;
        // `malloc` with some slack is several times quicker than `memalign`, but would hide an
        // overrun from a tool that checks the heap.
        let (slack, asked) = if device.is_host() && !*IS_HEAP_CHECKED {
            (alignment - 1, 1)
        } else {
            (0, alignment)
        };
        let block = device.allocate(MemoryKind::Device, size + padding + slack, asked)?;
        Ok(Self {
            device,
            block,
            start: block.next_multiple_of(alignment) + padding,
        })
    }
}

impl Drop for Storage {
    #[inline]
    fn drop(&mut self) {
        // It fails only if the program has freed our memory itself.
        // SAFETY: the block is ours, and its users hold on to `self`.
        unsafe { self.device.free(self.block) }.ok();
    }
}
