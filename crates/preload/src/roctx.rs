//! ROCTx, AMD's interface for marking ranges.

use std::ffi::{CStr, c_char, c_int};

use crate::next::Next;
use crate::ranges::{self, text};

const LIBRARIES: [&CStr; 2] = [c"librocprofiler-sdk-roctx.so.1", c"libroctx64.so.4"];
/// No NVTX domain has this handle.
const DOMAIN: usize = usize::MAX;

/// Calls the real library, if there is one.
macro_rules! pass_on {
    ($name:literal ($($argument:ident: $type:ty)?) -> $result:ty) => {{
        static NEXT: Next = Next::new($name);
        // SAFETY: the function of that name has this type, and gets what the program passed.
        unsafe {
            std::mem::transmute::<usize, Option<unsafe extern "C" fn($($type)?) -> $result>>(NEXT.find(&LIBRARIES))
                .map(|next| next($($argument)?))
        }
    }};
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxMarkA(name: *const c_char) {
    pass_on!(c"roctxMarkA"(name: *const c_char) -> ());
    // SAFETY: the program passes a C string.
    ranges::mark(unsafe { text(name) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangePushA(name: *const c_char) -> c_int {
    let real = pass_on!(c"roctxRangePushA"(name: *const c_char) -> c_int);
    // SAFETY: likewise.
    real.unwrap_or(ranges::push(DOMAIN, unsafe { text(name) }))
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangePop() -> c_int {
    let own = ranges::pop(DOMAIN);
    pass_on!(c"roctxRangePop"() -> c_int).unwrap_or(own)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangeStartA(name: *const c_char) -> u64 {
    let real = pass_on!(c"roctxRangeStartA"(name: *const c_char) -> usize);
    // SAFETY: likewise.
    ranges::start(unsafe { text(name) }, real.unwrap_or(0))
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStop(id: u64) {
    if let Some(real) = ranges::stop(id) {
        pass_on!(c"roctxRangeStop"(real: usize) -> ());
    }
}
