//! The ranges of the program's own host memory that are pinned for a device.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::backend::Address;
use crate::process::lock::{Mutex, Rank};
use crate::runtime::epoch::Epoch;

pub struct Registrations {
    /// By their starts. They never overlap.
    pub ranges: Mutex<BTreeMap<usize, Registered>>,
    /// Lets copies skip the lock when there are none.
    pub count: AtomicUsize,
    /// Each pin holds a reference, also after its registration has ended.
    pub pins: Arc<()>,
}

pub struct Registered {
    pub start: Address,
    pub size: usize,
    /// The address of `start` as the device sees it.
    pub pinned: Address,
    pub references: usize,
    pub since: Epoch,
    /// Unpins when it is dropped.
    pub pin: Box<dyn Any + Send + Sync>,
}

impl Registered {
    fn end(&self) -> usize {
        self.start.get() + self.size
    }

    /// The device's address for a range that lies wholly inside this one.
    pub fn translate(&self, address: Address, size: usize) -> Option<Address> {
        let offset = address.get().checked_sub(self.start.get())?;
        (address.get() + size <= self.end()).then(|| self.pinned.offset(offset))
    }

    /// The last of the ranges that overlaps `size` bytes at `address`.
    pub fn overlapping(
        ranges: &mut BTreeMap<usize, Self>,
        address: Address,
        size: usize,
    ) -> Option<&mut Self> {
        let (_, range) = ranges
            .range_mut(..=address.get() + (size - 1))
            .next_back()?;
        (range.end() > address.get()).then_some(range)
    }
}

impl Registrations {
    pub(super) fn new() -> Self {
        Self {
            ranges: Mutex::ranked(Rank::Registrations, BTreeMap::new()),
            count: AtomicUsize::new(0),
            pins: Arc::default(),
        }
    }

    /// Whether any of a range may be pinned: by a registration, or by one that has ended but is
    /// waiting for its work.
    pub fn may_pin(&self, address: Address, size: usize) -> bool {
        let pins = Arc::strong_count(&self.pins) - 1;
        pins > 0 && {
            let mut ranges = self.ranges.lock();
            pins > ranges.len() || Registered::overlapping(&mut ranges, address, size).is_some()
        }
    }

    /// The device's address for a range of at least one byte, if all of it is registered.
    #[inline]
    pub fn pinned_address(&self, address: Address, size: usize) -> Option<Address> {
        match self.count.load(Relaxed) {
            0 => None,
            _ => self.look_up(address, size),
        }
    }

    #[cold]
    fn look_up(&self, address: Address, size: usize) -> Option<Address> {
        Registered::overlapping(&mut self.ranges.lock(), address, size)?.translate(address, size)
    }
}
