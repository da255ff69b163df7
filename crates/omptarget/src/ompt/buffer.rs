//! The tool's buffer that each device is filling. It outlasts a trace, so that the tool gets a
//! device's buffers one at a time across a restart too.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use offload::process::exit;
use offload::process::fork::Frozen;
use offload::process::lock::{Mutex, Rank};

use super::abi::{CompleteBuffer, RECORD_BYTES, Record};
use crate::device;
use crate::devices::MAX_DEVICES;
use crate::report::warn;

/// Each is held while the tool is called.
static CURRENT: [Mutex<Option<Buffer>>; MAX_DEVICES] =
    [const { Mutex::ranked(Rank::ToolBuffer, None) }; _];
/// The tool may flush or stop from inside those calls. That is done once they have returned.
static OWED_FLUSHES: [AtomicBool; MAX_DEVICES] = [const { AtomicBool::new(false) }; _];

thread_local! {
    static IS_DELIVERING: Cell<bool> = const { Cell::new(false) };
    static OWES_FLUSH: Cell<bool> = const { Cell::new(false) };
}

pub struct Buffer {
    device: c_int,
    pub trace: u64,
    complete: CompleteBuffer,
    start: *mut u8,
    size: usize,
    used: usize,
}

// SAFETY: the tool has given the memory away until it gets it back, from any thread.
unsafe impl Send for Buffer {}

impl Buffer {
    /// # Safety
    /// The tool has given this memory, and takes it back through `complete`.
    pub unsafe fn new(
        (device, trace): (c_int, u64),
        complete: CompleteBuffer,
        start: *mut u8,
        size: usize,
    ) -> Self {
        static AT_EXIT: Once = Once::new();
        // A tool may end itself in an exit handler. Added this late, ours usually runs first.
        AT_EXIT.call_once(|| exit::add_handler(flush_at_exit));
        Self {
            device,
            trace,
            complete,
            start,
            size,
            used: 0,
        }
    }

    /// Returns it unless it is full, and has gone back.
    pub fn add(mut self, record: Record) -> Option<Self> {
        assert!(self.size - self.used >= RECORD_BYTES);
        // SAFETY: it has room.
        unsafe { (self.start.add(self.used).cast::<Record>()).write_unaligned(record) };
        self.used += RECORD_BYTES;
        if self.size - self.used >= RECORD_BYTES {
            return Some(self);
        }
        self.give_back();
        None
    }

    pub fn give_back(self) {
        const OWNED: c_int = 1;
        let first = if self.used == 0 {
            0
        } else {
            self.start.expose_provenance()
        };
        // SAFETY: the promise of `new`, and the buffer is not used again.
        unsafe { (self.complete)(self.device, self.start, self.used, first as u64, OWNED) };
    }
}

/// Does nothing inside a call of the tool's.
pub fn with_current(device: c_int, work: impl FnOnce(&mut Option<Buffer>)) {
    if IS_DELIVERING.replace(true) {
        return;
    }
    work(&mut CURRENT[device as usize].lock());
    while OWES_FLUSH.take() {
        for (current, is_owed) in CURRENT.iter().zip(&OWED_FLUSHES) {
            if is_owed.swap(false, Relaxed) {
                hand_over(&mut current.lock());
            }
        }
    }
    IS_DELIVERING.set(false);
}

fn hand_over(current: &mut Option<Buffer>) {
    current.take().into_iter().for_each(Buffer::give_back);
}

pub fn flush(device: c_int) {
    if IS_DELIVERING.get() {
        OWED_FLUSHES[device as usize].store(true, Relaxed);
        OWES_FLUSH.set(true);
    } else {
        with_current(device, hand_over);
    }
}

fn flush_at_exit() {
    (0..device::count()).for_each(|device| flush(device as c_int));
}

/// Once the tool has ended, it cannot be given anything.
pub fn abandon_all() {
    for device in 0..device::count() {
        with_current(device as c_int, |current| {
            if let Some(Buffer { used, .. }) = current.take() {
                warn(format_args!(
                    "the OMPT tool has ended without flushing device {device}, whose last {} \
                     records are lost",
                    used / RECORD_BYTES
                ));
            }
        });
    }
}

/// What is in the buffers is the parent's to deliver.
pub fn freeze(frozen: &mut Frozen) {
    for current in &CURRENT[..device::count()] {
        frozen.lock(current, |buffer| *buffer = None);
    }
}
