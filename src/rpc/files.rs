//! The host's C streams, on a kernel's behalf. Sharing their buffers keeps its output in order with
//! the program's.

use std::ffi::{CStr, CString, c_int};
use std::ptr;

use libc::FILE;

use super::{claimed, report};
use crate::process::lock::Mutex;

unsafe extern "C" {
    static mut stdin: *mut FILE;
    static mut stdout: *mut FILE;
    static mut stderr: *mut FILE;
}

/// How kernels name the standard streams, in the two bits that are zero in any other.
pub const STDOUT: u64 = 2;
pub const STDERR: u64 = 3;

/// The files that kernels have opened and not closed. Only the server uses it.
static OPENED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// An open stream.
#[derive(Clone, Copy)]
pub struct File(*mut FILE);

impl File {
    /// `None` unless the handle stands for a standard stream, or points to an open one. The program
    /// may have opened that itself.
    pub fn from_handle(handle: u64) -> Option<Self> {
        /// The high half of the first word of each of glibc's streams.
        const MAGIC: u32 = 0xfbad;
        let address = claimed(handle);
        // SAFETY: the C library defines the three. An aligned word lies in one page, and this one
        // is mapped.
        Some(Self(unsafe {
            match handle & 3 {
                1 => stdin,
                STDOUT => stdout,
                STDERR => stderr,
                _ if address.is_mapped()
                    && address.as_ptr().cast::<u32>().read() >> 16 == MAGIC =>
                {
                    address.as_ptr().cast()
                }
                _ => return None,
            }
        }))
    }

    /// Returns its handle, or 0.
    pub fn open(path: &[u8], mode: &[u8]) -> u64 {
        // SAFETY: both are C strings.
        let file = unsafe { libc::fopen(c_string(path).as_ptr(), c_string(mode).as_ptr()) };
        let handle = file.expose_provenance() as u64;
        OPENED.lock().extend((handle != 0).then_some(handle));
        handle
    }

    pub fn close(self) -> c_int {
        OPENED
            .lock()
            .retain(|&handle| handle != self.0.addr() as u64);
        // SAFETY: it is open.
        unsafe { libc::fclose(self.0) }
    }

    /// Calls one of C's functions that take nothing but a stream.
    pub fn call<T>(self, function: unsafe extern "C" fn(*mut FILE) -> T) -> T {
        // SAFETY: it is open.
        unsafe { function(self.0) }
    }

    pub fn write(self, bytes: &[u8]) -> usize {
        // SAFETY: it is open, and there are that many bytes.
        unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.0) }
    }

    pub fn read(self, most: usize) -> Vec<u8> {
        let mut bytes = vec![0u8; most];
        // SAFETY: it is open, and there is that much room.
        let count = unsafe { libc::fread(bytes.as_mut_ptr().cast(), 1, most, self.0) };
        bytes.truncate(count);
        bytes
    }

    /// A line with its closing zero, in at most `room` bytes. Empty at the end of the file.
    pub fn read_line(self, room: c_int) -> Vec<u8> {
        let mut bytes = vec![0u8; room.max(0) as usize];
        // SAFETY: it is open, and there is that much room.
        let found = unsafe { libc::fgets(bytes.as_mut_ptr().cast(), room, self.0) };
        let line = CStr::from_bytes_until_nul(&bytes)
            .ok()
            .filter(|_| !found.is_null());
        line.map_or_else(Vec::new, |line| line.to_bytes_with_nul().to_vec())
    }

    pub fn seek(self, offset: i64, whence: c_int) -> c_int {
        // SAFETY: it is open.
        unsafe { libc::fseek(self.0, offset, whence) }
    }

    pub fn unread(self, character: c_int) -> c_int {
        // SAFETY: it is open.
        unsafe { libc::ungetc(character, self.0) }
    }
}

/// Writes what a `printf` has made and returns its length, or tells the user what was wrong.
pub fn print(text: Result<Vec<u8>, String>, is_error: bool) -> Option<usize> {
    let text = text.map_err(|problem| report(format_args!("a printf {problem}")));
    let file = File::from_handle(if is_error { STDERR } else { STDOUT })?;
    Some(file.write(&text.ok()?))
}

pub fn flush_all() -> c_int {
    // SAFETY: null stands for every stream.
    unsafe { libc::fflush(ptr::null_mut()) }
}

/// Before a kernel ends the process. Flushing every stream would wait for a thread that is reading.
pub fn flush_output() {
    let handles = [&[STDOUT, STDERR][..], &OPENED.lock()].concat();
    for file in handles.into_iter().filter_map(File::from_handle) {
        file.call(libc::fflush);
    }
}

/// The bytes up to the first zero, or all of them.
pub fn c_string(bytes: &[u8]) -> CString {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    CString::new(text).unwrap_or_default()
}
