//! Paces a thread that polls a device.

use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_micros(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

/// Sleeps that grow slowly, so that a wait overshoots by a small share of its length.
pub struct Backoff(Duration);

impl Backoff {
    pub fn new() -> Self {
        Self(FIRST_PAUSE)
    }

    pub fn pause(&mut self) {
        std::thread::sleep(self.0);
        self.0 = (self.0 + self.0 / 16).min(LONGEST_PAUSE);
    }
}
