//! The profiler: a line for each kernel, and a trace of every thread and queue.
//!
//! It is a subscriber of [`crate::observe`]. Events become small records in a buffer, which a thread of
//! ours turns into rows of the trace file.

mod arrows;
mod buffer;
mod counters;
mod ending;
mod file;
mod flusher;
mod kernels;
mod names;
mod path;
mod preload;
mod preload_abi;
mod recorder;
mod row;
mod settings;
mod ticks;
mod totals;
mod trace;
mod writer;

use std::cell::Cell;

use crate::observe::{Event, Subscriber, Subscription, Topics};
use crate::process::exit;
use crate::process::fork::Participant;
use crate::process::lock::{Mutex, Rank};
use counters::KernelLines;
use ending::Ending;
pub use names::{function_name, kernel_name, region_of};
pub use preload::was_freed;
use recorder::Recorder;
pub use recorder::note;
use settings::Settings;
pub use settings::rank;
use trace::Trace;

static KERNEL_LINES: Subscription = Subscription::new(&KernelLines);
static RECORDER: Subscription = Subscription::new(&Recorder);
static HOUSEKEEPING: Subscription = Subscription::new(&Housekeeping);

/// Once opened, the trace stays open for the life of the process, across shutdowns.
static TRACE: Mutex<Option<Trace>> = Mutex::ranked(Rank::Trace, None);

/// A child leaves the parent's rows and file alone, and starts its own if it records anything.
static FORK: Participant = Participant {
    rank: Rank::Trace,
    freeze: |frozen| {
        frozen.lock(&TRACE, |trace| *trace = trace.take().map(Trace::for_child));
        buffer::freeze(frozen);
        frozen.afterwards_in_child(kernels::forget_launches);
    },
};
static FORK_LEAVES: Participant = Participant {
    rank: Rank::Leaf,
    freeze: |frozen| {
        counters::freeze(frozen);
        flusher::freeze(frozen);
    },
};

thread_local! {
    static IS_WRITING: Cell<bool> = const { Cell::new(false) };
}

/// Runs code that takes the trace's locks. It is left out in a signal handler that has interrupted
/// such code, and perhaps called `exit`.
fn with_locks(work: impl FnOnce()) {
    if !IS_WRITING.replace(true) {
        work();
        IS_WRITING.set(false);
    }
}

fn is_recording() -> bool {
    !RECORDER.topics().is_empty()
}

fn with_trace(work: fn(&mut Trace)) {
    with_locks(|| TRACE.lock().iter_mut().for_each(work));
}

/// Subscribes as the environment asks, and opens the trace. It comes before the runtime starts.
pub fn start() {
    let settings = Settings::read();
    if !settings.prints_kernels && settings.trace.is_none() {
        return KERNEL_LINES.set(Topics::empty());
    }
    FORK.register();
    FORK_LEAVES.register();
    let times = Topics::LAUNCHES | Topics::DEVICE_TIMES;
    KERNEL_LINES.set(match settings.prints_kernels {
        true => times,
        false => Topics::empty(),
    });
    let mut is_new = false;
    if let Some(settings) = settings.trace {
        static CLOSE: fn() = || {
            RECORDER.set(Topics::empty());
            with_trace(Trace::close);
        };
        exit::add_last_handler(&CLOSE);
        let mut trace = TRACE.lock();
        is_new = trace.is_none() && trace.insert(Trace::new(settings)).open();
        if is_new {
            RECORDER.set(times | Topics::CALLS | Topics::MEMORY | Topics::OTHER_WORK);
        }
        Ending::None.note();
    }
    HOUSEKEEPING.set(Topics::empty());
    flusher::allow();
    if is_new {
        preload::attach();
    }
}

/// Gets only the events that every subscriber gets.
struct Housekeeping;

impl Subscriber for Housekeeping {
    fn on_event(&self, event: &Event<'_>) {
        if let Event::Stop = event {
            flusher::stop();
        }
        with_trace(Trace::settle);
        if let Event::Stop = event {
            Ending::Shutdown.note();
        }
    }
}
