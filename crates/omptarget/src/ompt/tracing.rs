//! The functions with which a tool traces a device.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock};

use offload::observe::{Event, Subscriber, Subscription, Topics, now};
use offload::process::fork::Participant;
use offload::process::lock::{Mutex, Rank};

use super::abi::{CompleteBuffer, RECORD_BYTES, RequestBuffer, Traced};
use super::records::{self, Records};
use super::trace::Trace;
use super::{buffer, scope};
use crate::devices::{self, MAX_DEVICES};
use crate::report::warn;
use crate::{device, libomp};

const SET_ERROR: c_int = 0;
const SET_NEVER: c_int = 1;
const SET_SOMETIMES: c_int = 3;
const SET_ALWAYS: c_int = 5;
const RECORD_OMPT: c_int = 1;
const RECORD_INVALID: c_int = 3;

static TRACERS: [Tracer; MAX_DEVICES] = [const { Tracer::new() }; _];
static TIMER: Subscription = Subscription::new(&Timer);
/// How many traces need the devices' times.
static TIMED: Mutex<usize> = Mutex::ranked(Rank::Trace, 0);

pub fn prepare_for_fork() {
    static FORK: [Participant; 3] = [
        Participant {
            rank: Rank::ToolBuffer,
            freeze: buffer::freeze,
        },
        Participant {
            rank: Rank::Trace,
            freeze: |frozen| _ = frozen.lock(&TIMED, |_| {}),
        },
        Participant {
            rank: Rank::Leaf,
            freeze: |frozen| {
                Tracer::all().for_each(|it| _ = frozen.lock(&it.trace, |_| {}));
                records::freeze(frozen);
            },
        },
    ];
    FORK.iter().for_each(Participant::register);
}

struct Timer;

impl Subscriber for Timer {
    fn on_event(&self, event: &Event<'_>) {
        match *event {
            Event::Submit(operation) => scope::note_operation(operation),
            Event::Finish {
                operation,
                start,
                end,
            } => records::note_times(operation, start, end),
            _ => {}
        }
    }
}

/// Devices time their work while one of these lives.
struct Timing;

impl Timing {
    fn count(change: isize) {
        let mut traces = TIMED.lock();
        *traces = traces.wrapping_add_signed(change);
        TIMER.set(match *traces {
            0 => Topics::empty(),
            _ => Topics::LAUNCHES | Topics::OTHER_WORK | Topics::DEVICE_TIMES,
        });
    }

    fn new() -> Self {
        Self::count(1);
        Self
    }
}

impl Drop for Timing {
    fn drop(&mut self) {
        Self::count(-1);
    }
}

/// A device as the tool knows it. Its address is the tool's `ompt_device_t`.
pub struct Tracer {
    /// From its initialisation until its finalisation begins.
    is_live: AtomicBool,
    is_paused: AtomicBool,
    wanted: AtomicU32,
    trace: Mutex<Option<Arc<Trace>>>,
}

impl Tracer {
    const fn new() -> Self {
        Self {
            is_live: AtomicBool::new(false),
            is_paused: AtomicBool::new(false),
            wanted: AtomicU32::new(0),
            trace: Mutex::new(None),
        }
    }

    pub fn of(number: usize) -> &'static Self {
        &TRACERS[number]
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        TRACERS[..device::count()].iter()
    }

    /// Some tools pass null for every device. Any other unknown handle names none.
    fn named(handle: *const Self) -> impl Iterator<Item = &'static Self> {
        Self::all().filter(move |&it| handle.is_null() || ptr::eq(it, handle))
    }

    pub fn number(&self) -> c_int {
        ((ptr::from_ref(self).addr() - TRACERS.as_ptr().addr()) / size_of::<Self>()) as c_int
    }

    pub fn is_live(&self) -> bool {
        self.is_live.load(Relaxed)
    }

    pub fn come_to_life(&self) {
        self.is_live.store(true, Relaxed);
    }

    /// True only once.
    pub fn begin_to_finalize(&self) -> bool {
        self.is_live.swap(false, Relaxed)
    }

    fn trace(&self) -> Option<Arc<Trace>> {
        self.trace.lock().clone()
    }

    /// For a construct or routine that begins now, if it is to be traced.
    pub fn records(&self) -> Option<Records> {
        let wanted = self.wanted.load(Relaxed);
        let is_on = wanted != 0 && !self.is_paused.load(Relaxed);
        Some(Records::new(is_on.then(|| self.trace())??, wanted))
    }

    pub fn flush(&self) {
        buffer::flush(self.number());
    }

    fn replace(&self, trace: Option<Trace>) {
        let earlier = std::mem::replace(&mut *self.trace.lock(), trace.map(Arc::new));
        earlier.inspect(|trace| trace.stop());
    }

    pub fn stop(&self) {
        self.replace(None);
    }
}

/// Does something to each device that a handle names, and returns whether there is one.
fn for_each(handle: *const Tracer, action: impl Fn(&Tracer)) -> c_int {
    (Tracer::named(handle).map(action).count() > 0).into()
}

pub unsafe extern "C" fn lookup(name: *const c_char) -> *const c_void {
    // SAFETY: the tool passes a C string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes());
    match name.unwrap_or_default() {
        b"ompt_get_device_num_procs" => get_device_num_procs as _,
        b"ompt_get_device_time" => get_device_time as _,
        b"ompt_translate_time" => translate_time as _,
        b"ompt_set_trace_ompt" => set_trace_ompt as _,
        b"ompt_set_trace_native" => set_trace_native as _,
        b"ompt_start_trace" => start_trace as _,
        b"ompt_pause_trace" => pause_trace as _,
        b"ompt_flush_trace" => flush_trace as _,
        b"ompt_stop_trace" => stop_trace as _,
        b"ompt_advance_buffer_cursor" => advance_buffer_cursor as _,
        b"ompt_get_record_type" => get_record_type as _,
        b"ompt_get_record_ompt" => get_record_ompt as _,
        b"ompt_get_record_native" | b"ompt_get_record_abstract" => no_native_record as _,
        _ => ptr::null(),
    }
}

extern "C" fn get_device_num_procs(handle: *const Tracer) -> c_int {
    let device = Tracer::named(handle).find_map(|it| devices::get(it.number().into()).ok()?);
    device.map_or(0, |it| it.hardware.properties().compute_units as c_int)
}

/// Each device's times are moved onto the host's steady clock as they are read.
extern "C" fn get_device_time(_: *const Tracer) -> u64 {
    now()
}

/// Gives the time as `omp_get_wtime` would have.
extern "C" fn translate_time(_: *const Tracer, time: u64) -> f64 {
    static ORIGIN: LazyLock<(f64, u64)> = LazyLock::new(|| (libomp::seconds(), now()));
    ORIGIN.0 + time.wrapping_sub(ORIGIN.1).cast_signed() as f64 / 1e9
}

extern "C" fn set_trace_ompt(handle: *const Tracer, enable: c_uint, event: c_int) -> c_int {
    const EVERY_EVENT: c_int = 0;
    let is_named = |it: &Traced| [EVERY_EVENT, *it as c_int, it.paired()].contains(&event);
    let bits: u32 = Traced::ALL
        .into_iter()
        .filter(is_named)
        .map(Traced::bit)
        .sum();
    let change = |it: &Tracer| {
        match enable {
            0 => it.wanted.fetch_and(!bits, Relaxed),
            _ => it.wanted.fetch_or(bits, Relaxed),
        };
    };
    match (for_each(handle, change), bits, event) {
        (0, ..) => SET_ERROR,
        (_, 0, _) => SET_NEVER,
        (.., EVERY_EVENT) => SET_SOMETIMES,
        _ => SET_ALWAYS,
    }
}

extern "C" fn set_trace_native() -> c_int {
    SET_NEVER
}

unsafe extern "C" fn start_trace(
    handle: *const Tracer,
    request: Option<RequestBuffer>,
    complete: Option<CompleteBuffer>,
) -> c_int {
    let Some((request, complete)) = request.zip(complete) else {
        warn(format_args!(
            "the OMPT tool cannot start a trace without both of its buffer callbacks"
        ));
        return 0;
    };
    for_each(handle, |it| {
        // SAFETY: the tool has passed them for that.
        let trace = unsafe { Trace::new(it.number(), request, complete, Box::new(Timing::new())) };
        it.is_paused.store(false, Relaxed);
        it.replace(Some(trace));
    })
}

extern "C" fn pause_trace(handle: *const Tracer, begins: c_int) -> c_int {
    for_each(handle, |it| it.is_paused.store(begins != 0, Relaxed))
}

extern "C" fn flush_trace(handle: *const Tracer) -> c_int {
    for_each(handle, Tracer::flush)
}

extern "C" fn stop_trace(handle: *const Tracer) -> c_int {
    for_each(handle, Tracer::stop)
}

/// A cursor is the address of its record.
extern "C" fn advance_buffer_cursor(
    _: *const Tracer,
    buffer: usize,
    size: usize,
    cursor: usize,
    next: Option<&mut usize>,
) -> c_int {
    let has_next = |offset: usize| size.saturating_sub(offset) >= 2 * RECORD_BYTES;
    let next = next.filter(|_| cursor.checked_sub(buffer).is_some_and(has_next));
    next.map(|next| *next = cursor + RECORD_BYTES)
        .is_some()
        .into()
}

extern "C" fn get_record_type(_buffer: usize, cursor: usize) -> c_int {
    if cursor == 0 {
        RECORD_INVALID
    } else {
        RECORD_OMPT
    }
}

extern "C" fn get_record_ompt(_buffer: usize, cursor: usize) -> usize {
    cursor
}

extern "C" fn no_native_record() -> usize {
    0
}
