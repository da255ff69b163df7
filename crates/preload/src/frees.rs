//! Notices when the host frees a block that has been mapped, so that no advice takes the next block
//! at that address for the same data.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::next::Next;

const SLOT_BITS: u32 = 16;

/// Addresses that have not been freed since they were asked about. One that loses its slot to
/// another counts as freed.
static WATCHED: [AtomicUsize; 1 << SLOT_BITS] = [const { AtomicUsize::new(0) }; _];

fn slot(address: usize) -> &'static AtomicUsize {
    &WATCHED[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOT_BITS)]
}

pub extern "C" fn was_freed(address: usize) -> bool {
    slot(address).swap(address, Relaxed) != address
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    static NEXT: Next = Next::new(c"free");
    static IS_LOOKING: AtomicBool = AtomicBool::new(false);
    let slot = slot(block.addr());
    if !block.is_null() && slot.load(Relaxed) == block.addr() {
        slot.store(0, Relaxed);
    }
    // Looking may free a block too, which is then left alone.
    if NEXT.known() == 0 && !IS_LOOKING.swap(true, Relaxed) {
        NEXT.find(&[]);
    }
    // SAFETY: it is the C library's `free` or another allocator's, and the block is the caller's.
    unsafe {
        if let Some(next) =
            std::mem::transmute::<usize, Option<unsafe extern "C" fn(*mut c_void)>>(NEXT.known())
        {
            next(block);
        }
    }
}
