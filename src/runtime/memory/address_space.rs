//! What lies at each address that the runtime knows.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::allocation::Allocation;
use super::block::{Block, Claim};
use crate::backend::{Address, Backend, MemoryKind};
use crate::error::error;
use crate::process::lock::{Mutex, MutexGuard};
use crate::runtime::device::Device;
use crate::runtime::epoch::Epoch;
use crate::runtime::queue::Resource;
use crate::{Error, Result};

/// How many recent answers each thread remembers.
const REMEMBERED: usize = 4;

pub(super) static SPACE: Mutex<AddressSpace> = Mutex::new(AddressSpace {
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

pub struct Region {
    pub base: Address,
    pub size: usize,
    pub kind: MemoryKind,
    pub device: Arc<Device>,
    /// An allocation's block may start before `base` and end after `size`.
    pub extent: Range<usize>,
    pub content: Content,
}

pub enum Content {
    Allocation(Block, Epoch, Weak<Claim>),
    /// A variable and its program, or the device's view of registered memory.
    Global(Weak<dyn Any + Send + Sync>),
    /// Its block is cached or waits for work. Nobody else can have the address meanwhile, so any
    /// use of it is a mistake.
    Freed,
}

impl Region {
    pub fn is_allocation(&self) -> bool {
        matches!(self.content, Content::Allocation(..))
    }

    pub(super) fn as_allocation(&self) -> Allocation {
        Allocation {
            device: Arc::clone(&self.device),
            base: self.base,
            size: self.size,
            kind: self.kind,
        }
    }

    fn summary(&self) -> Summary {
        let capabilities = &self.device.capabilities;
        Summary {
            base: self.base,
            size: self.size,
            kind: self.kind,
            platform: self.device.platform,
            device: Arc::as_ptr(&self.device),
            is_remote: self.kind == MemoryKind::Device && capabilities.has_own_memory,
            can_move: self.kind == MemoryKind::Managed && capabilities.moves_managed_memory,
            is_allocation: self.is_allocation(),
            is_freed: matches!(self.content, Content::Freed),
        }
    }
}

/// What a copy needs to know of a [`Region`].
#[derive(Clone, Copy)]
pub struct Summary {
    pub base: Address,
    pub size: usize,
    pub kind: MemoryKind,
    pub platform: &'static Backend,
    /// Only for comparing.
    pub device: *const Device,
    /// Whether the host cannot dereference it.
    pub is_remote: bool,
    /// Managed memory that would move to the host if the host touched it.
    pub can_move: bool,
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

    pub fn find(&self, address: Address) -> Option<&Region> {
        let (_, region) = self.regions.range(..=address.get()).next_back()?;
        region.extent.contains(&address.get()).then_some(region)
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, region: Region) {
        self.note_change();
        // A block from the cache has its entry still.
        match self.regions.get_mut(&region.extent.start) {
            Some(freed) => *freed = region,
            None => drop(self.regions.insert(region.extent.start, region)),
        }
    }

    /// Ends the allocation that starts at `base`, and returns its size and what it held.
    #[inline]
    pub(super) fn mark_freed(&mut self, base: Address) -> Option<(usize, Content)> {
        let (_, region) = self.regions.range_mut(..=base.get()).next_back()?;
        if region.base != base || !region.is_allocation() {
            return None;
        }
        let ended = (
            region.size,
            std::mem::replace(&mut region.content, Content::Freed),
        );
        self.note_change();
        Some(ended)
    }

    pub(super) fn allocations(&self) -> Vec<Allocation> {
        let live = self.regions.values().filter(|it| it.is_allocation());
        live.map(Region::as_allocation).collect()
    }

    pub(super) fn take_all(&mut self) -> BTreeMap<usize, Region> {
        self.note_change();
        self.devices = Vec::new();
        std::mem::take(&mut self.regions)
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
#[inline(always)]
pub fn summary(address: Address) -> Option<Summary> {
    let version = VERSION.load(Ordering::Relaxed);
    RECENT.with(|recent| {
        let known = recent.iter().find(|known| {
            let known = known.get();
            (known.start..known.end).contains(&address.get()) && known.version == version
        });
        known
            .unwrap_or_else(|| look_up(recent, address))
            .get()
            .region
    })
}

#[cold]
fn look_up(recent: &[Cell<Answer>; REMEMBERED], address: Address) -> &Cell<Answer> {
    let answer = SPACE.lock().answer(address);
    recent
        .iter()
        .fold(answer, |newer, slot| slot.replace(newer));
    &recent[0]
}

/// Fails if the range starts in memory that the runtime knows, but does not stay there.
#[inline(always)]
pub fn check_range(address: Address, size: usize) -> Result<Option<Summary>> {
    let region = summary(address);
    let is_valid = match &region {
        None => address.get().saturating_add(size) <= isize::MAX as usize,
        Some(region) => {
            let offset = address.get().wrapping_sub(region.base.get());
            !region.is_freed && offset <= region.size && size <= region.size - offset
        }
    };
    match is_valid {
        true => Ok(region),
        false => Err(bad_range(address, size)),
    }
}

#[cold]
fn bad_range(address: Address, size: usize) -> Error {
    match summary(address) {
        Some(region) if !region.is_freed => error!(
            InvalidSize,
            "{size} bytes at offset {} run past the end of the {}-byte {} at {:?}",
            address.get().wrapping_sub(region.base.get()) as isize,
            region.size,
            match region.is_allocation {
                true => "allocation",
                false => "variable or registered range",
            },
            region.base
        ),
        None if address.get().saturating_add(size) > isize::MAX as usize => error!(
            InvalidSize,
            "{size} bytes at {address:?} run past the end of the address space"
        ),
        _ => error!(
            InvalidArgument,
            "{address:?} is in an allocation that has been freed"
        ),
    }
}

/// For work that waits in a backlog. The result keeps the device memory or the variable at
/// `address`, even if the program frees it.
pub fn claim(address: Address) -> Option<Resource> {
    let mut space = SPACE.lock();
    let (_, region) = space.regions.range_mut(..=address.get()).next_back()?;
    match &mut region.content {
        _ if !region.extent.contains(&address.get()) => None,
        Content::Global(program) => program.upgrade(),
        Content::Allocation(block, _, claim) if block.is_remote() => {
            let shared = claim.upgrade().unwrap_or_default();
            *claim = Arc::downgrade(&shared);
            Some(shared)
        }
        _ => None,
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
pub fn add_global(
    device: &Arc<Device>,
    base: Address,
    size: usize,
    program: Weak<dyn Any + Send + Sync>,
) -> bool {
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

/// The allocation whose block has this range behind its end.
pub fn owner_of_padding(range: Range<usize>) -> Option<(Arc<Device>, Summary)> {
    let space = lock();
    let region = space.find(Address::new(range.start))?;
    (region.base.get() + region.size <= range.start && range.end <= region.extent.end)
        .then(|| (Arc::clone(&region.device), region.summary()))
}
