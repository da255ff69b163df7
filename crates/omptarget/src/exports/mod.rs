//! The exported functions. A panic in one aborts, which is how every other failure here ends.

/// Defines exported functions under LLVM's symbol version. Call it with parentheses, and rustfmt
/// formats them.
///
/// Each is unsafe to call: its pointers must be as the OpenMP specification, or clang, has them.
macro_rules! export {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident($($parameter:tt: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
    )*) => {$(
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? $body

        // In another module than the function, the directive can silently do nothing.
        #[cfg(not(test))]
        std::arch::global_asm!(concat!(
            ".symver ", stringify!($name), ", ", stringify!($name), "@@@VERS1.0"
        ));
    )*};
}

mod constructs;
mod device_info;
mod interop;
mod legacy;
mod memory;
mod transfer;
mod unsupported;

use std::ffi::c_int;

use crate::device::Device;
use crate::devices;
use crate::report::{self, Failure, Result, fail, fatal};

const SUCCESS: c_int = 0;
const FAILURE: c_int = -1;

/// The device that a routine names, or `None` for the host. Programs may not be loaded on it yet.
fn named_device(routine: &str, number: c_int) -> Option<&'static Device> {
    /// OpenMP 5.2's `omp_initial_device`.
    const INITIAL: c_int = -1;
    let found = (number != INITIAL).then(|| devices::get(number.into()))?;
    found.unwrap_or_else(|failure| give_up(routine, &failure))
}

/// For a routine that looks at the device's mappings.
fn device_of(routine: &str, number: c_int) -> Option<&'static Device> {
    let device = named_device(routine, number)?;
    device
        .load_programs(|_| true)
        .unwrap_or_else(|failure| give_up(routine, &failure));
    Some(device)
}

/// For a routine that works on the device's memory.
fn device_in_use(routine: &str, number: c_int) -> Option<&'static Device> {
    let device = named_device(routine, number)?;
    device.make_current();
    device
        .load_programs(|_| false)
        .unwrap_or_else(|failure| give_up(routine, &failure));
    Some(device)
}

fn give_up(routine: &str, failure: &Failure) -> ! {
    fatal(None, &fail!("{routine}: {}", failure.0))
}

fn status(routine: &str, result: Result) -> c_int {
    result
        .inspect_err(|failure| report::error(routine, failure))
        .map_or(FAILURE, |()| SUCCESS)
}
