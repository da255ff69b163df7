//! Turns events into the records of a trace.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use super::buffer::{self, Record};
use super::{Trace, counters, flusher, is_recording, kernels, with_trace};
use crate::observe::{Block, Call, Event, Kind, Subscriber, now};

/// Stands between a call's detail and its data. A detail is made of C strings, so it has none.
pub const DATA_SEPARATOR: &str = "\0";

pub struct Recorder;

impl Subscriber for Recorder {
    fn on_event(&self, event: &Event<'_>) {
        match *event {
            Event::Call(call) => record_call(call),
            Event::Submit(operation) => {
                introduce(operation.origin.id.thread());
                if let Kind::Launch { kernel, .. } = operation.kind {
                    kernel.launches.0.fetch_add(1, Relaxed);
                }
                flusher::ensure_running();
            }
            Event::Usage {
                kernel,
                threads,
                usage,
            } => note("kernel", &kernels::describe(kernel, threads, usage)),
            Event::Finish {
                operation,
                start,
                end,
            } => {
                let key = match operation.point.queue {
                    0 => operation.origin.id.thread().into(),
                    queue => queue,
                };
                buffer::push(key, "", |_| Record::Work {
                    operation: *operation,
                    start,
                    end,
                });
            }
            Event::Wait { from, to } => buffer::push(to.queue, "", |_| Record::Wait { from, to }),
            Event::QueueGone(queue) => buffer::push(queue, "", |_| Record::QueueGone(queue)),
            Event::Allocate(block) => record_memory(block, 1),
            Event::Free(block) => record_memory(block, -1),
            _ => {}
        }
    }
}

fn record_call(call: &Call<'_>) {
    introduce(call.thread);
    let with_data = call.data.map(|data| {
        let mut text = Vec::with_capacity(call.detail.len() + 128);
        let mut put = |piece: &str| text.extend_from_slice(piece.as_bytes());
        put(call.detail);
        put(DATA_SEPARATOR);
        put("{\"address\":\"0x");
        put(&format!("{:x}", data.address));
        put("\",\"copied\":");
        put(itoa::Buffer::new().format(data.copied));
        put(",\"variable\":");
        serde_json::to_writer(&mut text, &data.variable).expect("a vector takes any bytes");
        text.push(b'}');
        String::from_utf8(text).expect("JSON is UTF-8")
    });
    let detail = with_data.as_deref().unwrap_or(call.detail);
    buffer::push(call.thread.into(), detail, |detail| Record::Call {
        name: call.name,
        thread: call.thread,
        start: call.start,
        end: call.end,
        nanoseconds: call.nanoseconds,
        operation: call.first_operation,
        detail,
    });
    see_written();
}

/// Follows a record that no work and no call may follow.
#[inline]
pub(super) fn see_written() {
    if !flusher::ensure_running() {
        with_trace(Trace::settle);
    }
}

/// Adds a metadata row to the trace, if there is one.
pub fn note(name: &'static str, arguments: &serde_json::Value) {
    if is_recording() {
        buffer::push(0, &arguments.to_string(), |arguments| Record::Note {
            name,
            arguments,
        });
    }
}

/// The sum is made under the lock of the device's shard, so that the counter's values are in order.
fn record_memory(Block { device, size, .. }: Block, sign: i64) {
    buffer::push(device.index as u64, "", |_| Record::Allocated {
        device,
        time: now(),
        bytes: counters::add_allocated(device, sign * size as i64),
    });
}

/// Records the calling thread's name, since the thread may have ended by the next flush.
fn introduce(thread: u32) {
    thread_local! {
        static INTRODUCED_AS: Cell<u32> = const { Cell::new(0) };
    }
    if INTRODUCED_AS.replace(thread) != thread {
        let mut name = [0u8; 16];
        // SAFETY: a thread's name has at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        buffer::push(thread.into(), &name.to_string_lossy(), |name| {
            Record::Thread { thread, name }
        });
    }
}
