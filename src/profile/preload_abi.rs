//! What the profiler and the library that `offload profile` preloads say to each other. Both are
//! built with this file.

#![allow(dead_code, reason = "each side uses a part")]

use std::ffi::CStr;

/// The preloaded library's function that takes a [`Listener`], and returns a [`WasFreed`].
pub const ATTACH: &CStr = c"offload_preload_attach_1";

pub type Attach = unsafe extern "C" fn(&'static Listener) -> WasFreed;
/// Whether the block at an address may have been freed since this was last asked about it.
pub type WasFreed = extern "C" fn(usize) -> bool;

#[repr(C)]
pub struct Listener {
    /// It may be called in a signal handler.
    pub leaves: extern "C" fn(Departure),
    pub marks: unsafe extern "C" fn(&Mark),
}

/// A way for a process to go that runs no exit handler.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Departure {
    Exec,
    Abort,
    Exit,
}

/// One end of a range of the program's, or an instant.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mark {
    /// Chrome's letter: `b`, `e` or `i`.
    pub phase: u8,
    /// Whether another copy of the library in this process has been told too.
    pub is_copy: bool,
    pub thread: u32,
    pub id: u64,
    /// Nanoseconds of the steady clock.
    pub time: u64,
    /// UTF-8.
    pub name: *const u8,
    pub name_bytes: usize,
}
