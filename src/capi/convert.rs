//! Conversions between C's pointers and Rust's values, for the generated entry points.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use crate::error::error;
use crate::runtime::Address;
use crate::{Error, Result};

/// The array that the parameter `name` points to.
///
/// # Safety
/// Unless `count` is zero, `start` must point to that many elements, unchanging during `'a`.
#[inline]
pub unsafe fn slice<'a, T>(name: &str, start: *const T, count: usize) -> Result<&'a [T]> {
    let start = match count {
        0 => std::ptr::dangling(),
        _ => start,
    };
    if count > isize::MAX as usize / size_of::<T>() || !start.is_aligned() {
        return Err(impossible_array(name, start.is_aligned(), count));
    }
    // SAFETY: the caller vouches for the elements; alignment and size were just checked.
    Ok(unsafe { std::slice::from_raw_parts(start, count) })
}

#[cold]
fn impossible_array(name: &str, is_aligned: bool, count: usize) -> Error {
    if is_aligned {
        error!(
            InvalidSize,
            "{name} cannot have a length of {count}: no memory is that large"
        )
    } else {
        error!(InvalidArgument, "{name} is not aligned for its type")
    }
}

/// # Safety
/// `start` must point to a C string that is unchanging during `'a`.
pub unsafe fn text<'a>(start: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise is passed on.
    unsafe { CStr::from_ptr(start) }.to_string_lossy()
}

pub fn pointer(address: impl Into<Option<Address>>) -> *mut c_void {
    address
        .into()
        .map_or(ptr::null_mut(), |address| address.as_ptr())
}

/// Stores an output, unless the caller passed null to do without it.
///
/// # Safety
/// `place` must be null or writable.
#[inline]
pub unsafe fn write<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: the caller's promise is passed on.
        unsafe { place.write_unaligned(value) };
    }
}
