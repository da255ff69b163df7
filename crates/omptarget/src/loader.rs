//! Questions for the dynamic loader.

use std::ffi::{CStr, c_void};
use std::{mem, ptr};

/// The definition that the program's own references to `name` would get, or null.
pub fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
}

/// Where the executable or shared object starts that holds `address`, or null.
pub fn object_of(address: *const c_void) -> *mut c_void {
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` only looks the address up.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr(address, &mut info);
        info.dli_fbase
    }
}

pub fn is_in_executable(address: *const c_void) -> bool {
    // SAFETY: it has no preconditions.
    let headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    object_of(address) == object_of(ptr::without_provenance(headers as usize))
}
