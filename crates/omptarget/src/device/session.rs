//! The device work of one construct. On a GPU it is enqueued, and waited for once. A device without
//! streams does it on the spot.

use std::ops::Range;
use std::sync::Arc;

use offload::observe::Direction;
use offload::observe::openmp::{Action, Step, Transfer};
use offload::process::lock::MutexGuard;
use offload::runtime::{self, Address, Event, Queue};

use super::queue::{Arrival, PooledQueue};
use super::{Device, Started, publish};
use crate::abi::POINTER_BYTES;
use crate::hardware;
use crate::mapping::{Mapping, Owner, Phase, State, Storage};
use crate::report::{Result, Variable, fail};

/// No mapped memory lies in the first page.
pub(super) const LOWEST_ADDRESS: usize = 4096;

/// Copying this much more costs less than a second copy.
const LARGEST_GAP: usize = 256;

pub struct Session {
    pub device: &'static Device,
    /// Taken when a GPU is first given work.
    queue: Option<Box<PooledQueue>>,
    privates: Vec<Storage>,
    /// A stretch of a new mapping whose attached pointers have not been copied yet.
    attached: Option<(Arc<Mapping>, Range<usize>)>,
}

impl Session {
    #[inline]
    pub fn new(device: &'static Device) -> Self {
        Self {
            device,
            queue: None,
            privates: Vec::new(),
            attached: None,
        }
    }

    /// `None` if the device has no streams.
    #[inline]
    pub(super) fn pooled(&mut self) -> Result<Option<&mut PooledQueue>> {
        if self.queue.is_none() && self.device.hardware.capabilities().has_streams {
            self.queue = Some(PooledQueue::take(self.device)?);
        }
        Ok(self.queue.as_deref_mut())
    }

    /// For work that [`Session::finish`] has to wait for.
    #[inline]
    fn queue(&mut self) -> Result<Option<&Queue>> {
        Ok(self.pooled()?.map(PooledQueue::for_work))
    }

    /// # Safety
    /// Both ranges are valid, and the source stays as it is, until the session has finished.
    #[inline]
    pub unsafe fn upload(&mut self, to: usize, from: usize, size: usize) -> Result {
        check_host_address(from)?;
        let (device, to, from) = (self.device, Address::new(to), Address::new(from));
        // SAFETY: the caller's promise.
        Ok(unsafe {
            runtime::copy(
                self.queue()?,
                to,
                &device.hardware,
                from,
                hardware::host(),
                size,
            )
        }?)
    }

    /// # Safety
    /// The target is valid until the session has finished.
    pub unsafe fn upload_owned(&mut self, to: usize, bytes: Vec<u8>) -> Result {
        let (from, size) = (bytes.as_ptr().expose_provenance(), bytes.len());
        if let Some(queue) = self.pooled()? {
            queue.buffers.push(bytes);
        }
        // SAFETY: the caller's promise, and the bytes are kept.
        unsafe { self.upload(to, from, size) }
    }

    /// The bytes are there once the session has finished. `untouched` lists, in rising order, the
    /// addresses of pointers within the range that keep their host values.
    ///
    /// # Safety
    /// Both ranges are valid until then.
    #[inline]
    pub unsafe fn download(
        &mut self,
        to: usize,
        from: usize,
        size: usize,
        untouched: Vec<usize>,
    ) -> Result {
        check_host_address(to)?;
        let device = self.device;
        let (landing, arrived) = match self.pooled()? {
            // SAFETY: the caller's promise.
            Some(queue) => (unsafe { queue.expect(to, size, untouched) }?, None),
            None if untouched.is_empty() => (to, None),
            None => {
                let arrival = Arrival::buffered(to, size, untouched);
                (arrival.landing, Some(arrival))
            }
        };
        let (landing, from) = (Address::new(landing), Address::new(from));
        // SAFETY: the caller's promise. Without a queue, the copy has finished when it returns.
        unsafe {
            runtime::copy(
                self.queue()?,
                landing,
                hardware::host(),
                from,
                &device.hardware,
                size,
            )?;
            arrived.into_iter().for_each(|arrival| arrival.deliver());
        }
        Ok(())
    }

    /// Copies the mapped part of a range to the device. Attached pointers keep their device values.
    #[inline]
    pub fn copy_in(&mut self, mapping: &Mapping, range: &Range<usize>) -> Result {
        match self.announce_copy_in(mapping, range) {
            Some((range, _started)) => self.write(mapping, range),
            None => Ok(()),
        }
    }

    /// Returns the part of the range that is mapped.
    #[inline]
    fn announce_copy_in(
        &self,
        mapping: &Mapping,
        range: &Range<usize>,
    ) -> Option<(Range<usize>, Option<Started>)> {
        let range = Some(mapping.clip(range)).filter(|it| !it.is_empty())?;
        let (to, variable) = (mapping.translate(range.start), mapping.variable.as_ref());
        let started = (self.device).start_copy(Direction::HostToDevice, &range, to, variable, None);
        Some((range, started))
    }

    #[inline]
    fn write(&mut self, mapping: &Mapping, range: Range<usize>) -> Result {
        let (to, attached) = (
            mapping.translate(range.start),
            mapping.attached_in(&range, true),
        );
        if attached.is_empty() {
            // SAFETY: the promise that the mapping was made with.
            return unsafe { self.upload(to, range.start, range.len()) };
        }
        // SAFETY: likewise.
        let mut bytes = unsafe { host_bytes(&range) }.to_vec();
        for (address, value) in attached {
            for (address, byte) in (address..)
                .zip(value.to_ne_bytes())
                .filter(|(at, _)| range.contains(at))
            {
                bytes[address - range.start] = byte;
            }
        }
        // SAFETY: likewise.
        unsafe { self.upload_owned(to, bytes) }
    }

    /// Copies the mapped part of a range to the host. Attached pointers keep their host values.
    /// `item` is the one whose result this is.
    #[inline]
    pub fn copy_out(
        &mut self,
        mapping: &Mapping,
        range: &Range<usize>,
        item: Option<usize>,
    ) -> Result {
        let range = mapping.clip(range);
        if range.is_empty() {
            return Ok(());
        }
        let from = mapping.translate(range.start);
        let _started = self.device.start_copy(
            Direction::DeviceToHost,
            &range,
            from,
            mapping.variable.as_ref(),
            item,
        );
        let untouched = mapping
            .attached_in(&range, false)
            .into_iter()
            .map(|(address, _)| address);
        // SAFETY: the promise that the mapping was made with.
        unsafe { self.download(range.start, from, range.len(), untouched.collect()) }
    }

    /// Sets the device's copy of the pointer that starts `place`. Any bytes behind it, as in a
    /// Fortran descriptor, are copied from the host.
    pub fn attach(
        &mut self,
        holder: &Arc<Mapping>,
        place: &Range<usize>,
        value: usize,
        target: &Arc<Mapping>,
    ) -> Result {
        publish(self.device.number, || Step::Attach {
            address: holder.translate(place.start),
        });
        if holder.note_attached(place.start, value, target) && place.len() == POINTER_BYTES {
            return Ok(());
        }
        // No kernel has seen a new mapping, so the host's bytes may go between its pointers.
        if holder.state.lock().phase != Phase::Arriving(Owner::current()) {
            return self.copy_in(holder, place);
        }
        let Some((place, _started)) = self.announce_copy_in(holder, place) else {
            return Ok(());
        };
        match &mut self.attached {
            Some((same, span))
                if Arc::ptr_eq(same, holder)
                    && place.start <= span.end + LARGEST_GAP
                    && span.start <= place.end + LARGEST_GAP =>
            {
                *span = span.start.min(place.start)..span.end.max(place.end);
            }
            _ => {
                self.copy_attached()?;
                self.attached = Some((Arc::clone(holder), place));
            }
        }
        Ok(())
    }

    /// Follows the last [`Session::attach`] of a construct that has made mappings.
    #[inline]
    pub fn copy_attached(&mut self) -> Result {
        (self.attached.take()).map_or(Ok(()), |(holder, span)| self.write(&holder, span))
    }

    /// Makes later work follow the copies that fill a mapping.
    #[inline]
    pub fn follow_contents(&mut self, mapping: &Mapping, state: MutexGuard<'_, State>) -> Result {
        let Some(filled) = state.filled.clone() else {
            return Ok(());
        };
        drop(state);
        if filled.is_complete()? {
            let _dropped_after_unlocking = mapping.state.lock().filled.take();
        } else if let Some(queue) = self.queue()? {
            queue.wait_for(&filled)?;
        }
        Ok(())
    }

    /// Room for `size` bytes at `begin` of the object at `base`, until the construct ends.
    pub fn private(&mut self, base: usize, begin: usize, size: usize) -> Result<usize> {
        let device = self.device;
        device.allocating(
            (begin, size, true),
            || self.find_room(base, begin, size),
            |&it| it,
        )
    }

    fn find_room(&mut self, base: usize, begin: usize, size: usize) -> Result<usize> {
        if base == begin
            && let Some(queue) = self.pooled()?
            && let Some(start) = queue.private(size)?
        {
            return Ok(start);
        }
        let storage = Storage::like(&self.device.hardware, base, begin, size)?;
        Ok(self.privates.push_mut(storage).start)
    }

    #[inline]
    fn busy(&self) -> Option<&PooledQueue> {
        self.queue.as_deref().filter(|queue| queue.has_work())
    }

    /// Marks its unfinished work, at no cost to the device.
    #[inline]
    pub fn event(&self) -> Option<Arc<Event>> {
        self.busy().map(|queue| Arc::new(queue.event()))
    }

    #[inline]
    pub fn should_finish_first(&self) -> bool {
        self.busy().is_some_and(PooledQueue::should_finish_first)
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        self.busy().is_some()
    }

    /// Whether [`Session::finish`] would have to wait.
    pub fn is_running(&self) -> bool {
        self.busy().is_some_and(PooledQueue::is_running)
    }

    #[inline]
    pub fn finish(&mut self) -> Result {
        match &mut self.queue {
            Some(queue) if queue.has_work() => queue.finish(),
            _ => Ok(()),
        }
    }
}

impl Drop for Session {
    #[inline]
    fn drop(&mut self) {
        if let Some(queue) = self.queue.take() {
            queue.give_back();
        }
    }
}

impl Device {
    #[inline]
    #[must_use]
    pub fn start_copy(
        &self,
        direction: Direction,
        host: &Range<usize>,
        device: usize,
        variable: Option<&Variable>,
        item: Option<usize>,
    ) -> Option<Started> {
        self.start(|| {
            Action::Copy(Transfer {
                direction,
                item,
                host: host.start,
                device,
                size: host.len(),
                variable: Variable::expression(variable),
                is_launch_environment: false,
            })
        })
    }
}

#[inline]
fn check_host_address(address: usize) -> Result {
    if address < LOWEST_ADDRESS {
        return Err(fail!("cannot copy at {address:#x}: the pointer is null"));
    }
    Ok(())
}

/// # Safety
/// The range is valid host memory.
pub unsafe fn host_bytes<'a>(range: &Range<usize>) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance(range.start), range.len())
    }
}
