//! The row that says how a trace ended. It is changed in place, which works on a full disk, and
//! with one system call, which works in a signal handler.

use std::os::fd::RawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU64};

static FILE: AtomicI32 = AtomicI32::new(-1);
static OFFSET: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub enum Ending {
    /// What a kill or a crash leaves.
    None,
    Exit,
    Shutdown,
    Exec,
    Abort,
    /// Without exit handlers.
    QuickExit,
    WriteFailed,
}

impl Ending {
    /// A JSON string, padded.
    pub fn text(self) -> &'static str {
        match self {
            Self::None => "\"none\"    ",
            Self::Exit => "\"exit\"    ",
            Self::Shutdown => "\"shutdown\"",
            Self::Exec => "\"exec\"    ",
            Self::Abort => "\"abort\"   ",
            Self::QuickExit => "\"_exit\"   ",
            Self::WriteFailed => "\"failure\" ",
        }
    }

    pub fn note(self) {
        let (text, offset) = (self.text(), OFFSET.load(SeqCst) as i64);
        // SAFETY: the text has that many bytes. Without a file, the call just fails.
        unsafe { libc::pwrite(FILE.load(SeqCst), text.as_ptr().cast(), text.len(), offset) };
    }
}

/// Where the text stands, for as long as this lives.
pub struct Place(());

impl Place {
    pub fn new(file: RawFd, offset: u64) -> Self {
        OFFSET.store(offset, SeqCst);
        FILE.store(file, SeqCst);
        Self(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        FILE.store(-1, SeqCst);
    }
}
