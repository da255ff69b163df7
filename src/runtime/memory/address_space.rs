//! What lies at each address that the runtime knows.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::cache::Block;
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

/// An allocation, or a program's variable.
pub(super) struct Region {
    pub base: Address,
    pub size: usize,
    pub kind: MemoryKind,
    pub device: Arc<Device>,
    /// `None` for a variable. The block may start before `base` and end after `size`.
    pub block: Option<(Block, Epoch)>,
}

impl Region {
    fn extent(&self) -> Range<usize> {
        match &self.block {
            Some((block, _)) => block.address.get()..block.address.get() + block.size,
            None => self.base.get()..self.base.get() + self.size,
        }
    }

    /// Adds it to its device's allocated bytes in the trace, or with a sign of -1 takes it out.
    #[inline]
    fn count(&self, sign: i64) {
        if let Some(label) = self.device.label
            && self.block.is_some()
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
            is_allocation: self.block.is_some(),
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
    pub(super) fn find(&self, address: Address) -> Option<&Region> {
        let (_, region) = self.regions.range(..=address.get()).next_back()?;
        region.extent().contains(&address.get()).then_some(region)
    }

    pub(super) fn insert(&mut self, region: Region) {
        VERSION.fetch_add(1, Ordering::Relaxed);
        region.count(1);
        self.regions.insert(region.extent().start, region);
    }

    /// Removes the region around `address` if `accept` says so.
    pub(super) fn remove_if(
        &mut self,
        address: Address,
        accept: impl Fn(&Region) -> bool,
    ) -> Option<Region> {
        let start = self
            .find(address)
            .filter(|region| accept(region))?
            .extent()
            .start;
        VERSION.fetch_add(1, Ordering::Relaxed);
        self.regions
            .remove(&start)
            .inspect(|region| region.count(-1))
    }

    pub(super) fn take_all(&mut self) -> impl Sized + use<> {
        self.regions.values().for_each(|region| region.count(-1));
        VERSION.fetch_add(1, Ordering::Relaxed);
        (
            std::mem::take(&mut self.regions),
            std::mem::take(&mut self.devices),
        )
    }

    pub(super) fn devices(&self) -> Vec<Arc<Device>> {
        self.devices.iter().filter_map(Weak::upgrade).collect()
    }

    fn answer(&self, address: Address) -> Answer {
        let region = self.find(address);
        let Range { start, end } = region.map(Region::extent).unwrap_or_else(|| {
            let below = self.regions.range(..=address.get()).next_back();
            let above = self.regions.range(address.get()..).next();
            below.map_or(0, |(_, region)| region.extent().end)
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
    let version = VERSION.load(Ordering::Relaxed);
    RECENT.with(|recent| {
        let mut known = recent.iter().map(Cell::get);
        let known =
            known.find(|a| (a.start..a.end).contains(&address.get()) && a.version == version);
        known.unwrap_or_else(|| look_up(recent, address)).region
    })
}

#[cold]
fn look_up(recent: &[Cell<Answer>; REMEMBERED], address: Address) -> Answer {
    let answer = SPACE.lock().answer(address);
    recent
        .iter()
        .fold(answer, |newer, slot| slot.replace(newer));
    answer
}

/// Makes devices known as possible owners of memory that others allocated.
pub fn add_devices(devices: &[Arc<Device>]) {
    SPACE
        .lock()
        .devices
        .extend(devices.iter().map(Arc::downgrade));
}

/// Has copies to and from a variable checked. False if it is empty or overlaps a known one.
pub fn add_global(device: &Arc<Device>, base: Address, size: usize) -> bool {
    let mut space = SPACE.lock();
    let around = space.answer(base);
    let fits = around.region.is_none() && (1..=around.end - base.get()).contains(&size);
    if fits {
        space.insert(Region {
            base,
            size,
            kind: MemoryKind::Device,
            device: Arc::clone(device),
            block: None,
        });
    }
    fits
}

/// Undoes a successful [`add_global`].
pub fn remove_global(base: Address) {
    let _dropped_after_unlocking = SPACE
        .lock()
        .remove_if(base, |region| region.block.is_none());
}
