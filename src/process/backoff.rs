//! Paces a thread that polls, where being a little late costs nothing.

use std::time::{Duration, Instant};

use super::thread;

const FIRST_PAUSE: Duration = Duration::from_micros(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

/// Sleeps that grow slowly, so that a wait overshoots by a small share of its length.
pub struct Backoff(Duration);

impl Backoff {
    #[expect(clippy::new_without_default, reason = "nothing derives one")]
    pub fn new() -> Self {
        Self(FIRST_PAUSE)
    }

    #[cfg_attr(debug_assertions, track_caller)]
    pub fn pause(&mut self) {
        thread::sleep(self.0);
        self.0 = (self.0 + self.0 / 16).min(LONGEST_PAUSE);
    }

    /// Polls until `is_busy` gives false or the time is up.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn wait_at_most(limit: Duration, mut is_busy: impl FnMut() -> bool) {
        let (start, mut backoff) = (Instant::now(), Self::new());
        while is_busy() && start.elapsed() < limit {
            backoff.pause();
        }
    }
}
