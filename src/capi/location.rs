//! Carries the location that a `WithCodeLoc` twin was given to the profile.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::c_char;
use std::ptr;

use super::c::ol_code_location_t;
use super::{boundary, convert};

thread_local! {
    /// Beside the call and not in it, so that a plain call has no argument to pass along.
    static NEXT: Cell<*const ol_code_location_t> = const { Cell::new(ptr::null()) };
}

/// Called just before the twin enters its function.
#[inline]
pub fn locate_next_call(location: *const ol_code_location_t) {
    if !boundary::is_direct() {
        std::hint::cold_path();
        NEXT.set(location);
    }
}

/// The location of the call that is starting, or null.
#[inline]
pub fn take() -> *const ol_code_location_t {
    NEXT.replace(ptr::null())
}

/// The location in the form of OpenMP's: `;file;function;line;column;;`. Empty if there is none.
///
/// # Safety
/// `location` is null or valid, and so are its strings.
#[inline]
pub unsafe fn describe(location: *const ol_code_location_t) -> String {
    if location.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    let location = unsafe { location.read_unaligned() };
    let text = |text: *const c_char| match text.is_null() {
        true => Cow::from("unknown"),
        // SAFETY: the caller's promise.
        false => unsafe { convert::text(text) },
    };
    let (file, function) = (text(location.SourceFile), text(location.FunctionName));
    format!(
        ";{file};{function};{};{};;",
        location.LineNumber, location.ColumnNumber
    )
}
