//! Host data that is present on a device.

mod dump;
mod extra;
mod listing;
mod table;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};

use offload::runtime::Event;
use rustix_futex_sync::{Mutex, MutexGuard};

pub use dump::{LIBRARY_PLACE, print_table, tell_table};
use extra::ExtraReferences;
pub use table::Table;

use crate::abi::POINTER_BYTES;
use crate::device::{Moment, Session, Storage};
use crate::report::{Described, Result, Variable};

/// Names a construct while it runs.
#[derive(Clone, Copy, PartialEq)]
pub struct ConstructId(pub usize);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// The construct that made it has not enqueued all its copies yet.
    Arriving(ConstructId),
    Present,
    /// Its last reference has gone. Whoever wants the data again waits until it is off the table.
    Leaving(ConstructId),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Clause,
    /// A member whose parent was absent. Unlike other members, it counts.
    Member,
    /// `declare target`: it never goes.
    Declared,
    /// `omp_target_associate_ptr`: it goes only by that routine's counterpart.
    Associated,
}

pub struct State {
    pub phase: Phase,
    /// Without the extra ones, unless it comes from [`Mapping::lock_counts`].
    pub references: usize,
    /// Those of `ompx_hold`, which `delete` leaves alone.
    pub held_references: usize,
    /// The copies that fill it, until they are known to have finished.
    pub filled: Option<Arc<Event>>,
    /// The device value and the target of each attached pointer, by its host address.
    attached: BTreeMap<usize, (usize, Weak<Mapping>)>,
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

/// A mapping's references at one moment.
#[derive(Clone, Copy)]
pub struct Counts {
    /// `None` for a mapping that never goes.
    pub dynamic: Option<usize>,
    pub held: usize,
}

impl Counts {
    pub fn dynamic_text(self) -> String {
        self.dynamic.map_or("INF".into(), |count| count.to_string())
    }
}

impl Mapping {
    #[inline]
    pub fn new(
        host: Range<usize>,
        base: usize,
        storage: Storage,
        origin: Origin,
        (variable, made): (Option<Variable>, Moment),
        maker: ConstructId,
    ) -> Self {
        Self {
            base: base.min(host.start),
            host,
            device_start: storage.start,
            origin,
            variable,
            made,
            state: State::new(Phase::Arriving(maker)),
            extra: ExtraReferences::default(),
            has_pointers: AtomicBool::new(false),
            storage: Some(storage),
        }
    }

    /// For a declared variable, which has a name, or for associated memory.
    pub fn permanent(host: Range<usize>, device_start: usize, name: Option<&str>) -> Arc<Self> {
        let origin = if name.is_some() {
            Origin::Declared
        } else {
            Origin::Associated
        };
        Arc::new(Self {
            base: host.start,
            host,
            device_start,
            origin,
            variable: name.map(Variable::named),
            made: Moment::default(),
            state: State::new(Phase::Present),
            extra: ExtraReferences::default(),
            has_pointers: AtomicBool::new(false),
            storage: None,
        })
    }

    /// For messages.
    pub fn counts(&self) -> Counts {
        let state = self.state.lock();
        Counts {
            dynamic: (!self.is_permanent()).then(|| state.references + self.extra.count()),
            held: state.held_references,
        }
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
        state.references += self.extra.forbid();
        state
    }

    /// Follows [`Self::lock_counts`], if a reference is left.
    #[inline]
    pub fn unlock_counts(&self, state: MutexGuard<'_, State>) {
        if state.phase == Phase::Present && state.filled.is_none() {
            self.extra.allow();
        }
    }

    #[inline]
    pub fn is_permanent(&self) -> bool {
        matches!(self.origin, Origin::Declared | Origin::Associated)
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

    #[inline]
    fn clip(&self, range: &Range<usize>) -> Range<usize> {
        range.start.max(self.host.start)..range.end.min(self.host.end)
    }

    /// The attached pointers that lie, even partly, in a range. Those whose target has gone end
    /// here if they are about to be overwritten.
    #[inline]
    fn attached_in(&self, range: &Range<usize>, overwrites: bool) -> Vec<(usize, usize)> {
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

    /// Copies the mapped part of a range to the device. Attached pointers keep their device values.
    #[inline]
    pub fn copy_in(&self, session: &mut Session, range: &Range<usize>) -> Result {
        let range = self.clip(range);
        if range.is_empty() {
            return Ok(());
        }
        let (to, attached) = (self.translate(range.start), self.attached_in(&range, true));
        session
            .device
            .tell_upload(to, range.start, range.len(), self.variable.as_ref());
        if attached.is_empty() {
            return session.upload(to, range.start, range.len());
        }
        // SAFETY: the program has mapped this range.
        let mut bytes = unsafe { host_bytes(&range) }.to_vec();
        for (address, value) in attached {
            for (address, byte) in (address..)
                .zip(value.to_ne_bytes())
                .filter(|(at, _)| range.contains(at))
            {
                bytes[address - range.start] = byte;
            }
        }
        session.upload_owned(to, bytes)
    }

    /// Copies the mapped part of a range to the host. Attached pointers keep their host values.
    #[inline]
    pub fn copy_out(&self, session: &mut Session, range: &Range<usize>) -> Result {
        let range = self.clip(range);
        if range.is_empty() {
            return Ok(());
        }
        let from = self.translate(range.start);
        session
            .device
            .tell_download(range.start, from, range.len(), self.variable.as_ref());
        let untouched = self
            .attached_in(&range, false)
            .into_iter()
            .map(|(address, _)| address);
        session.download(range.start, from, range.len(), untouched.collect())
    }

    /// Sets the device's copy of the pointer that starts `place`. Any bytes behind it, as in a
    /// Fortran descriptor, are copied from the host.
    pub fn attach(
        &self,
        session: &mut Session,
        place: &Range<usize>,
        value: usize,
        target: &Arc<Self>,
    ) -> Result {
        let mut state = self.state.lock();
        self.has_pointers.store(true, Release);
        let previous = state
            .attached
            .insert(place.start, (value, Arc::downgrade(target)));
        // While it arrives, its maker's copy may land on top of what another thread has attached.
        let is_set = state.phase == Phase::Present && previous.is_some_and(|(old, _)| old == value);
        drop(state);
        if is_set && place.len() == POINTER_BYTES {
            return Ok(());
        }
        self.copy_in(session, place)
    }

    /// Makes the session's later work follow the copies that fill this mapping.
    #[inline(always)]
    pub fn await_contents(state: &mut State, session: &mut Session) -> Result {
        match &state.filled {
            Some(event) if event.is_complete()? => state.filled = None,
            Some(event) => session.wait_for(event)?,
            None => {}
        }
        Ok(())
    }
}

impl State {
    #[inline]
    fn new(phase: Phase) -> Mutex<Self> {
        Mutex::new(Self {
            phase,
            references: 0,
            held_references: 0,
            filled: None,
            attached: BTreeMap::new(),
        })
    }
}

/// # Safety
/// The range is valid host memory.
pub unsafe fn host_bytes<'a>(range: &Range<usize>) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance(range.start), range.len())
    }
}
