//! Asks the driver again and again, for a moment.

use std::time::{Duration, Instant};

use super::context::Context;
use crate::Result;

/// The driver's own waits spin for ever. Past this, a sleep adds only a few percent to a wait.
const SPIN_TIME: Duration = Duration::from_millis(2);
const QUERIES_PER_YIELD: usize = 32;

pub fn spin(context: &Context, is_over: impl Fn() -> Result<bool>) {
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
