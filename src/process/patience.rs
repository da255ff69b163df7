//! Paces a thread that waits for a device, so that it is late by under 0.5% of the wait.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::{lock, thread};
use crate::environment;

/// The system's shortest sleep makes a thread about 60 µs late, which is too much before this.
const DEFAULT_SPIN_TIME: Duration = Duration::from_millis(25);
const SLEEPS_PER_WAIT: u32 = 256;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

static SPIN_TIME: LazyLock<Duration> = LazyLock::new(|| {
    let given = environment::parse("OFFLOAD_SPIN_MICROSECONDS", "a number", environment::number);
    given.map_or(DEFAULT_SPIN_TIME, Duration::from_micros)
});

/// When a wait began.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Patience(Instant);

impl Patience {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn elapsed(self) -> Duration {
        self.0.elapsed()
    }

    /// Returns whether the wait is still young enough to spin.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn pause(self) -> bool {
        let elapsed = self.elapsed();
        let spins = elapsed < *SPIN_TIME;
        if spins {
            lock::assert_may_wait();
            std::thread::yield_now();
        } else {
            thread::sleep((elapsed / SLEEPS_PER_WAIT).min(LONGEST_SLEEP));
        }
        spins
    }
}
