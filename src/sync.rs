//! The library's locks: bare futexes, without poisoning, so that a panic fails one call and not
//! every later one.
//!
//! A lock that keeps its sleepers in a process-wide table, as `parking_lot` does, could hand itself
//! to a thread that a forked child does not have.

use std::time::{Duration, Instant};

pub(crate) use rustix_futex_sync::{Condvar, Mutex, MutexGuard};

/// Waits until `keep_waiting` gives false or the time is up.
pub(crate) fn wait_at_most<'a, T>(
    condition: &Condvar,
    mut guard: MutexGuard<'a, T>,
    limit: Duration,
    mut keep_waiting: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    let start = Instant::now();
    while keep_waiting(&mut guard)
        && let Some(left) = limit.checked_sub(start.elapsed())
    {
        guard = condition.wait_timeout(guard, left).0;
    }
    guard
}
