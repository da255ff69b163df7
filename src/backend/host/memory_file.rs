//! Gives an image a path that the dynamic loader can open, leaving no file behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_NOW};
use tempfile::{NamedTempFile, TempPath};

use crate::environment;
use crate::process::lock::Mutex;
use crate::process::nameless_file;

/// A file that has no name, or soon loses it. It stays open while the image is loaded, because the
/// dynamic loader takes a second image with the same path for the first.
pub struct MemoryFile {
    file: Option<File>,
    name: Mutex<Option<TempPath>>,
    pub path: PathBuf,
}

impl MemoryFile {
    /// Each patch is an offset, and the byte to put there.
    pub fn new(contents: &[u8], patches: &[(usize, u8)]) -> io::Result<Self> {
        // Valgrind reads source lines only from a file that has a name as it is loaded.
        let preloads = environment::variable("LD_PRELOAD").unwrap_or_default();
        let (mut file, name) = if preloads.to_string_lossy().contains("vgpreload") {
            let (file, name) = NamedTempFile::with_prefix("offload-image-")?.into_parts();
            (file, Some(name))
        } else {
            (nameless_file()?, None)
        };
        file.write_all(contents)?;
        for &(offset, byte) in patches {
            file.write_all_at(&[byte], offset as u64)?;
        }
        // A debugger opens this path too, and for it `self` would be the debugger.
        let path = fs::canonicalize("/proc/self")?.join(format!("fd/{}", file.as_raw_fd()));
        let (file, name) = (Some(file), Mutex::new(name));
        Ok(Self { file, name, path })
    }

    /// Follows loading.
    pub fn remove_name(&self) {
        self.name.lock().take();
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
