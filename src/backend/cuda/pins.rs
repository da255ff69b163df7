//! Host memory of the program's own that is pinned for every NVIDIA GPU.
//!
//! The driver pins a byte only once, while several devices may be asked to. So a range is covered
//! with counted segments, and a copy is cut where they meet, since the driver refuses one that
//! leaves a segment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cuda_sys::*;

use super::context::Context;
use super::driver::{cuda, is_inherited, output};
use crate::Result;
use crate::backend::Address;
use crate::error::ensure;
use crate::process::lock::{Mutex, Rank, assert_may_wait};

pub struct Pins {
    /// By their starts.
    segments: Mutex<BTreeMap<usize, Segment>>,
    /// Held while the driver pins or unpins, which may wait for kernels. Copies take only the above.
    changing: Mutex<()>,
    /// Lets copies skip the lock.
    has_any: AtomicBool,
}

struct Segment {
    start: usize,
    end: usize,
    users: usize,
    /// `None` until it is pinned, or if the program had pinned it through the driver.
    pin: Option<Pin>,
}

/// Unpins when it is dropped.
struct Pin(Address, Arc<Context>);

impl Pin {
    /// The context is current.
    fn new(context: &Arc<Context>, start: usize, end: usize) -> Result<Option<Self>> {
        assert_may_wait();
        let (address, size) = (Address::new(start), end - start);
        let is_known = |address| context.pointer_info(Address::new(address)).is_some();
        let is_pinned = is_known(start) && is_known(end - 1);
        if !is_pinned {
            let register = |flags| {
                let flags = flags | CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
                // SAFETY: the driver checks the range.
                unsafe { (context.cuMemHostRegister_v2)(address.as_ptr(), size, flags) }
            };
            let status = match register(0) {
                CUDA_ERROR_INVALID_VALUE => register(CU_MEMHOSTREGISTER_READ_ONLY),
                status => status,
            };
            ensure!(
                status != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
                InvalidArgument,
                "part of the {size} bytes at {address:?} has been pinned through the CUDA driver"
            );
            context.outcome("cuMemHostRegister", status)?;
        }
        Ok((!is_pinned).then(|| Self(address, Arc::clone(context))))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let Self(address, context) = self;
        if let Some(_current) = context.enter_to_release() {
            assert_may_wait();
            // SAFETY: the driver only looks the address up.
            unsafe { (context.cuMemHostUnregister)(address.as_ptr()) };
        }
    }
}

/// The segments that overlap a range, the highest first.
fn overlapping(
    segments: &mut BTreeMap<usize, Segment>,
    start: usize,
    end: usize,
) -> impl Iterator<Item = &mut Segment> {
    let below_end = segments.range_mut(..end).rev().map(|(_, segment)| segment);
    below_end.take_while(move |segment| segment.end > start)
}

impl Pins {
    pub fn new() -> Self {
        Self {
            segments: Mutex::default(),
            changing: Mutex::ranked(Rank::DriverCalls, ()),
            has_any: AtomicBool::new(false),
        }
    }

    /// Returns the address under which GPUs see the range.
    pub fn pin(&self, context: &Arc<Context>, address: Address, size: usize) -> Result<Address> {
        let _current = context.enter()?;
        let _changing = self.changing.lock();
        let pin_gaps = || {
            // They are listed first, so that a copy which comes meanwhile is cut at their edges.
            let (gaps, count) = self.cover(address.get(), address.get() + size);
            for (start, end) in gaps {
                let pin = Pin::new(context, start, end)?;
                self.segments
                    .lock()
                    .get_mut(&start)
                    .expect("it is listed")
                    .pin = pin;
            }
            // SAFETY: the output is writable, and the address is only looked up.
            let seen = output(|seen| unsafe {
                cuda!(
                    context,
                    cuMemHostGetDevicePointer_v2(seen, address.as_ptr(), 0)
                )
            })?;
            ensure!(
                seen == address.on_device() || count == 1,
                InvalidArgument,
                "the {size} bytes at {address:?} partly overlap a range that is registered already"
            );
            Ok(Address::new(seen as usize))
        };
        pin_gaps().inspect_err(|_| self.uncover(address, size))
    }

    /// Adds a user to each segment of a range, and makes segments of the gaps between them. Returns
    /// those gaps, and how many segments the range has now.
    fn cover(&self, start: usize, end: usize) -> (Vec<(usize, usize)>, usize) {
        let (mut segments, mut gaps, mut covered_from) = (self.segments.lock(), Vec::new(), end);
        let bounds = overlapping(&mut segments, start, end).map(|it| (it.start, it.end));
        for (segment_start, segment_end) in bounds.chain([(start, start)]) {
            if segment_end < covered_from {
                gaps.push((segment_end, covered_from));
            }
            covered_from = segment_start;
        }
        for &(start, end) in &gaps {
            let (users, pin) = (0, None);
            segments.insert(
                start,
                Segment {
                    start,
                    end,
                    users,
                    pin,
                },
            );
        }
        self.has_any.store(true, Relaxed);
        let used = overlapping(&mut segments, start, end).map(|segment| segment.users += 1);
        let count = used.count();
        (gaps, count)
    }

    /// Undoes one [`Pins::pin`] of the same range.
    pub fn unpin(&self, address: Address, size: usize) {
        if !is_inherited() {
            let _changing = self.changing.lock();
            self.uncover(address, size);
        }
    }

    fn uncover(&self, address: Address, size: usize) {
        let (start, end) = (address.get(), address.get() + size);
        let release = |segment: &mut Segment| {
            segment.users -= 1;
            (segment.users == 0).then(|| (segment.start, segment.pin.take()))
        };
        let mut segments = self.segments.lock();
        let unused = overlapping(&mut segments, start, end).filter_map(release);
        let (starts, pins): (Vec<_>, Vec<_>) = unused.unzip();
        drop(segments);
        drop(pins);
        let mut segments = self.segments.lock();
        starts.iter().for_each(|start| drop(segments.remove(start)));
        self.has_any.store(!segments.is_empty(), Relaxed);
    }

    /// How many of the `size` bytes at `address` come before the next edge of a segment.
    #[inline]
    pub fn unbroken(&self, address: Address, size: usize) -> usize {
        if !self.has_any.load(Relaxed) {
            return size;
        }
        let (start, mut segments) = (address.get(), self.segments.lock());
        let lowest = overlapping(&mut segments, start, start + size).last();
        lowest.map_or(size, |segment| match segment.start > start {
            true => segment.start - start,
            false => size.min(segment.end - start),
        })
    }
}
