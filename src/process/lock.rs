//! The library's locks, and the order in which they are taken. Debug builds assert that order.
//!
//! They are bare futexes without poisoning, so that a panic fails one call and not every later
//! one. A lock that keeps its sleepers in a process-wide table, as `parking_lot` does, could hand
//! itself to a thread that a forked child does not have.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use rustix_futex_sync as futex;

/// A thread may take a lock only if all that it holds have an earlier rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Lets one thread end an OpenMP program.
    FatalError,
    /// The buffer that an OMPT tool has given. It is held while the tool is called.
    ToolBuffer,
    /// The pending reads of a buffer of the Rust API.
    BufferReads,
    /// An OpenMP region that is running on a GPU.
    RunningRegion,
    /// The programs that an OpenMP device has loaded.
    LoadedPrograms,
    /// OpenMP's registered programs and numbered devices.
    Registry,
    /// One shard of an OpenMP device's mappings. Several are taken in rising order.
    MappingShard,
    /// The counts of one mapping.
    Mapping,
    /// A device's registered host memory.
    Registrations,
    /// The list of queues that may have work.
    ActiveQueues,
    /// One queue.
    Queue,
    /// Keeps driver calls of one kind apart, and so is held while the driver works.
    DriverCalls,
    /// The packets of one hardware queue.
    Ring,
    /// A device's latest timed event.
    Clock,
    /// The trace file.
    Trace,
    /// One shard of the profiler's records.
    TraceRecords,
    /// Any other lock. Nothing is taken under it.
    Leaf,
}

impl Rank {
    /// These exist to make other threads wait for a slow step, and no launch or copy takes them.
    fn may_be_held_while_waiting(self) -> bool {
        matches!(
            self,
            Self::FatalError | Self::ToolBuffer | Self::BufferReads | Self::DriverCalls
        )
    }
}

const RANKS: usize = Rank::Leaf as usize + 1;

thread_local! {
    /// How many locks of each rank this thread holds. Only debug builds count.
    static HELD: [Cell<Option<(Rank, u32)>>; RANKS] = const { [const { Cell::new(None) }; _] };
}

fn held() -> impl DoubleEndedIterator<Item = Rank> {
    let held = HELD.with(|held| held.each_ref().map(Cell::get));
    held.into_iter().flatten().map(|(rank, _)| rank)
}

/// Asserts that no lock would be kept from other threads while this one waits.
#[track_caller]
pub fn assert_may_wait() {
    if cfg!(debug_assertions) {
        let kept = held().find(|rank| !rank.may_be_held_while_waiting());
        assert!(kept.is_none(), "a thread waits under a {kept:?} lock");
    }
}

/// For an exit handler. It may run in a signal handler, whose interrupted call never goes on.
pub(super) fn forget_held() {
    HELD.with(|held| held.iter().for_each(|count| count.set(None)));
}

/// Counts as one held lock while it lives.
struct Holding(#[cfg(debug_assertions)] Rank);

#[cfg(debug_assertions)]
impl Holding {
    fn count(rank: Rank, change: i32) {
        HELD.with(|held| {
            let before = held[rank as usize].get().map_or(0, |(_, count)| count);
            let count = before.saturating_add_signed(change);
            held[rank as usize].set((count > 0).then_some((rank, count)));
        });
    }
}

#[cfg(debug_assertions)]
impl Drop for Holding {
    fn drop(&mut self) {
        Self::count(self.0, -1);
    }
}

pub struct Mutex<T> {
    #[cfg(debug_assertions)]
    rank: Rank,
    inner: futex::Mutex<T>,
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Mutex<T> {
    /// A [`Rank::Leaf`].
    pub const fn new(value: T) -> Self {
        Self::ranked(Rank::Leaf, value)
    }

    pub const fn ranked(_rank: Rank, value: T) -> Self {
        Self {
            #[cfg(debug_assertions)]
            rank: _rank,
            inner: futex::Mutex::new(value),
        }
    }

    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        #[cfg(debug_assertions)]
        if let Some(last) = held().next_back() {
            let rank = self.rank;
            let is_in_order = last < rank || (last == rank && rank == Rank::MappingShard);
            let at = std::panic::Location::caller();
            assert!(
                is_in_order,
                "a {rank:?} lock is taken under a {last:?} one, at {at}"
            );
        }
        self.lock_in_any_order()
    }

    /// For a fork, which takes many of each rank. No other thread does, so they need no order.
    #[inline]
    pub(super) fn lock_in_any_order(&self) -> MutexGuard<'_, T> {
        self.guard(self.inner.lock())
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        Some(self.guard(self.inner.try_lock()?))
    }

    #[inline]
    fn guard<'a>(&self, inner: futex::MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        #[cfg(debug_assertions)]
        Holding::count(self.rank, 1);
        MutexGuard {
            inner,
            _holding: Holding(
                #[cfg(debug_assertions)]
                self.rank,
            ),
        }
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.inner.get_mut()
    }
}

pub struct MutexGuard<'a, T> {
    inner: futex::MutexGuard<'a, T>,
    _holding: Holding,
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

#[derive(Default)]
pub struct Condvar(futex::Condvar);

impl Condvar {
    pub const fn new() -> Self {
        Self(futex::Condvar::new())
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    pub fn wait<'a, T>(&self, mut guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        guard.inner = self.0.wait(guard.inner);
        guard
    }

    /// Waits until `keep_waiting` gives false or the time is up.
    pub fn wait_at_most<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        limit: Duration,
        mut keep_waiting: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        let start = Instant::now();
        while keep_waiting(&mut guard)
            && let Some(left) = limit.checked_sub(start.elapsed())
        {
            guard.inner = self.0.wait_timeout(guard.inner, left).0;
        }
        guard
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;

    static QUEUE: Mutex<()> = Mutex::ranked(Rank::Queue, ());

    #[test]
    fn locks_nest_by_rank_and_may_be_released_in_any_order() {
        let (list, leaf) = (Mutex::ranked(Rank::ActiveQueues, ()), Mutex::new(()));
        let (first, second) = (list.lock(), QUEUE.lock());
        drop(first);
        drop((second, leaf.lock()));
        drop(list.lock());
        assert_may_wait();
    }

    #[test]
    #[should_panic(expected = "a Queue lock is taken under a Leaf one")]
    fn the_wrong_order_is_refused() {
        let leaf = Mutex::new(());
        let _both = (leaf.lock(), QUEUE.lock());
    }

    #[test]
    #[should_panic(expected = "waits under")]
    fn waiting_under_a_lock_is_refused() {
        let _held = QUEUE.lock();
        crate::process::Backoff::new().pause();
    }
}
