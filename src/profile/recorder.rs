//! Turns events into the records of a trace.

use std::cell::Cell;
use std::ffi::CStr;

use super::buffer::{self, Record};
use super::{Trace, counters, flusher, with_trace};
use crate::observe::{Block, Call, Event, Subscriber, now};

/// Stands between a call's detail and its data. A detail is made of C strings, so it has none.
pub const DATA_SEPARATOR: char = '\0';

pub struct Recorder;

impl Subscriber for Recorder {
    fn on_event(&self, event: &Event<'_>) {
        match *event {
            Event::Call(call) => record_call(call),
            Event::Submit(operation) => {
                introduce(operation.origin.id.thread());
                flusher::ensure_running();
            }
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
        let data = serde_json::json!({
            "variable": data.variable,
            "address": format!("{:#x}", data.address),
            "copied": data.copied,
        });
        format!("{}{DATA_SEPARATOR}{data}", call.detail)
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
    if !flusher::ensure_running() {
        with_trace(Trace::settle);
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
