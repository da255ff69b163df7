//! Writes to stderr without the standard library's lock, which a fork could leave held.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

use crate::process::thread::without_sigpipe;

/// Writes text in one piece, so that it does not mix with that of other threads.
pub fn write(text: &str) {
    // SAFETY: the file is never dropped, so the descriptor is only borrowed. If it has been closed,
    // the write just fails.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    let _nowhere_to_report = without_sigpipe(|| stderr.write_all(text.as_bytes()));
}

/// Writes one whole line.
pub fn say(line: fmt::Arguments<'_>) {
    write(&format!("{line}\n"));
}
