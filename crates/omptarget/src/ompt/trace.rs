//! One run of tracing on one device, and the tool's buffer that it is filling.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use offload::process::fork::Frozen;
use offload::process::lock::{Mutex, Rank};

use super::abi::{CompleteBuffer, RECORD_BYTES, Record, RequestBuffer};
use crate::report::warn;

thread_local! {
    /// The tool may flush or stop from inside the calls that a delivery makes.
    static IS_DELIVERING: Cell<bool> = const { Cell::new(false) };
}

pub struct Trace {
    device: c_int,
    request: RequestBuffer,
    complete: CompleteBuffer,
    /// Held while the tool is called, so that it gets the buffers in order.
    buffer: Mutex<Option<Buffer>>,
    is_stopped: AtomicBool,
    has_warned: AtomicBool,
    _timing: Box<dyn Send + Sync>,
}

/// It has room for another record.
struct Buffer {
    start: *mut u8,
    size: usize,
    used: usize,
}

// SAFETY: the tool has given the memory away until it gets it back, from any thread.
unsafe impl Send for Buffer {}

impl Trace {
    /// `timing` is kept for as long as a construct may add records.
    ///
    /// # Safety
    /// The two callbacks are a tool's, for buffers.
    pub unsafe fn new(
        device: c_int,
        request: RequestBuffer,
        complete: CompleteBuffer,
        timing: Box<dyn Send + Sync>,
    ) -> Self {
        Self {
            device,
            request,
            complete,
            buffer: Mutex::ranked(Rank::ToolBuffer, None),
            is_stopped: AtomicBool::new(false),
            has_warned: AtomicBool::new(false),
            _timing: timing,
        }
    }

    pub fn write(&self, records: impl Iterator<Item = Record>) {
        self.with_buffer(|current| {
            for record in records {
                let Some(mut buffer) = current.take().or_else(|| self.request_buffer()) else {
                    return;
                };
                // SAFETY: it has room.
                unsafe { (buffer.start.add(buffer.used).cast::<Record>()).write_unaligned(record) };
                buffer.used += RECORD_BYTES;
                match buffer.size - buffer.used {
                    ..RECORD_BYTES => self.give_back(buffer),
                    _ => *current = Some(buffer),
                }
            }
        });
    }

    pub fn flush(&self) {
        self.with_buffer(|current| current.take().into_iter().for_each(|it| self.give_back(it)));
    }

    /// Constructs that are under way still deliver, each as it ends.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
        self.flush();
    }

    fn with_buffer(&self, work: impl FnOnce(&mut Option<Buffer>)) {
        if IS_DELIVERING.replace(true) {
            return;
        }
        let current = &mut *self.buffer.lock();
        work(current);
        if let Some(last) = current.take_if(|_| self.is_stopped.load(Relaxed)) {
            self.give_back(last);
        }
        IS_DELIVERING.set(false);
    }

    fn request_buffer(&self) -> Option<Buffer> {
        let (mut start, mut size, device) = (ptr::null_mut(), 0, self.device);
        // SAFETY: the promise of `new`, and both outputs are writable.
        unsafe { (self.request)(device, &mut start, &mut size) };
        let buffer = Buffer {
            start,
            size,
            used: 0,
        };
        let problem = match start.is_null() {
            true => "no buffer".to_owned(),
            false if size >= RECORD_BYTES => return Some(buffer),
            false => {
                self.give_back(buffer);
                format!("a buffer of {size} bytes")
            }
        };
        if !self.has_warned.swap(true, Relaxed) {
            warn(format_args!(
                "the OMPT tool gave {problem} for the trace of device {device}, but a record takes \
                 {RECORD_BYTES} bytes; records are dropped until it gives more"
            ));
        }
        None
    }

    fn give_back(&self, Buffer { start, used, .. }: Buffer) {
        const OWNED: c_int = 1;
        let first = if used == 0 {
            0
        } else {
            start.expose_provenance()
        };
        // SAFETY: the promise of `new`, and the buffer is not used again.
        unsafe { (self.complete)(self.device, start, used, first as u64, OWNED) };
    }

    /// What is in the buffer is the parent's to deliver.
    pub fn freeze(self: Arc<Self>, frozen: &mut Frozen) {
        frozen.lock_in(self, |it| &it.buffer, |_, buffer| *buffer = None);
    }
}
