//! Finds where the program called this library. Walking the stack costs nothing without a tool.

use std::ffi::{c_int, c_void};

type Visit = unsafe extern "C" fn(frame: *mut c_void, found: *mut usize) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visit, found: *mut usize) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    // The linker puts these at the start of this library, and at the end of its code.
    static __ehdr_start: u8;
    static _etext: u8;
}

/// The return address of the innermost call from outside, or 0.
pub fn return_address() -> usize {
    unsafe extern "C" fn visit(frame: *mut c_void, found: *mut usize) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 5;
        let own = (&raw const __ehdr_start).addr()..=(&raw const _etext).addr();
        // SAFETY: the unwinder passes its frame, and the word below.
        unsafe {
            let address = _Unwind_GetIP(frame);
            if own.contains(&address) {
                return GO_ON;
            }
            *found = address;
        }
        STOP
    }
    let mut found = 0;
    // SAFETY: `visit` takes such a word.
    unsafe { _Unwind_Backtrace(visit, &mut found) };
    found
}
