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
use crate::sync::Mutex;

#[derive(Default)]
pub struct Pins {
    /// By their starts.
    segments: Mutex<BTreeMap<usize, Segment>>,
    /// Held while the driver pins or unpins. It may wait for kernels, so copies do not take this.
    turn: Mutex<()>,
    /// Lets copies skip the lock.
    has_any: AtomicBool,
}

struct Segment {
    start: usize,
    end: usize,
    users: usize,
    /// `None` if the program had pinned it through the driver.
    pinned_in: Option<Arc<Context>>,
}

impl Segment {
    /// The context is current.
    fn pin(context: &Arc<Context>, start: usize, end: usize) -> Result<Self> {
        let (address, size) = (Address::owned(start), end - start);
        let is_known = |address| context.pointer_info(Address::owned(address)).is_some();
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
        Ok(Self {
            start,
            end,
            users: 1,
            pinned_in: (!is_pinned).then(|| Arc::clone(context)),
        })
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        if let Some(context) = &self.pinned_in
            && let Some(_current) = context.enter_to_release()
        {
            // SAFETY: the driver only looks the address up.
            unsafe { (context.cuMemHostUnregister)(Address::owned(self.start).as_ptr()) };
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
    /// Returns the address under which GPUs see the range.
    pub fn pin(&self, context: &Arc<Context>, address: Address, size: usize) -> Result<Address> {
        let _current = context.enter()?;
        let (start, end) = (address.get(), address.get() + size);
        let (_turn, mut segments) = (self.turn.lock(), self.segments.lock());
        let (mut added, mut covered_from) = (Vec::new(), end);
        let bounds = overlapping(&mut segments, start, end).map(|s| (s.start, s.end));
        for (segment_start, segment_end) in bounds.chain([(start, start)]) {
            if segment_end < covered_from {
                added.push(Segment::pin(context, segment_end, covered_from)?);
            }
            covered_from = segment_start;
        }
        // SAFETY: the output is writable, and the address is only looked up.
        let seen = output(|seen| unsafe {
            cuda!(
                context,
                cuMemHostGetDevicePointer_v2(seen, address.as_ptr(), 0)
            )
        })?;
        ensure!(
            seen == address.on_device()
                || added.len() + overlapping(&mut segments, start, end).count() == 1,
            InvalidArgument,
            "the {size} bytes at {address:?} partly overlap a range that is registered already"
        );
        overlapping(&mut segments, start, end).for_each(|segment| segment.users += 1);
        segments.extend(added.into_iter().map(|segment| (segment.start, segment)));
        self.has_any.store(true, Relaxed);
        Ok(Address::owned(seen as usize))
    }

    /// Undoes one [`Pins::pin`] of the same range.
    pub fn unpin(&self, address: Address, size: usize) {
        if is_inherited() {
            return;
        }
        let (_turn, mut segments) = (self.turn.lock(), self.segments.lock());
        let unused: Vec<_> = overlapping(&mut segments, address.get(), address.get() + size)
            .filter_map(|segment| {
                segment.users -= 1;
                (segment.users == 0).then_some(segment.start)
            })
            .collect();
        let unused: Vec<_> = unused.iter().map(|start| segments.remove(start)).collect();
        self.has_any.store(!segments.is_empty(), Relaxed);
        drop(segments);
        drop(unused);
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
