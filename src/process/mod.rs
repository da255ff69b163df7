//! The one owner of what belongs to the whole process: locks, threads, fork and exit. The other
//! layers register with it, and it imports none of them.

mod backoff;
pub mod errand;
pub mod exit;
pub mod faults;
pub mod fork;
pub mod lock;
mod patience;
mod roster;
pub mod thread;
pub mod workers;

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

pub use backoff::Backoff;
pub use patience::Patience;
pub(crate) use roster::Roster;

/// The host's steady clock, in nanoseconds.
#[inline]
pub fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A file in memory, which leaves nothing behind however the process ends.
pub(crate) fn nameless_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(c"offload-image".as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}
