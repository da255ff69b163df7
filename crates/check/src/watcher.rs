//! The functions that the simulator's `watcher.h` asks for.

use std::slice;

use crate::with_checker;

/// Makes a float of 13 million and a huge double, which change any sum that they enter.
pub const FRESH_BYTE: u8 = 0x4b;
pub const COMPUTED: u16 = 1 << 15;

#[repr(C)]
struct RawAccesses {
    pc: usize,
    count: u32,
    size: u32,
    addresses: *const usize,
    bytes: *const u8,
    twins: *mut u8,
    origins: *mut u16,
    has_twins: bool,
}

/// What the lanes of one instruction load or store.
pub struct Accesses<'a> {
    pub pc: usize,
    /// Of each.
    pub size: usize,
    pub addresses: &'a [usize],
    pub bytes: &'a [u8],
    raw: &'a mut RawAccesses,
}

impl<'a> Accesses<'a> {
    /// # Safety
    /// The arrays are as long as `watcher.h` says.
    unsafe fn new(raw: &'a mut RawAccesses) -> Self {
        let (count, size) = (raw.count as usize, raw.size as usize);
        // SAFETY: the caller's promise.
        let (addresses, bytes) = unsafe {
            (
                slice::from_raw_parts(raw.addresses, count),
                slice::from_raw_parts(raw.bytes, count * size),
            )
        };
        Self {
            pc: raw.pc,
            size,
            addresses,
            bytes,
            raw,
        }
    }

    pub fn has_twins(&self) -> bool {
        self.raw.has_twins
    }

    /// Of one of `bytes`: its origin and its twin.
    pub fn twin(&self, index: usize) -> (u16, u8) {
        let byte = self.bytes[index];
        if self.raw.has_twins {
            // SAFETY: both arrays are as long as `bytes`, and filled in while there are twins.
            unsafe { (*self.raw.origins.add(index), *self.raw.twins.add(index)) }
        } else {
            (0, byte)
        }
    }

    pub fn set_twin(&mut self, index: usize, origin: u16, twin: u8) {
        if twin == self.bytes[index] || origin == 0 {
            return;
        }
        // SAFETY: both arrays are as long as `bytes`.
        unsafe {
            if !std::mem::replace(&mut self.raw.has_twins, true) {
                self.raw
                    .twins
                    .copy_from(self.bytes.as_ptr(), self.bytes.len());
                self.raw.origins.write_bytes(0, self.bytes.len());
            }
            (*self.raw.origins.add(index), *self.raw.twins.add(index)) = (origin, twin);
        }
    }
}

#[repr(C)]
struct Watcher {
    fresh_byte: u8,
    code_loaded: unsafe extern "C" fn(*const u8, usize, usize, usize),
    starts: extern "C" fn(usize) -> bool,
    loaded: unsafe extern "C" fn(&mut RawAccesses),
    stored: unsafe extern "C" fn(&mut RawAccesses),
    diverged: extern "C" fn(usize, u16, bool),
    faulted: extern "C" fn(usize, usize, bool),
}

unsafe extern "C" fn code_loaded(file: *const u8, size: usize, begin: usize, end: usize) {
    // SAFETY: the simulator passes that many bytes.
    let image = unsafe { slice::from_raw_parts(file, size) };
    with_checker(|checker| {
        checker.blocks.forget_freed(&(begin..end));
        checker.kernels.add_code(image, begin..end);
    });
}

extern "C" fn starts(kernel_object: usize) -> bool {
    with_checker(|checker| checker.kernels.start(kernel_object)).unwrap_or(false)
}

unsafe extern "C" fn loaded(raw: &mut RawAccesses) {
    // SAFETY: the simulator's promise.
    with_checker(|checker| checker.load(&mut unsafe { Accesses::new(raw) }));
}

unsafe extern "C" fn stored(raw: &mut RawAccesses) {
    // SAFETY: the simulator's promise.
    with_checker(|checker| checker.store(&unsafe { Accesses::new(raw) }));
}

extern "C" fn diverged(_pc: usize, origin: u16, is_branch: bool) {
    let effect = if is_branch {
        "decides a branch"
    } else {
        "decides an address"
    };
    with_checker(|checker| checker.kernels.report_use(origin, effect));
}

extern "C" fn faulted(pc: usize, address: usize, is_store: bool) {
    with_checker(|checker| checker.fault(pc, address, is_store));
}

#[unsafe(no_mangle)]
extern "C" fn gfx_sim_watcher_1(begin: usize, end: usize) -> &'static Watcher {
    with_checker(|checker| checker.blocks.simulated = begin..end);
    &Watcher {
        fresh_byte: FRESH_BYTE,
        code_loaded,
        starts,
        loaded,
        stored,
        diverged,
        faulted,
    }
}
