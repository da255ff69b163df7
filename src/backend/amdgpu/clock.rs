//! Reads the times of finished commands, and puts them on the host's clock.

use std::ops::Range;
use std::sync::Arc;

use hsa_sys::*;

use super::driver::{Driver, hsa};
use super::signal::Signal;
use crate::process::lock::Mutex;
use crate::{Result, observe};

/// The two clocks drift apart, so they are compared again after this long.
const ALIGNMENT_SECONDS: u64 = 1;
/// Of this many comparisons the quickest is kept: the thread may be descheduled during one.
const ALIGNMENT_TRIES: usize = 4;

/// One moment, on both clocks.
#[derive(Clone, Copy, Default)]
pub struct Alignment {
    ticks: u64,
    host: u64,
    nanoseconds_per_tick: f64,
    /// The first tick that it is too old for.
    expiry: u64,
}

impl Alignment {
    fn to_host(self, ticks: u64) -> u64 {
        let since = ticks.wrapping_sub(self.ticks) as i64 as f64 * self.nanoseconds_per_tick;
        self.host.saturating_add_signed(since as i64)
    }
}

/// One GPU's view of the driver's clock.
pub struct Clock {
    driver: Arc<Driver>,
    agent: hsa_agent_t,
    alignment: Mutex<Alignment>,
}

impl Clock {
    pub fn new(driver: &Arc<Driver>, agent: hsa_agent_t) -> Self {
        Self {
            driver: Arc::clone(driver),
            agent,
            alignment: Mutex::default(),
        }
    }

    fn packet_ticks(&self, signal: &Signal) -> Result<Range<u64>> {
        let mut time = hsa_amd_profiling_dispatch_time_t::default();
        // SAFETY: the signal is alive, and `time` is writable.
        unsafe {
            hsa!(
                self.driver,
                hsa_amd_profiling_get_dispatch_time(self.agent, signal.handle, &mut time)
            )?
        };
        Ok(time.start..time.end)
    }

    fn copy_ticks(&self, signal: &Signal) -> Result<Range<u64>> {
        let mut time = hsa_amd_profiling_async_copy_time_t::default();
        // SAFETY: the signal is alive, and `time` is writable.
        unsafe {
            hsa!(
                self.driver,
                hsa_amd_profiling_get_async_copy_time(signal.handle, &mut time)
            )?
        };
        Ok(time.start..time.end)
    }

    /// When the packet that completed `signal` ended, in nanoseconds of the driver's clock.
    pub fn packet_end(&self, signal: &Signal) -> Result<u64> {
        let ticks = u128::from(self.packet_ticks(signal)?.end);
        Ok((ticks * 1_000_000_000 / u128::from(self.driver.ticks_per_second)) as u64)
    }

    /// When the packet or copy that completed `signal` ran, on the host's clock. `known` is the
    /// caller's copy of the latest alignment, which saves a lock.
    #[inline]
    pub fn host_times(
        &self,
        signal: &Signal,
        is_copy: bool,
        known: &mut Alignment,
    ) -> Result<Range<u64>> {
        let ticks = if is_copy {
            self.copy_ticks(signal)
        } else {
            self.packet_ticks(signal)
        }?;
        if ticks.end >= known.expiry {
            *known = self.alignment_at(ticks.end)?;
        }
        Ok(known.to_host(ticks.start)..known.to_host(ticks.end))
    }

    #[cold]
    fn alignment_at(&self, ticks: u64) -> Result<Alignment> {
        let mut latest = self.alignment.lock();
        if ticks >= latest.expiry {
            *latest = self.align()?;
        }
        Ok(*latest)
    }

    fn align(&self) -> Result<Alignment> {
        let ticks_per_second = self.driver.ticks_per_second;
        let mut best = (u64::MAX, Alignment::default());
        for _ in 0..ALIGNMENT_TRIES {
            let before = observe::now();
            let ticks = self.driver.system_info(HSA_SYSTEM_INFO_TIMESTAMP)?;
            let uncertainty = observe::now() - before;
            if uncertainty < best.0 {
                best = (
                    uncertainty,
                    Alignment {
                        ticks,
                        host: before + uncertainty / 2,
                        nanoseconds_per_tick: 1e9 / ticks_per_second as f64,
                        expiry: ticks + ALIGNMENT_SECONDS * ticks_per_second,
                    },
                );
            }
        }
        Ok(best.1)
    }
}
