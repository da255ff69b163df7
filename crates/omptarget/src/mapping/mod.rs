//! Host data that is present on a device.

mod extra;
mod shard;
mod shared;
mod storage;
mod table;

use std::backtrace::Backtrace;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};

use offload::process::lock::{Mutex, MutexGuard, Rank};
use offload::process::thread;
use offload::runtime::Event;

use extra::ExtraReferences;
pub use shared::SharedRanges;
pub use storage::Storage;
pub use table::Table;

use crate::abi::POINTER_BYTES;
use crate::report::{Described, Variable};
use crate::settings::SETTINGS;

/// A thread makes or removes mappings for one construct at a time, so it stands for that construct.
#[derive(Clone, Copy, PartialEq)]
pub struct Owner(libc::pthread_t);

impl Owner {
    #[inline]
    pub fn current() -> Self {
        Self(thread::current_id())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// The construct that made it has not enqueued all its copies yet.
    Arriving(Owner),
    Present,
    /// Its last reference has gone. Whoever wants the data again waits until it is off the table.
    Leaving(Owner),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Clause,
    /// `declare target`: it never goes.
    Declared,
    /// `omp_target_associate_ptr`: it goes only by that routine's counterpart.
    Associated,
}

/// References of one kind. Those of regions are kept apart, since they end with a fork.
#[derive(Clone, Copy, Default)]
pub struct References {
    pub of_data: usize,
    pub of_regions: usize,
}

impl References {
    #[inline]
    pub fn total(self) -> usize {
        self.of_data + self.of_regions
    }

    #[inline]
    pub fn of(&mut self, is_region: bool) -> &mut usize {
        match is_region {
            true => &mut self.of_regions,
            false => &mut self.of_data,
        }
    }
}

pub struct State {
    pub phase: Phase,
    /// Without the extra ones, unless it comes from [`Mapping::lock_counts`].
    pub dynamic: References,
    /// Those of `ompx_hold`, which `delete` leaves alone.
    pub held: References,
    /// The copies that fill it, until they are known to have finished.
    pub filled: Option<Arc<Event>>,
    /// The device value and the target of each attached pointer, by its host address.
    attached: BTreeMap<usize, (usize, Weak<Mapping>)>,
}

impl State {
    #[inline]
    pub fn references(&mut self, is_held: bool) -> &mut References {
        match is_held {
            true => &mut self.held,
            false => &mut self.dynamic,
        }
    }

    #[inline]
    pub fn total(&self) -> usize {
        self.dynamic.total() + self.held.total()
    }
}

/// Where in the program some device memory was made or freed.
#[derive(Clone, Default)]
pub struct Moment {
    /// `file:line:column`
    pub place: Option<Arc<str>>,
    pub stack: Option<Arc<Backtrace>>,
}

impl Moment {
    pub fn now(place: Option<Arc<str>>) -> Self {
        let stack = SETTINGS
            .tracks_allocations
            .then(|| Arc::new(Backtrace::force_capture()));
        Self { place, stack }
    }
}

pub struct Mapping {
    pub host: Range<usize>,
    /// Where the object starts that `host` is a section of.
    pub base: usize,
    device_start: usize,
    pub origin: Origin,
    pub variable: Option<Variable>,
    /// Known only on a GPU, to explain its faults.
    pub made: Moment,
    pub state: Mutex<State>,
    pub extra: ExtraReferences,
    /// Whether a pointer in it was ever attached. Copies of other mappings need not take the lock.
    has_pointers: AtomicBool,
    storage: Option<Storage>,
}

impl Mapping {
    /// # Safety
    /// Both sides are valid whenever a construct copies between them.
    #[inline]
    pub unsafe fn new(
        host: Range<usize>,
        device_start: usize,
        origin: Origin,
        variable: Option<Variable>,
    ) -> Self {
        let state = State {
            phase: Phase::Present,
            dynamic: References::default(),
            held: References::default(),
            filled: None,
            attached: BTreeMap::new(),
        };
        Self {
            base: host.start,
            host,
            device_start,
            origin,
            variable,
            made: Moment::default(),
            state: Mutex::ranked(Rank::Mapping, state),
            extra: ExtraReferences::default(),
            has_pointers: AtomicBool::new(false),
            storage: None,
        }
    }

    /// One that this thread's construct is about to fill.
    ///
    /// # Safety
    /// The host's range is valid whenever a construct copies it, and `storage` is as long.
    #[inline]
    pub unsafe fn arriving(
        host: Range<usize>,
        base: usize,
        storage: Storage,
        variable: Option<Variable>,
    ) -> Self {
        // SAFETY: the caller's promise.
        let mut mapping = unsafe { Self::new(host, storage.start, Origin::Clause, variable) };
        mapping.base = base.min(mapping.host.start);
        mapping.storage = Some(storage);
        mapping.state.get_mut().phase = Phase::Arriving(Owner::current());
        mapping
    }

    #[cfg(test)]
    fn for_test(base: usize, host: Range<usize>) -> Arc<Self> {
        // SAFETY: nothing copies it.
        let mapping = unsafe { Self::new(host, 0, Origin::Associated, None) };
        Arc::new(Self { base, ..mapping })
    }

    /// Its dynamic and its held references. The first is `None` if it never goes.
    pub fn counts(&self) -> (Option<usize>, usize) {
        let state = self.state.lock();
        let dynamic = state.dynamic.total() + self.extra.count();
        (
            (!self.is_permanent()).then_some(dynamic),
            state.held.total(),
        )
    }

    /// Where the device memory starts that was allocated for it.
    pub fn allocation_start(&self) -> usize {
        self.storage
            .as_ref()
            .map_or(self.device_start, Storage::block)
    }

    pub fn device_range(&self) -> Range<usize> {
        self.device_start..self.device_start.saturating_add(self.host.len())
    }

    /// The state, with every reference in it.
    #[inline]
    pub fn lock_counts(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.dynamic.of_regions += self.extra.forbid();
        state
    }

    /// Follows [`Self::lock_counts`], if a reference is left.
    #[inline]
    pub fn unlock_counts(&self, state: MutexGuard<'_, State>) {
        if state.phase == Phase::Present && state.filled.is_none() && !self.is_permanent() {
            self.extra.allow();
        }
    }

    #[inline]
    pub fn is_permanent(&self) -> bool {
        self.origin != Origin::Clause
    }

    #[inline]
    pub fn contains(&self, range: &Range<usize>) -> bool {
        self.host.start <= range.start && range.end <= self.host.end
    }

    /// The device's counterpart of a host address, which may lie outside the mapped section.
    #[inline]
    pub fn translate(&self, address: usize) -> usize {
        self.device_start
            .wrapping_add(address.wrapping_sub(self.host.start))
    }

    pub fn describe(&self) -> Described<'_> {
        Described(self.variable.as_ref(), &self.host)
    }

    /// The part of a range that it holds.
    #[inline]
    pub fn clip(&self, range: &Range<usize>) -> Range<usize> {
        range.start.max(self.host.start)..range.end.min(self.host.end)
    }

    /// The addresses and device values of the attached pointers that lie, even partly, in a range.
    /// If the range is about to be overwritten, those whose target has gone are forgotten.
    #[inline]
    pub fn attached_in(&self, range: &Range<usize>, overwrites: bool) -> Vec<(usize, usize)> {
        if !self.has_pointers.load(Acquire) {
            return Vec::new();
        }
        let attached = &mut self.state.lock().attached;
        let around = range.start.saturating_sub(POINTER_BYTES - 1)..range.end;
        if overwrites {
            let is_dangling =
                |_: &usize, (_, target): &mut (usize, Weak<Self>)| target.strong_count() == 0;
            attached
                .extract_if(around.clone(), is_dangling)
                .for_each(drop);
        }
        attached
            .range(around)
            .map(|(&address, &(value, _))| (address, value))
            .collect()
    }

    /// Whether a pointer in it has ever been attached.
    pub fn has_pointers(&self) -> bool {
        self.has_pointers.load(Acquire)
    }

    /// Remembers the device's value of a pointer. Returns whether the device has it already.
    pub fn note_attached(&self, pointer: usize, value: usize, target: &Arc<Self>) -> bool {
        let mut state = self.state.lock();
        self.has_pointers.store(true, Release);
        let previous = state
            .attached
            .insert(pointer, (value, Arc::downgrade(target)));
        // While it arrives, its maker's copy may land on top of what another thread has attached.
        state.phase == Phase::Present && previous.is_some_and(|(old, _)| old == value)
    }

    /// In the child of a fork, where the constructs that were under way will never end.
    fn abandon_constructs(&self, state: &mut State) {
        self.extra.forbid();
        (state.dynamic.of_regions, state.held.of_regions) = (0, 0);
        if state.phase != Phase::Present || (state.total() == 0 && !self.is_permanent()) {
            state.phase = Phase::Leaving(Owner::current());
        }
    }
}
