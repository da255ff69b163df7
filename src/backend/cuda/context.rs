//! One GPU's primary context, which the CUDA runtime in the same process shares.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use cuda_sys::*;

use super::driver::{Driver, FORK, cuda, is_inherited, output};
use super::memory::Releases;
use crate::process::faults;
use crate::process::lock::Mutex;
use crate::process::thread::{Uncancellable, with_signals_blocked};
use crate::{Error, Reason, Result};

pub struct Context {
    pub driver: Arc<Driver>,
    pub device: CUdevice,
    pub ordinal: i32,
    pub spares: Spares,
    pub releases: Releases,
    /// Retained on first use, since that takes time and device memory.
    handle: OnceLock<CUcontext>,
    /// The first error after which the driver refuses all work.
    fault: OnceLock<CUresult>,
}

/// Its unused handles. There are no more events than were ever in use at once.
#[derive(Default)]
pub struct Spares {
    /// Without timing, then with it.
    pub events: [Mutex<Vec<CUevent>>; 2],
    pub streams: Mutex<Vec<CUstream>>,
}

impl Spares {
    /// The context is current.
    fn destroy(&self, api: &Api) {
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

impl Deref for Context {
    type Target = Api;

    #[inline]
    fn deref(&self) -> &Api {
        &self.driver
    }
}

fn is_fatal(status: CUresult) -> bool {
    matches!(
        status,
        CUDA_ERROR_DEINITIALIZED
            | CUDA_ERROR_ECC_UNCORRECTABLE
            | CUDA_ERROR_CONTAINED
            | CUDA_ERROR_ILLEGAL_ADDRESS
            | CUDA_ERROR_LAUNCH_TIMEOUT
            | CUDA_ERROR_CONTEXT_IS_DESTROYED
            | CUDA_ERROR_ASSERT
            | CUDA_ERROR_HARDWARE_STACK_ERROR
            | CUDA_ERROR_ILLEGAL_INSTRUCTION
            | CUDA_ERROR_MISALIGNED_ADDRESS
            | CUDA_ERROR_INVALID_ADDRESS_SPACE
            | CUDA_ERROR_INVALID_PC
            | CUDA_ERROR_LAUNCH_FAILED
            | CUDA_ERROR_TENSOR_MEMORY_LEAK
            | CUDA_ERROR_MPS_CLIENT_TERMINATED
            | CUDA_ERROR_EXTERNAL_DEVICE
    )
}

impl Context {
    pub fn new(driver: &Arc<Driver>, ordinal: i32) -> Result<Self> {
        Ok(Self {
            driver: Arc::clone(driver),
            // SAFETY: the output is writable.
            device: output(|device| unsafe { cuda!(driver, cuDeviceGet(device, ordinal)) })?,
            ordinal,
            spares: Spares::default(),
            releases: Releases::new(),
            handle: OnceLock::new(),
            fault: OnceLock::new(),
        })
    }

    /// Fails if the GPU is lost, or belongs to the parent of a fork.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if !faults::any_reported() {
            return Ok(());
        }
        FORK.check()?;
        self.fault().map_or(Ok(()), |fault| Err(self.lose(fault)))
    }

    pub fn fault(&self) -> Option<CUresult> {
        self.fault.get().copied()
    }

    /// Marks the GPU as lost, and says why it is.
    #[cold]
    pub fn lose(&self, status: CUresult) -> Error {
        faults::report();
        let fault = *self.fault.get_or_init(|| status);
        let cause = match fault {
            CUDA_ERROR_DEINITIALIZED => "its driver has shut down, as the process is exiting",
            CUDA_ERROR_ILLEGAL_ADDRESS => "it had a memory fault",
            CUDA_ERROR_CONTEXT_IS_DESTROYED => "the program has reset its context",
            CUDA_ERROR_LAUNCH_FAILED | CUDA_ERROR_ILLEGAL_INSTRUCTION | CUDA_ERROR_ASSERT => {
                "a kernel trapped"
            }
            _ => "its work failed",
        };
        Error::from(Reason::DeviceLost {
            device: format!("NVIDIA GPU {}", self.ordinal),
            fault: format!("{cause}: {}", self.driver.describe(fault)),
        })
    }

    #[inline]
    pub fn outcome(&self, function: &'static str, status: CUresult) -> Result<()> {
        match status {
            CUDA_SUCCESS => Ok(()),
            _ => Err(self.failure(function, status)),
        }
    }

    #[cold]
    fn failure(&self, function: &'static str, status: CUresult) -> Error {
        if is_fatal(status) {
            self.lose(status)
        } else {
            self.driver.failure(function, status)
        }
    }

    /// Makes calls that would otherwise spoil a graph that the program is capturing, on any thread.
    #[inline]
    pub fn with_relaxed_capture<T>(&self, calls: impl FnOnce() -> T) -> T {
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the mode is valid and writable. If the driver has shut down, `calls` will notice.
        let mut exchange = || unsafe { (self.cuThreadExchangeStreamCaptureMode)(&mut mode) };
        exchange();
        let result = calls();
        exchange();
        result
    }

    /// Whether a query says that work has finished. Work that cannot be asked about never will.
    #[inline]
    pub fn is_ready(&self, query: impl Fn() -> CUresult) -> Result<bool> {
        match self.with_relaxed_capture(|| self.by_handle(query)) {
            CUDA_SUCCESS => Ok(true),
            CUDA_ERROR_NOT_READY => Ok(false),
            status => Err(self.lose(status)),
        }
    }

    #[inline]
    pub fn handle(&self) -> Result<CUcontext> {
        self.handle.get().copied().map_or_else(|| self.retain(), Ok)
    }

    pub fn is_retained(&self) -> bool {
        self.handle.get().is_some()
    }

    #[cold]
    fn retain(&self) -> Result<CUcontext> {
        let _uncancellable = Uncancellable::new();
        // SAFETY: the output is writable, and a thread that came second gives its reference back.
        with_signals_blocked(|| unsafe {
            let handle = output(|out| cuda!(self, cuDevicePrimaryCtxRetain(out, self.device)))?;
            if self.handle.set(handle).is_err() {
                (self.cuDevicePrimaryCtxRelease_v2)(self.device);
            }
            Ok(handle)
        })
    }

    /// Makes it the calling thread's current context, for as long as the result lives.
    #[inline]
    pub fn enter(&self) -> Result<Current<'_>> {
        self.check()?;
        self.make_current()
    }

    /// Makes it the calling thread's current context for good.
    pub fn leave_current(&self) -> Result<()> {
        self.check()?;
        let handle = self.handle()?;
        // SAFETY: the context is retained.
        unsafe { cuda!(self, cuCtxSetCurrent(handle)) }
    }

    /// For giving things back, which is tried on a lost GPU too.
    pub fn enter_to_release(&self) -> Option<Current<'_>> {
        let is_usable = self.is_retained() && !is_inherited();
        is_usable.then(|| self.make_current().ok())?
    }

    #[inline]
    fn make_current(&self) -> Result<Current<'_>> {
        let handle = self.handle()?;
        // SAFETY: the context is retained.
        unsafe { cuda!(self, cuCtxPushCurrent_v2(handle)) }?;
        Ok(Current(self, PhantomData))
    }

    /// Makes a call that names its stream or event. `cuda.h` asks for no current context there,
    /// but lets a driver refuse without one.
    #[inline]
    pub fn by_handle(&self, call: impl Fn() -> CUresult) -> CUresult {
        match call() {
            CUDA_ERROR_INVALID_CONTEXT => self.again_inside(&call),
            status => status,
        }
    }

    #[cold]
    fn again_inside(&self, call: &dyn Fn() -> CUresult) -> CUresult {
        let _current = self.make_current();
        call()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let Some(current) = self.enter_to_release() else {
            return;
        };
        self.release_now();
        self.spares.destroy(self);
        drop(current);
        // SAFETY: it balances `retain`, and all that was made in the context is gone.
        unsafe { (self.cuDevicePrimaryCtxRelease_v2)(self.device) };
    }
}

/// Puts the thread's own context back. It stays on that thread.
pub struct Current<'a>(&'a Context, PhantomData<*const ()>);

impl Drop for Current<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this thread pushed it, and the output is writable.
        unsafe { (self.0.cuCtxPopCurrent_v2)(&mut CUcontext::default()) };
    }
}
