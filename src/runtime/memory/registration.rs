//! Host memory of the program's own, pinned for a device.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use super::{address_space, location};
use crate::Result;
use crate::backend::Gpu;
use crate::error::ensure;
use crate::runtime::queue::active::{self, Epoch};
use crate::runtime::{Address, BackendKind, Device, MemoryKind};
use crate::sync::Mutex;

/// One device's registered ranges, which never overlap.
#[derive(Default)]
pub struct Registrations {
    ranges: Mutex<BTreeMap<usize, Registered>>,
    /// Lets copies skip the lock when there are none.
    count: AtomicUsize,
    /// Each range holds a reference until it is really unpinned.
    pins: Arc<()>,
}

struct Registered {
    start: Address,
    size: usize,
    /// The address of `start` as the device sees it.
    pinned: Address,
    references: usize,
    since: Epoch,
    gpu: Option<Arc<dyn Gpu>>,
    /// Whether the address space knows `pinned` as memory of the device.
    has_alias: bool,
    _pin: Arc<()>,
}

impl Registered {
    fn end(&self) -> usize {
        self.start.get() + self.size
    }

    /// The device's address for a range that lies wholly inside this one.
    fn translate(&self, address: Address, size: usize) -> Option<Address> {
        let offset = address.get().checked_sub(self.start.get())?;
        (address.get() + size <= self.end()).then(|| self.pinned.offset(offset))
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        if self.has_alias {
            address_space::forget(self.pinned);
        }
        if let Some(gpu) = &self.gpu {
            gpu.unpin(self.start, self.size);
        }
    }
}

/// The last range that overlaps `size` bytes at `address`.
fn overlapping(
    ranges: &mut BTreeMap<usize, Registered>,
    address: Address,
    size: usize,
) -> Option<&mut Registered> {
    let (_, range) = ranges
        .range_mut(..=address.get() + (size - 1))
        .next_back()?;
    (range.end() > address.get()).then_some(range)
}

impl Registrations {
    /// Whether any of a range may be pinned: by a registration, or by one that has ended but is
    /// waiting for its work.
    pub(super) fn may_pin(&self, address: Address, size: usize) -> bool {
        let pins = Arc::strong_count(&self.pins) - 1;
        pins > 0 && {
            let mut ranges = self.ranges.lock();
            pins > ranges.len() || overlapping(&mut ranges, address, size).is_some()
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.count.load(Ordering::Relaxed) == 0
    }

    /// Keeps them as they are while the process forks.
    pub fn freeze(&'static self) -> Box<dyn Any> {
        Box::new(self.ranges.lock())
    }

    /// The device's address for a range of at least one byte, if all of it is registered.
    #[inline]
    pub(super) fn pinned_address(&self, address: Address, size: usize) -> Option<Address> {
        if self.is_empty() {
            return None;
        }
        overlapping(&mut self.ranges.lock(), address, size)?.translate(address, size)
    }
}

impl Device {
    /// Whether `address` is in an allocation that this device can use as it is.
    fn shares(&self, address: Address) -> bool {
        address_space::summary(address).is_some_and(|region| {
            region.backend == self.kind()
                && (region.kind != MemoryKind::Device || region.backend == BackendKind::Host)
        })
    }

    /// Adds a reference to a registered range, or with `lock` pins a new one. Returns the address
    /// that kernels use for it, if it is pinned now.
    pub fn register(
        self: &Arc<Self>,
        start: Address,
        size: usize,
        lock: bool,
    ) -> Result<Option<Address>> {
        ensure!(size > 0, InvalidSize, "cannot register 0 bytes");
        self.check()?;
        let region = location::check_range(start, size)?;
        ensure!(
            !region.is_some_and(|r| r.kind == MemoryKind::Device && r.backend != BackendKind::Host),
            InvalidArgument,
            "{start:?} is device memory; only host memory can be registered"
        );
        if self.shares(start) {
            return Ok(Some(start));
        }
        let mut ranges = self.registrations.ranges.lock();
        if let Some(range) = overlapping(&mut ranges, start, size) {
            let pinned = range.translate(start, size);
            ensure!(
                pinned.is_some(),
                InvalidArgument,
                "the {size} bytes at {start:?} partly overlap the {} registered at {:?}",
                range.size,
                range.start
            );
            range.references += 1;
            return Ok(pinned);
        }
        if !lock {
            return Ok(None);
        }
        let pinned = self
            .gpu
            .as_ref()
            .map_or(Ok(start), |gpu| gpu.pin(start, size))?;
        let range = Registered {
            start,
            size,
            pinned,
            references: 1,
            since: Epoch::begin(),
            gpu: self.gpu.clone(),
            // The host may not be able to dereference it, whatever device a copy names for it.
            has_alias: pinned != start
                && address_space::add_global(self, pinned, size, Weak::new()),
            _pin: Arc::clone(&self.registrations.pins),
        };
        ranges.insert(start.get(), range);
        self.registrations
            .count
            .store(ranges.len(), Ordering::Relaxed);
        Ok(Some(pinned))
    }

    /// Drops a reference to the range around `address`. The last one unpins it, once the work that
    /// is already enqueued has finished.
    pub fn unregister(self: &Arc<Self>, address: Address, must_exist: bool) -> Result<()> {
        let mut ranges = self.registrations.ranges.lock();
        let Some(range) = overlapping(&mut ranges, address, 1) else {
            drop(ranges);
            let is_known = !must_exist || self.shares(address);
            ensure!(
                is_known,
                InvalidArgument,
                "{address:?} is not in a registered range"
            );
            return Ok(());
        };
        range.references -= 1;
        if range.references == 0 {
            let (start, since) = (range.start.get(), range.since);
            let range = ranges.remove(&start);
            self.registrations
                .count
                .store(ranges.len(), Ordering::Relaxed);
            drop(ranges);
            let users = active::work_since(since);
            if self.kind().habits().pins_go_stale {
                users.finish_unless_behind_user_code();
            }
            users.keep_alive(range);
        }
        Ok(())
    }
}
