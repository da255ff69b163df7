//! Gives an image a path that the dynamic loader can open, leaving no file behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_NOW};

/// A file without a name. It stays open while the image is loaded, because the dynamic loader
/// takes a second image with the same path for the first.
pub struct MemoryFile {
    file: Option<File>,
    pub path: PathBuf,
}

impl MemoryFile {
    pub fn new(contents: &[u8]) -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor =
            unsafe { libc::memfd_create(c"offload-image".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, so nothing else owns it.
        let mut file = unsafe { File::from_raw_fd(descriptor) };
        file.write_all(contents)?;
        // A debugger opens this path too, and for it `self` would be the debugger.
        let path = fs::canonicalize("/proc/self")?.join(format!("fd/{descriptor}"));
        Ok(Self {
            file: Some(file),
            path,
        })
    }
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        // SAFETY: with NOLOAD nothing is loaded, so no initialiser runs.
        let still_loaded = unsafe { Library::open(Some(&self.path), RTLD_NOW | libc::RTLD_NOLOAD) };
        // Some images, many of them C++, cannot be unloaded. Their paths stay taken.
        if still_loaded.is_ok() {
            self.file.take().map(File::into_raw_fd);
        }
    }
}
