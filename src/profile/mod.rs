//! The profiler: a line for each kernel, and a trace of every thread and queue.
//!
//! The layers above describe calls as [`Span`]s and device work as [`Activity`]s. Those become
//! small records in a buffer, which a thread of ours turns into rows of the trace file.

mod activity;
mod arrows;
mod buffer;
mod file;
mod flusher;
mod names;
mod path;
mod row;
mod settings;
mod span;
mod ticks;
mod totals;
mod trace;
mod writer;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use activity::{Activity, Direction, Kind, Track};
pub use names::{DeviceLabel, KernelName};
pub use span::Span;

use crate::sync::{Mutex, MutexGuard};
use settings::Settings;
use trace::Trace;

static PRINTS_KERNELS: AtomicBool = AtomicBool::new(false);
static IS_TRACING: AtomicBool = AtomicBool::new(false);

/// Once opened, the trace stays open for the life of the process, across shutdowns.
static TRACE: Mutex<Option<Trace>> = Mutex::new(None);

/// Whether device work is timed at all.
#[inline]
pub fn is_on() -> bool {
    is_tracing() || PRINTS_KERNELS.load(Relaxed)
}

/// Whether a trace is being written.
#[inline]
pub fn is_tracing() -> bool {
    IS_TRACING.load(Relaxed)
}

/// The host's clock, in nanoseconds.
#[inline]
pub fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Reads the environment and opens the trace. `poll` has devices report the work they finished.
pub fn start(poll: fn()) {
    let settings = Settings::read();
    PRINTS_KERNELS.store(settings.prints_kernels, Relaxed);
    if let Some(settings) = settings.trace {
        let mut trace = TRACE.lock();
        if trace.is_none() {
            IS_TRACING.store(trace.insert(Trace::new(settings)).open(), Relaxed);
        }
    }
    if is_on() {
        flusher::allow(poll);
    }
}

/// Ends the profiler's thread, and writes what has been recorded.
pub fn stop() {
    flusher::stop();
    settle();
}

fn flush() {
    if let Some(trace) = &mut *TRACE.lock() {
        trace.flush();
    }
}

/// Writes what has been recorded, and leaves the file as if no more were to come.
pub fn settle() {
    if let Some(trace) = &mut *TRACE.lock() {
        trace.settle();
    }
}

/// Runs after exit handlers, and after the destructors of the libraries that use this one.
#[used]
#[unsafe(link_section = ".fini_array")]
static CLOSE_AT_EXIT: extern "C" fn() = {
    extern "C" fn close() {
        if IS_TRACING.swap(false, Relaxed) {
            std::panic::catch_unwind(|| TRACE.lock().as_mut().map(Trace::close)).ok();
        }
    }
    close
};

/// The profiler's locks, held while the process forks.
pub struct Frozen {
    names: MutexGuard<'static, names::Names>,
    flusher: MutexGuard<'static, flusher::State>,
    trace: MutexGuard<'static, Option<Trace>>,
    shards: Vec<MutexGuard<'static, buffer::Batch>>,
}

pub fn freeze() -> Frozen {
    Frozen {
        names: names::lock(),
        flusher: flusher::lock(),
        trace: TRACE.lock(),
        shards: buffer::lock_all(),
    }
}

impl Frozen {
    /// In the child, which leaves the parent's rows and file alone, and starts its own if it
    /// records anything.
    pub fn start_afresh(&mut self) {
        span::forget_thread();
        self.names.restart_launch_ids();
        self.flusher.forget_thread();
        self.shards.iter_mut().for_each(|shard| shard.clear());
        *self.trace = self.trace.take().map(Trace::for_child);
    }
}
