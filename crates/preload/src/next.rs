//! The function that one of ours stands in front of.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            address: AtomicUsize::new(0),
        }
    }

    /// 0 until it has been found.
    pub fn known(&self) -> usize {
        self.address.load(Relaxed)
    }

    /// 0 if there is none. It may also be in one of `libraries`, if a plugin has loaded that privately.
    pub fn find(&self, libraries: &[&CStr]) -> usize {
        if self.known() == 0 {
            // SAFETY: the names are C strings, and with NOLOAD no initialiser runs.
            let found = unsafe {
                let open =
                    |name: &&CStr| libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
                let loaded = libraries.iter().map(open).filter(|it| !it.is_null());
                let scopes = [libc::RTLD_NEXT].into_iter().chain(loaded);
                scopes
                    .map(|it| libc::dlsym(it, self.name.as_ptr()))
                    .find(|it| !it.is_null())
            };
            self.address
                .store(found.map_or(0, |it| it.expose_provenance()), Relaxed);
        }
        self.known()
    }
}
