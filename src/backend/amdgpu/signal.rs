//! Completion signals, and the pool they return to.
//!
//! Barriers, copy engines and waiters only sample a signal, so it may be re-armed only once none
//! of them can look any more. Each of them holds a reference.

use std::ptr;
use std::sync::Arc;

use hsa_sys::*;

use super::driver::{Driver, hsa, is_inherited};
use crate::Result;
use crate::backend::Fence;
use crate::process::lock::Mutex;

/// A stream takes up to this many signals from its device at a time.
const BATCH: usize = 64;
/// A waiter spins for 122 µs.
const SPINS_PER_SECOND: u64 = 8192;

/// Every signal that one GPU has made. None is destroyed before all are, so a handle that has
/// outlived its use can still be read. Their number is bounded by the most work ever pending.
struct Handles {
    driver: Arc<Driver>,
    all: Mutex<Vec<hsa_signal_t>>,
    unused: Mutex<Vec<hsa_signal_t>>,
}

impl Drop for Handles {
    fn drop(&mut self) {
        for signal in self.all.get_mut().drain(..).filter(|_| !is_inherited()) {
            // SAFETY: each `Signal` keeps `self` alive, so all have been dropped.
            unsafe { (self.driver.hsa_signal_destroy)(signal) };
        }
    }
}

type Wait = unsafe extern "C" fn(hsa_signal_t, u32, i64, u64, u32) -> i64;

/// Debian's build of an old runtime warns on stderr at each wait for our kind of signal. Waiters
/// poll it anyway.
extern "C" fn do_not_wait(_: hsa_signal_t, _: u32, _: i64, _: u64, _: u32) -> i64 {
    1
}

/// Reads 1 until its command has finished.
pub struct Signal {
    wait: Wait,
    spin_ticks: u64,
    driver: Arc<Driver>,
    pub handle: hsa_signal_t,
    home: Arc<Handles>,
}

impl Signal {
    fn new(home: &Arc<Handles>) -> Result<Self> {
        let (driver, home) = (Arc::clone(&home.driver), Arc::clone(home));
        let unused = home.unused.lock().pop();
        let mut handle = unused.unwrap_or_default();
        if unused.is_none() {
            // The other kind costs an interrupt per completion, and a process has only 4,096.
            let kind = HSA_AMD_SIGNAL_AMD_GPU_ONLY.into();
            // SAFETY: there is no consumer list, and `handle` is writable.
            unsafe {
                hsa!(
                    driver,
                    hsa_amd_signal_create(0, 0, ptr::null(), kind, &mut handle)
                )?
            };
            home.all.lock().push(handle);
        }
        Ok(Self {
            wait: if driver.is_old {
                do_not_wait
            } else {
                driver.hsa_signal_wait_scacquire
            },
            spin_ticks: driver.ticks_per_second / SPINS_PER_SECOND,
            driver,
            handle,
            home,
        })
    }

    /// No weak references exist, so a count of one cannot rise again.
    #[inline]
    pub fn is_unshared(self: &Arc<Self>) -> bool {
        let is_unshared = Arc::strong_count(self) == 1;
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        is_unshared
    }

    /// Stands in for a packet that will never finish, so that copies stop waiting for it.
    pub fn force_done(&self) {
        // SAFETY: the signal lives as long as `self`.
        unsafe { (self.driver.hsa_signal_store_screlease)(self.handle, 0) };
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        // SAFETY: the signal lives as long as `self`.
        unsafe { self.driver.is_done(self.handle) }
    }
}

impl Driver {
    /// # Safety
    /// The signal is alive.
    #[inline]
    pub unsafe fn is_done(&self, signal: hsa_signal_t) -> bool {
        // SAFETY: the caller's promise.
        unsafe { (self.hsa_signal_load_scacquire)(signal) < 1 }
    }
}

impl Fence for Signal {
    #[inline]
    fn spin(&self) {
        let (below, active) = (HSA_SIGNAL_CONDITION_LT, HSA_WAIT_STATE_ACTIVE);
        // SAFETY: the signal lives as long as `self`.
        unsafe { (self.wait)(self.handle, below, 1, self.spin_ticks, active) };
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        if !is_inherited() {
            self.home.unused.lock().push(self.handle);
        }
    }
}

/// A device's unused signals.
pub struct SignalPool {
    handles: Arc<Handles>,
    unused: Mutex<Vec<Arc<Signal>>>,
}

impl SignalPool {
    pub fn new(driver: &Arc<Driver>) -> Self {
        Self {
            handles: Arc::new(Handles {
                driver: Arc::clone(driver),
                all: Mutex::default(),
                unused: Mutex::default(),
            }),
            unused: Mutex::default(),
        }
    }

    /// A function that tells whether any of its signals belongs to an unfinished command.
    pub fn busy_test(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let handles = Arc::downgrade(&self.handles);
        move || {
            handles.upgrade().is_some_and(|handles| {
                // SAFETY: the signals live as long as `handles`.
                let is_pending = |&signal| unsafe { !handles.driver.is_done(signal) };
                handles.all.lock().iter().any(is_pending)
            })
        }
    }

    #[inline]
    pub fn take_one(&self) -> Result<Arc<Signal>> {
        let unused = self.unused.lock().pop();
        unused.map_or_else(|| Signal::new(&self.handles).map(Arc::new), Ok)
    }

    /// At least one signal that nothing else refers to.
    pub fn take(&self, most: usize) -> Result<Vec<Arc<Signal>>> {
        let mut unused = self.unused.lock();
        let rest = unused.len().saturating_sub(most.min(BATCH));
        let mut taken = unused.split_off(rest);
        drop(unused);
        if taken.is_empty() {
            taken.push(Arc::new(Signal::new(&self.handles)?));
        }
        Ok(taken)
    }

    pub fn give_back(&self, signals: impl Iterator<Item = Arc<Signal>>) {
        self.unused
            .lock()
            .extend(signals.filter(Signal::is_unshared));
    }
}
