//! What the runtime says to a tool in another library, such as the checker. Both are built with
//! this file.

#![allow(dead_code, reason = "each side uses a part")]

use std::ffi::CStr;
use std::marker::PhantomData;

/// The tool's function of the type [`Listen`].
pub const LISTEN: &CStr = c"offload_tool_listen_1";

/// Is called on the thread that does the work, and on several at once. `construct` is a number above
/// every thread's id, or 0 outside any construct.
pub type Listen = extern "C" fn(construct: u64, &Message<'_>);
/// Copies between the host and a device, unobserved. Returns whether it could.
pub type Transfer = unsafe extern "C" fn(
    device: usize,
    host: *mut u8,
    address: usize,
    size: usize,
    is_upload: bool,
) -> bool;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bytes<'a>(*const u8, usize, PhantomData<&'a [u8]>);

impl<'a> Bytes<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.as_ptr(), bytes.len(), PhantomData)
    }

    pub fn of(text: Option<&'a str>) -> Self {
        Self::new(text.unwrap_or("").as_bytes())
    }

    pub fn get(self) -> &'a [u8] {
        // SAFETY: it was made from a slice that lives this long.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }

    pub fn text(self) -> Option<String> {
        (self.1 > 0).then(|| String::from_utf8_lossy(self.get()).into())
    }
}

/// The library that has started.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Interface {
    /// It takes OpenMP's number for the device.
    OpenMp(Transfer),
    /// It reaches only the red zone behind an allocation, and ignores `device`.
    Offload(Transfer),
}

/// An `address` is the device's. A `place` is `file:line:column`.
#[repr(C)]
pub enum Message<'a> {
    Start(Interface),
    /// One of the program's images has been loaded.
    Program {
        size: usize,
    },
    Unload,
    Allocate {
        address: usize,
        size: usize,
        is_on_gpu: bool,
    },
    /// Work that is already enqueued may go on using it.
    Free {
        address: usize,
    },
    /// Is about to be enqueued, like the next two.
    Launch,
    Copy {
        to: usize,
        from: usize,
        size: usize,
    },
    Fill {
        to: usize,
        size: usize,
    },

    /// A construct, or a routine's copy.
    Begin {
        place: Bytes<'a>,
    },
    End,
    /// A new mapping, within the block that was allocated last.
    Map {
        device: usize,
        address: usize,
        host: usize,
        size: usize,
        variable: Bytes<'a>,
        is_copied: bool,
    },
    /// A `declare target` variable, with the device's value.
    Declare {
        address: usize,
        host: usize,
        variable: Bytes<'a>,
        value: Bytes<'a>,
    },
    /// The construct names a mapping.
    Use {
        address: usize,
    },
    /// A mapping or a routine's block is about to be freed.
    Release {
        address: usize,
    },
    /// The device's copy of the pointer here is meant to differ from the host's.
    Attach {
        address: usize,
    },
    /// The construct passes a pointer that has no counterpart.
    Pass {
        host: usize,
        variable: Bytes<'a>,
    },
    /// It would have copied this, were it mapped.
    Absent {
        variable: Bytes<'a>,
    },
    /// Is about to start. The bytes of a download are there at the next `Release` or `End`.
    Transfer {
        address: usize,
        host: usize,
        size: usize,
        is_upload: bool,
    },
    /// The construct's kernel is about to start.
    Kernel {
        symbol: Bytes<'a>,
        is_nowait: bool,
    },
    /// That kernel has finished.
    Ran,
    /// `omp_target_alloc` has been called. Its block comes with the next `Done`.
    Ask {
        device: usize,
        size: usize,
    },
    Done {
        address: usize,
    },
    Exit,
}
