//! What lies at each address that the runtime knows.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::cache::Block;
use crate::runtime::program::Loaded;
use crate::runtime::queue::active::Epoch;
use crate::runtime::{Address, BackendKind, Device, MemoryKind};
use crate::sync::{Mutex, MutexGuard};

/// How many recent answers each thread remembers.
const REMEMBERED: usize = 4;

static SPACE: Mutex<AddressSpace> = Mutex::new(AddressSpace {
    regions: BTreeMap::new(),
    devices: Vec::new(),
});
/// Rises with every change, which voids what threads remember.
static VERSION: AtomicU64 = AtomicU64::new(1);

thread_local! {
    static RECENT: [Cell<Answer>; REMEMBERED] = const { [const { Cell::new(Answer::NONE) }; REMEMBERED] };
}

pub struct AddressSpace {
    /// By the start of their blocks. They never overlap.
    regions: BTreeMap<usize, Region>,
    devices: Vec<Weak<Device>>,
}

pub(super) struct Region {
    pub base: Address,
    pub size: usize,
    pub kind: MemoryKind,
    pub device: Arc<Device>,
    /// An allocation's block may start before `base` and end after `size`.
    pub extent: Range<usize>,
    pub content: Content,
}

pub(super) enum Content {
    Allocation(Block, Epoch),
    /// A variable and its program, or the device's view of registered memory.
    Global(Weak<Loaded>),
    /// Its block is cached or waits for work. Nobody else can have the address meanwhile, so any
    /// use of it is a mistake.
    Freed,
}

impl Region {
    pub fn is_allocation(&self) -> bool {
        matches!(self.content, Content::Allocation(..))
    }

    /// Adds it to its device's allocated bytes in the trace, or with a sign of -1 takes it out.
    #[inline]
    fn count(&self, sign: i64) {
        if let Some(label) = self.device.label
            && self.is_allocation()
        {
            label.count_bytes(sign * self.size as i64);
        }
    }

    fn summary(&self) -> Summary {
        Summary {
            base: self.base,
            size: self.size,
            kind: self.kind,
            backend: self.device.kind(),
            device: Arc::as_ptr(&self.device),
            is_allocation: self.is_allocation(),
            is_freed: matches!(self.content, Content::Freed),
        }
    }
}

/// What a copy needs to know of a [`Region`].
#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub base: Address,
    pub size: usize,
    pub kind: MemoryKind,
    pub backend: BackendKind,
    /// Only for comparing.
    pub device: *const Device,
    pub is_allocation: bool,
    pub is_freed: bool,
}

/// A region, or the gap between two.
#[derive(Clone, Copy)]
struct Answer {
    version: u64,
    start: usize,
    end: usize,
    region: Option<Summary>,
}

impl Answer {
    const NONE: Self = Self {
        version: 0,
        start: 0,
        end: 0,
        region: None,
    };
}

impl AddressSpace {
    /// The lock makes this thread the only writer.
    #[inline]
    fn note_change(&mut self) {
        VERSION.store(VERSION.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }

    pub(super) fn find(&self, address: Address) -> Option<&Region> {
        let (_, region) = self.regions.range(..=address.get()).next_back()?;
        region.extent.contains(&address.get()).then_some(region)
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, region: Region) {
        self.note_change();
        region.count(1);
        // A block from the cache has its entry still.
        match self.regions.get_mut(&region.extent.start) {
            Some(freed) => *freed = region,
            None => drop(self.regions.insert(region.extent.start, region)),
        }
    }

    /// Ends the allocation that starts at `base`, and returns its block.
    pub(super) fn mark_freed(&mut self, base: Address) -> Option<(Block, Epoch)> {
        let (_, region) = self.regions.range_mut(..=base.get()).next_back()?;
        if region.base != base || !region.is_allocation() {
            return None;
        }
        region.count(-1);
        let content = std::mem::replace(&mut region.content, Content::Freed);
        self.note_change();
        match content {
            Content::Allocation(block, since) => Some((block, since)),
            _ => None,
        }
    }

    pub(super) fn take_all(&mut self) -> impl Sized + use<> {
        self.regions.values().for_each(|region| region.count(-1));
        self.note_change();
        (
            std::mem::take(&mut self.regions),
            std::mem::take(&mut self.devices),
        )
    }

    pub fn devices(&self) -> Vec<Arc<Device>> {
        self.devices.iter().filter_map(Weak::upgrade).collect()
    }

    fn answer(&self, address: Address) -> Answer {
        let region = self.find(address);
        let Range { start, end } =
            region
                .map(|region| region.extent.clone())
                .unwrap_or_else(|| {
                    let below = self.regions.range(..=address.get()).next_back();
                    let above = self.regions.range(address.get()..).next();
                    below.map_or(0, |(_, region)| region.extent.end)
                        ..above.map_or(usize::MAX, |(&start, _)| start)
                });
        Answer {
            version: VERSION.load(Ordering::Relaxed),
            start,
            end,
            region: region.map(Region::summary),
        }
    }
}

pub fn lock() -> MutexGuard<'static, AddressSpace> {
    SPACE.lock()
}

/// The region around `address`. Asking again takes no lock until something is allocated or freed.
#[inline]
pub(super) fn summary(address: Address) -> Option<Summary> {
    Recent::of_this_thread().summary(address)
}

/// A thread's latest answers. It cannot leave that thread.
#[derive(Clone, Copy)]
pub(super) struct Recent(&'static [Cell<Answer>; REMEMBERED]);

impl Recent {
    #[inline(always)]
    pub fn of_this_thread() -> Self {
        // SAFETY: the variable has no destructor, so it lasts as long as its thread.
        Self(unsafe { &*RECENT.with(std::ptr::from_ref) })
    }

    #[inline(always)]
    pub fn summary(self, address: Address) -> Option<Summary> {
        let version = VERSION.load(Ordering::Relaxed);
        let known = self.0.iter().find(|known| {
            let known = known.get();
            (known.start..known.end).contains(&address.get()) && known.version == version
        });
        known.unwrap_or_else(|| self.look_up(address)).get().region
    }

    #[cold]
    fn look_up(self, address: Address) -> &'static Cell<Answer> {
        let answer = SPACE.lock().answer(address);
        self.0
            .iter()
            .fold(answer, |newer, slot| slot.replace(newer));
        &self.0[0]
    }
}

/// Makes devices known as possible owners of memory that others allocated.
pub fn add_devices(devices: &[Arc<Device>]) {
    SPACE
        .lock()
        .devices
        .extend(devices.iter().map(Arc::downgrade));
}

/// Has copies to and from a variable checked. False if it is empty or overlaps a known one.
pub fn add_global(device: &Arc<Device>, base: Address, size: usize, program: Weak<Loaded>) -> bool {
    let mut space = SPACE.lock();
    let around = space.answer(base);
    let fits = around.region.is_none() && (1..=around.end - base.get()).contains(&size);
    if fits {
        space.insert(Region {
            base,
            size,
            kind: MemoryKind::Device,
            device: Arc::clone(device),
            extent: base.get()..base.get() + size,
            content: Content::Global(program),
        });
    }
    fits
}

/// Forgets a freed block that is about to go back to its backend, or undoes [`add_global`].
pub fn forget(start: Address) {
    let mut space = SPACE.lock();
    space.note_change();
    let _dropped_after_unlocking = space.regions.remove(&start.get());
    drop(space);
}
