//! One run of tracing on one device.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::abi::{CompleteBuffer, RECORD_BYTES, Record, RequestBuffer};
use super::buffer::{self, Buffer};
use crate::report::warn;

pub struct Trace {
    id: u64,
    device: c_int,
    request: RequestBuffer,
    complete: CompleteBuffer,
    is_stopped: AtomicBool,
    has_warned: AtomicBool,
    _timing: Box<dyn Send + Sync>,
}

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
        static STARTED: AtomicU64 = AtomicU64::new(0);
        Self {
            id: STARTED.fetch_add(1, Relaxed),
            device,
            request,
            complete,
            is_stopped: AtomicBool::new(false),
            has_warned: AtomicBool::new(false),
            _timing: timing,
        }
    }

    pub fn write(&self, records: impl Iterator<Item = Record>) {
        buffer::with_current(self.device, |current| {
            if let Some(foreign) = current.take_if(|it| it.trace != self.id) {
                foreign.give_back();
            }
            for record in records {
                let Some(buffer) = current.take().or_else(|| self.request_buffer()) else {
                    return;
                };
                *current = buffer.add(record);
            }
            if let Some(last) = current.take_if(|_| self.is_stopped.load(Relaxed)) {
                last.give_back();
            }
        });
    }

    /// Constructs that are under way still deliver, each as it ends.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
        buffer::flush(self.device);
    }

    fn request_buffer(&self) -> Option<Buffer> {
        let (mut start, mut size, device) = (ptr::null_mut(), 0, self.device);
        // SAFETY: the promise of `new`, and both outputs are writable.
        unsafe { (self.request)(device, &mut start, &mut size) };
        // SAFETY: the tool has given it for the records that it will get back through `complete`.
        let buffer = unsafe { Buffer::new((device, self.id), self.complete, start, size) };
        let problem = match start.is_null() {
            true => "no buffer".to_owned(),
            false if size >= RECORD_BYTES => return Some(buffer),
            false => {
                buffer.give_back();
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
}
