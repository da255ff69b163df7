//! The driver's events and streams, pooled, and what can be learnt from them of progress.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use cuda_sys::*;

use super::context::Context;
use super::driver::{cuda, is_inherited, output};
use crate::Result;
use crate::backend::Fence;
use crate::sync::Mutex;

const MAX_SPARE_STREAMS: usize = 64;
const MAX_SPARE_MARKERS: usize = 256;
/// The driver's own waits spin for ever. Past this, a sleep adds only a few percent to a wait.
const SPIN_TIME: Duration = Duration::from_millis(2);
const QUERIES_PER_YIELD: usize = 32;

/// Whether an event notes when it is reached, which costs the GPU time.
#[derive(Clone, Copy)]
pub enum Timing {
    Off,
    On,
}

/// A context's unused handles. There are no more events than were ever in use at once.
#[derive(Default)]
pub struct Spares {
    events: [Mutex<Vec<CUevent>>; 2],
    streams: Mutex<Vec<CUstream>>,
}

impl Spares {
    /// The context is current.
    pub fn destroy(&self, api: &Api) {
        for event in self.events.iter().flat_map(|pool| pool.lock().split_off(0)) {
            // SAFETY: a spare handle is alive and unused.
            unsafe { (api.cuEventDestroy_v2)(event) };
        }
        for stream in self.streams.lock().drain(..) {
            // SAFETY: as above.
            unsafe { (api.cuStreamDestroy_v2)(stream) };
        }
    }
}

fn spin(context: &Context, is_over: impl Fn() -> Result<bool>) {
    let Ok(_current) = context.enter() else {
        return;
    };
    let mut start = None;
    while (0..QUERIES_PER_YIELD).all(|_| matches!(is_over(), Ok(false)))
        && start.get_or_insert_with(Instant::now).elapsed() < SPIN_TIME
    {
        std::thread::yield_now();
    }
}

/// A recorded event. A stream that waits for one keeps what it stood for, so it can be recorded
/// again as soon as the host has no use for it.
pub struct Marker {
    context: Arc<Context>,
    pub event: CUevent,
    timing: Timing,
    is_reached: AtomicBool,
}

impl Marker {
    /// The context is current.
    pub fn record(context: &Arc<Context>, stream: CUstream, timing: Timing) -> Result<Arc<Self>> {
        let spare = context.spares.events[timing as usize].lock().pop();
        let flags = match timing {
            Timing::Off => CU_EVENT_DISABLE_TIMING,
            Timing::On => CU_EVENT_DEFAULT,
        };
        // SAFETY: the output is writable.
        let create = || output(|event| unsafe { cuda!(context, cuEventCreate(event, flags)) });
        let marker = Arc::new(Self {
            event: spare.map_or_else(create, Ok)?,
            context: Arc::clone(context),
            timing,
            is_reached: AtomicBool::new(false),
        });
        // SAFETY: both handles are alive, and belong to the current context.
        unsafe { cuda!(context, cuEventRecord(marker.event, stream))? };
        Ok(marker)
    }

    /// Whether an earlier query found it reached.
    #[inline]
    pub fn was_reached(&self) -> bool {
        self.is_reached.load(Acquire)
    }

    /// The context is current.
    pub fn is_reached(&self) -> Result<bool> {
        let context = &*self.context;
        // SAFETY: the event lives as long as `self`.
        let query = || context.is_ready(|| unsafe { (context.cuEventQuery)(self.event) });
        let is_reached = self.was_reached() || query()?;
        if is_reached {
            self.is_reached.store(true, Release);
        }
        Ok(is_reached)
    }

    /// Both are timed and reached, and the context is current.
    pub fn nanoseconds_since(&self, start: &Self) -> Result<i64> {
        // SAFETY: the events are alive, and the output is writable.
        let milliseconds: f32 = output(|out| unsafe {
            cuda!(
                self.context,
                cuEventElapsedTime(out, start.event, self.event)
            )
        })?;
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }
}

/// One stream's finished markers. Recording one again takes no allocation and no lock.
#[derive(Default)]
pub struct SpareMarkers([Vec<Arc<Marker>>; 2]);

impl SpareMarkers {
    /// Like [`Marker::record`].
    #[inline]
    pub fn record(
        &mut self,
        context: &Arc<Context>,
        stream: CUstream,
        timing: Timing,
    ) -> Result<Arc<Marker>> {
        let Some(marker) = self.0[timing as usize].pop() else {
            return Marker::record(context, stream, timing);
        };
        marker.is_reached.store(false, Relaxed);
        // SAFETY: both handles are alive, and belong to the current context.
        unsafe { cuda!(context, cuEventRecord(marker.event, stream))? };
        Ok(marker)
    }

    /// Keeps it, unless somebody else still watches it.
    #[inline]
    pub fn offer(&mut self, mut marker: Arc<Marker>) {
        let spare = &mut self.0[marker.timing as usize];
        if spare.len() < MAX_SPARE_MARKERS && Arc::get_mut(&mut marker).is_some() {
            spare.push(marker);
        }
    }
}

impl Fence for Marker {
    fn spin(&self) {
        spin(&self.context, || self.is_reached());
    }
}

impl Drop for Marker {
    #[inline]
    fn drop(&mut self) {
        // Another thread of the parent may have held the pool's lock.
        if !is_inherited() {
            let pool = &self.context.spares.events[self.timing as usize];
            pool.lock().push(self.event);
        }
    }
}

/// A stream of the driver. While nothing follows a command, this shows its end without an event.
pub struct Channel {
    context: Arc<Context>,
    pub stream: CUstream,
    /// How many calls it has been given. One thread at a time adds to it.
    given: AtomicU64,
    /// What `given` was when it was last found empty.
    drained: AtomicU64,
}

impl Channel {
    /// The context is current.
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let spare = context.spares.streams.lock().pop();
        // The other kind would wait for the program's own work on the default stream.
        let flags = CU_STREAM_NON_BLOCKING;
        // SAFETY: the output is writable.
        let create = || output(|stream| unsafe { cuda!(context, cuStreamCreate(stream, flags)) });
        Ok(Self {
            stream: spare.map_or_else(create, Ok)?,
            context: Arc::clone(context),
            given: AtomicU64::new(0),
            drained: AtomicU64::new(0),
        })
    }

    #[inline]
    pub fn given(&self) -> u64 {
        self.given.load(Acquire)
    }

    /// Follows each call that gives the stream work.
    #[inline]
    pub fn count_call(&self) {
        self.given.store(self.given.load(Relaxed) + 1, Release);
    }

    /// Whether an earlier query found all its work finished.
    #[inline]
    pub fn was_drained(&self) -> bool {
        self.drained.load(Acquire) == self.given()
    }

    /// The context is current.
    #[inline]
    pub fn is_drained(&self) -> Result<bool> {
        let (context, given) = (&*self.context, self.given());
        // SAFETY: the stream lives as long as `self`.
        let is_drained = context.is_ready(|| unsafe { (context.cuStreamQuery)(self.stream) })?;
        if is_drained {
            self.drained.store(given, Release);
        }
        Ok(is_drained)
    }
}

impl Fence for Channel {
    fn spin(&self) {
        let given = self.given();
        spin(&self.context, || {
            Ok(self.given() != given || self.is_drained()?)
        });
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        if is_inherited() {
            return;
        }
        let context = &*self.context;
        let mut spares = context.spares.streams.lock();
        if spares.len() < MAX_SPARE_STREAMS {
            return spares.push(self.stream);
        }
        drop(spares);
        if let Some(_current) = context.enter_to_release() {
            // SAFETY: the stream is alive, and nothing else has its handle.
            unsafe { (context.cuStreamDestroy_v2)(self.stream) };
        }
    }
}
