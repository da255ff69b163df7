//! Pins host memory of the program's own for a device.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::address_space;
use crate::Result;
use crate::backend::{self, Address};
use crate::error::{ensure, error};
use crate::process::lock::assert_may_wait;
use crate::process::thread::Uncancellable;
use crate::runtime::device::{Device, Registered};
use crate::runtime::epoch::Epoch;
use crate::runtime::queue::reclaim::{self, Users};

struct Pin {
    backend: Arc<dyn backend::Device>,
    start: Address,
    size: usize,
    /// The device's address for it, if the address space knows that as memory of the device.
    alias: Option<Address>,
    _counted: Arc<()>,
}

impl Drop for Pin {
    fn drop(&mut self) {
        let _uncancellable = Uncancellable::new();
        self.alias.into_iter().for_each(address_space::forget);
        self.backend.unpin(self.start, self.size);
    }
}

/// Adds a reference to the range that holds this one, if any overlaps it.
fn share(
    ranges: &mut BTreeMap<usize, Registered>,
    start: Address,
    size: usize,
) -> Result<Option<Address>> {
    let Some(range) = Registered::overlapping(ranges, start, size) else {
        return Ok(None);
    };
    let pinned = range.translate(start, size).ok_or_else(|| {
        error!(
            InvalidArgument,
            "the {size} bytes at {start:?} partly overlap the {} registered at {:?}",
            range.size,
            range.start
        )
    })?;
    range.references += 1;
    Ok(Some(pinned))
}

impl Device {
    /// Whether `address` is in an allocation that this device can use as it is.
    fn shares(&self, address: Address) -> bool {
        let region = address_space::summary(address);
        region.is_some_and(|region| region.platform == self.platform && !region.is_remote)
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
        ensure!(
            !address_space::check_range(start, size)?.is_some_and(|region| region.is_remote),
            InvalidArgument,
            "{start:?} is device memory; only host memory can be registered"
        );
        if self.shares(start) {
            return Ok(Some(start));
        }
        let registrations = &self.registrations;
        let shared = share(&mut registrations.ranges.lock(), start, size)?;
        if shared.is_some() || !lock {
            return Ok(shared);
        }
        // The driver may wait for kernels, and copies must not wait for that.
        assert_may_wait();
        let _uncancellable = Uncancellable::new();
        let pinned = self.backend.pin(start, size)?;
        let mut pin = Pin {
            backend: Arc::clone(&self.backend),
            start,
            size,
            alias: None,
            _counted: Arc::clone(&registrations.pins),
        };
        let mut ranges = registrations.ranges.lock();
        if let Some(by_another_thread) = share(&mut ranges, start, size)? {
            return Ok(Some(by_another_thread));
        }
        // The host may not be able to dereference it, whatever device a copy names for it.
        let is_alias =
            pinned != start && address_space::add_global(self, pinned, size, Weak::<()>::new());
        pin.alias = is_alias.then_some(pinned);
        let range = Registered {
            start,
            size,
            pinned,
            references: 1,
            since: Epoch::begin(),
            pin: Box::new(pin),
        };
        ranges.insert(start.get(), range);
        registrations.count.store(ranges.len(), Relaxed);
        Ok(Some(pinned))
    }

    /// Drops a reference to the range around `address`. The last one unpins it, once the work that
    /// is already enqueued has finished.
    pub fn unregister(self: &Arc<Self>, address: Address, must_exist: bool) -> Result<()> {
        match self.release_registration(address) {
            Released::Unknown => ensure!(
                !must_exist || self.shares(address),
                InvalidArgument,
                "{address:?} is not in a registered range"
            ),
            Released::StillShared => {}
            Released::Last(range) => {
                if self.capabilities.pins_outlive_mappings {
                    reclaim::work_since(range.since).finish_unless_behind_user_code();
                }
                reclaim::drop_after(Users::AllWork, range.since, range.pin);
            }
        }
        Ok(())
    }

    /// Likewise for memory that `owner` frees. That is kept until it is unpinned, so nothing waits.
    pub fn unregister_owned(&self, address: Address, owner: impl Send + 'static) {
        if let Released::Last(range) = self.release_registration(address) {
            reclaim::drop_after(Users::AllWork, range.since, (range.pin, owner));
        }
    }

    fn release_registration(&self, address: Address) -> Released {
        let mut ranges = self.registrations.ranges.lock();
        let Some(range) = Registered::overlapping(&mut ranges, address, 1) else {
            return Released::Unknown;
        };
        range.references -= 1;
        if range.references > 0 {
            return Released::StillShared;
        }
        let start = range.start.get();
        let range = ranges.remove(&start).expect("it was just found");
        self.registrations.count.store(ranges.len(), Relaxed);
        Released::Last(range)
    }
}

enum Released {
    Unknown,
    StillShared,
    Last(Registered),
}
