//! The driver's events, which mark points in a stream.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use cuda_sys::*;

use super::context::Context;
use super::driver::{cuda, is_inherited, output};
use super::spin::spin;
use crate::Result;
use crate::backend::Fence;

const MAX_SPARE_EVENTS: usize = 256;

/// Whether an event notes when it is reached, which costs the GPU time.
#[derive(Clone, Copy)]
pub enum Timing {
    Off,
    On,
}

/// A recorded event. A stream that waits for one keeps what it stood for, so it can be recorded
/// again as soon as the host has no use for it.
pub struct Event {
    context: Arc<Context>,
    pub handle: CUevent,
    timing: Timing,
    is_reached: AtomicBool,
}

impl Event {
    pub fn record(context: &Arc<Context>, stream: CUstream, timing: Timing) -> Result<Arc<Self>> {
        let spare = context.spares.events[timing as usize].lock().pop();
        let flags = match timing {
            Timing::Off => CU_EVENT_DISABLE_TIMING,
            Timing::On => CU_EVENT_DEFAULT,
        };
        let create = || {
            context.enter().and_then(|_current| {
                // SAFETY: the output is writable.
                output(|event| unsafe { cuda!(context, cuEventCreate(event, flags)) })
            })
        };
        let event = Arc::new(Self {
            handle: spare.map_or_else(create, Ok)?,
            context: Arc::clone(context),
            timing,
            is_reached: AtomicBool::new(false),
        });
        event.record_in(stream)?;
        Ok(event)
    }

    #[inline]
    fn record_in(&self, stream: CUstream) -> Result<()> {
        let context = &*self.context;
        // SAFETY: both handles are alive.
        let record = || unsafe { (context.cuEventRecord)(self.handle, stream) };
        context.outcome("cuEventRecord", context.by_handle(record))
    }

    /// Whether an earlier query found it reached.
    #[inline]
    pub fn was_reached(&self) -> bool {
        self.is_reached.load(Acquire)
    }

    pub fn is_reached(&self) -> Result<bool> {
        let context = &*self.context;
        // SAFETY: the event lives as long as `self`.
        let query = || context.is_ready(|| unsafe { (context.cuEventQuery)(self.handle) });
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
                cuEventElapsedTime(out, start.handle, self.handle)
            )
        })?;
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }
}

/// One stream's finished events. Recording one again takes no allocation and no lock.
#[derive(Default)]
pub struct SpareEvents([Vec<Arc<Event>>; 2]);

impl SpareEvents {
    /// Like [`Event::record`].
    #[inline]
    pub fn record(
        &mut self,
        context: &Arc<Context>,
        stream: CUstream,
        timing: Timing,
    ) -> Result<Arc<Event>> {
        let Some(event) = self.0[timing as usize].pop() else {
            return Event::record(context, stream, timing);
        };
        event.is_reached.store(false, Relaxed);
        event.record_in(stream)?;
        Ok(event)
    }

    /// Keeps it, unless somebody else still watches it.
    #[inline]
    pub fn offer(&mut self, mut event: Arc<Event>) {
        let spare = &mut self.0[event.timing as usize];
        if spare.len() < MAX_SPARE_EVENTS && Arc::get_mut(&mut event).is_some() {
            spare.push(event);
        }
    }
}

impl Fence for Event {
    fn spin(&self) {
        spin(&self.context, || self.is_reached());
    }
}

impl Drop for Event {
    #[inline]
    fn drop(&mut self) {
        // Another thread of the parent may have held the pool's lock.
        if !is_inherited() {
            let pool = &self.context.spares.events[self.timing as usize];
            pool.lock().push(self.handle);
        }
    }
}
