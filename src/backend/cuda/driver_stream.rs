//! A `CUstream`, and how many calls it has been given.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use cuda_sys::*;

use super::context::Context;
use super::driver::{cuda, is_inherited, output};
use super::spin::spin;
use crate::Result;
use crate::backend::Fence;

const MAX_SPARE_STREAMS: usize = 64;

/// Waiting for it to be empty needs no event, and so serves for the last command.
pub struct DriverStream {
    context: Arc<Context>,
    pub handle: CUstream,
    /// How many calls it has been given. One thread at a time adds to it.
    given: AtomicU64,
    /// What `given` was when it was last found empty.
    drained: AtomicU64,
}

impl DriverStream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let spare = context.spares.streams.lock().pop();
        // The other kind would wait for the program's own work on the default stream.
        let flags = CU_STREAM_NON_BLOCKING;
        let create = || {
            context.enter().and_then(|_current| {
                // SAFETY: the output is writable.
                output(|stream| unsafe { cuda!(context, cuStreamCreate(stream, flags)) })
            })
        };
        Ok(Self {
            handle: spare.map_or_else(create, Ok)?,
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

    #[inline]
    pub fn is_drained(&self) -> Result<bool> {
        let (context, given) = (&*self.context, self.given());
        // SAFETY: the stream lives as long as `self`.
        let is_drained = context.is_ready(|| unsafe { (context.cuStreamQuery)(self.handle) })?;
        if is_drained {
            self.drained.store(given, Release);
        }
        Ok(is_drained)
    }
}

impl Fence for DriverStream {
    fn spin(&self) {
        let given = self.given();
        spin(&self.context, || {
            Ok(self.given() != given || self.is_drained()?)
        });
    }
}

impl Drop for DriverStream {
    fn drop(&mut self) {
        if is_inherited() {
            return;
        }
        let context = &*self.context;
        let mut spares = context.spares.streams.lock();
        if spares.len() < MAX_SPARE_STREAMS {
            return spares.push(self.handle);
        }
        drop(spares);
        if let Some(_current) = context.enter_to_release() {
            // SAFETY: the stream is alive, and nothing else has its handle.
            unsafe { (context.cuStreamDestroy_v2)(self.handle) };
        }
    }
}
