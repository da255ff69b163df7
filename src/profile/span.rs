//! Calls on the program's threads.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::buffer::{self, Record};
use super::{flusher, is_tracing, now};

/// Stands between a call's detail and its data. A detail is made of C strings, so it has none.
pub(super) const DATA_SEPARATOR: char = '\0';
/// Leaves room for any thread id above it.
const SERIAL_BITS: u32 = 40;

/// No call is drawn shorter than this, nor does one start sooner after the call around it.
pub(super) static LEAST_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Default)]
struct Current {
    /// When the innermost span began, or 0 outside any.
    start: u64,
    /// The first device work that it issued, or 0.
    activity: u64,
}

struct Thread {
    id: Cell<u32>,
    serial: Cell<u64>,
    current: Cell<Current>,
    /// No span begins or ends before this, which keeps the order around one that was lengthened.
    earliest: Cell<u64>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            id: Cell::new(0),
            serial: Cell::new(0),
            current: Cell::new(Current { start: 0, activity: 0 }),
            earliest: Cell::new(0),
        }
    };
}

impl Thread {
    #[inline]
    fn id(&self) -> u32 {
        if self.id.get() == 0 {
            self.introduce();
        }
        self.id.get()
    }

    /// Records the name now, since the thread may have ended by the next flush.
    #[cold]
    fn introduce(&self) {
        let mut name = [0u8; 16];
        // SAFETY: a thread's name has at most 16 bytes, and `gettid` has no preconditions.
        let thread = unsafe {
            libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
            libc::gettid() as u32
        };
        self.id.set(thread);
        if is_tracing() {
            let name = CStr::from_bytes_until_nul(&name)
                .unwrap_or_default()
                .to_string_lossy();
            buffer::push(thread.into(), &name, |name| Record::Thread { thread, name });
        }
    }
}

/// In the child of a fork, where this thread has a new id.
pub fn forget_thread() {
    THREAD.with(|thread| thread.id.set(0));
}

/// Where a piece of device work came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    /// Names the work within this process. Its top bits are the thread's id.
    pub id: u64,
    /// The work cannot have started before this.
    pub time: u64,
    /// Whether the record of a span names it.
    pub has_span: bool,
}

impl Origin {
    #[inline]
    pub fn here() -> Self {
        THREAD.with(|thread| {
            thread.serial.set(thread.serial.get() + 1);
            let id = u64::from(thread.id()) << SERIAL_BITS | thread.serial.get();
            let Current { start, activity } = thread.current.get();
            let has_span = start != 0 && activity == 0;
            if has_span {
                thread.current.set(Current {
                    start,
                    activity: id,
                });
            }
            Self {
                id,
                time: if start == 0 { now() } else { start },
                has_span,
            }
        })
    }

    pub fn thread(&self) -> u32 {
        (self.id >> SERIAL_BITS) as u32
    }
}

/// A call that is under way on this thread. Spans end in the reverse order of their beginning.
pub struct Span {
    outer: Current,
    /// By the clock, which the totals go by.
    began: u64,
}

impl Span {
    #[inline]
    pub fn begin() -> Self {
        let began = now();
        THREAD.with(|thread| {
            let start = began.max(thread.earliest.get());
            thread.earliest.set(start + LEAST_NANOSECONDS.load(Relaxed));
            let outer = thread.current.replace(Current { start, activity: 0 });
            Self { outer, began }
        })
    }

    /// Like [`Span::end`], for a call that is about some data, which a JSON object describes.
    pub fn end_with_data(self, name: &'static str, detail: &str, data: &str) {
        self.end(name, &format!("{detail}{DATA_SEPARATOR}{data}"));
    }

    /// Records the call, if a trace is being written by now. `detail` may be empty.
    #[inline]
    pub fn end(self, name: &'static str, detail: &str) {
        let ended = now();
        THREAD.with(|this| {
            let Current { start, activity } = this.current.replace(self.outer);
            let end = ended.max(this.earliest.get());
            this.earliest.set(end);
            if is_tracing() {
                let thread = this.id();
                buffer::push(thread.into(), detail, |detail| Record::Call {
                    name,
                    thread,
                    start,
                    end,
                    nanoseconds: ended - self.began,
                    activity,
                    detail,
                });
                if !flusher::ensure_running() {
                    super::settle();
                }
            }
        });
    }
}

/// When this thread's innermost span began, so that the call which opens the trace fits in it.
pub fn start_or_now() -> u64 {
    match THREAD.with(|thread| thread.current.get().start) {
        0 => now(),
        start => start,
    }
}
