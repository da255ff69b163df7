//! Copies between any two places.

use std::sync::Arc;

use super::address_space::Recent;
use super::location::{Location, usual_place};
use crate::Result;
use crate::backend::{Command, Endpoint, Gpu, MAX_UPLOAD_BYTES, Place, Stream, with_stream};
use crate::error::ensure;
use crate::profile::{Activity, Direction, Kind};
use crate::runtime::queue::{DeviceWork, Step};
use crate::runtime::{Address, Device, Queue};

/// A pageable copy of this size has finished when the call returns, as programs have come to expect.
const LARGE_COPY_BYTES: usize = MAX_UPLOAD_BYTES;
/// How much passes through the host at a time between two GPUs that cannot reach each other.
const RELAY_BYTES: usize = 8 << 20;

/// Copies `size` bytes: in queue order, or without a queue before returning.
///
/// Unless the queue has work waiting on the host, a pageable source may be changed as soon as this
/// returns.
#[inline(always)]
pub fn copy(
    queue: Option<&Queue>,
    to: Address,
    to_device: &Arc<Device>,
    from: Address,
    from_device: &Arc<Device>,
    size: usize,
) -> Result<()> {
    if let Some(queue) = queue
        && queue.copy_directly(to, to_device, from, from_device, size)?
    {
        return Ok(());
    }
    copy_slowly(queue, to, to_device, from, from_device, size)
}

#[inline(never)]
fn copy_slowly(
    queue: Option<&Queue>,
    to: Address,
    to_device: &Arc<Device>,
    from: Address,
    from_device: &Arc<Device>,
    size: usize,
) -> Result<()> {
    if size == 0 {
        return queue.map_or(Ok(()), |queue| queue.timeline.check());
    }
    let mut transfer = Transfer::new(
        Location::find(to, size, to_device)?,
        Location::find(from, size, from_device)?,
        size,
    );
    let activity;
    if to_device.label.is_some() {
        activity = transfer.describe(queue, to_device);
        transfer.activity = activity.as_ref();
    }
    if to.get().abs_diff(from.get()) < size {
        return transfer.overlapping(queue);
    }
    match queue {
        Some(queue) => transfer.enqueue(queue),
        None => transfer.run(),
    }
}

struct Transfer<'a> {
    to: Location<'a>,
    from: Location<'a>,
    size: usize,
    activity: Option<&'a Activity>,
}

impl Queue {
    /// Hands the usual copies straight to the queue's GPU. False if this is not one of them.
    #[inline(always)]
    fn copy_directly(
        &self,
        to: Address,
        to_device: &Device,
        from: Address,
        from_device: &Device,
        size: usize,
    ) -> Result<bool> {
        let (timeline, gpu, recent) = (&*self.timeline, self.device(), Recent::of_this_thread());
        if timeline.track.is_some() || size == 0 || to.get().abs_diff(from.get()) < size {
            return Ok(false);
        }
        let Some(target) = usual_place(recent, to, size, to_device, gpu) else {
            return Ok(false);
        };
        match (target, usual_place(recent, from, size, from_device, gpu)) {
            (Place::Device, Some(Place::Pageable)) if size < LARGE_COPY_BYTES => {
                let end = timeline.end();
                let is_done = timeline.only_uploads(end)
                    && timeline.submit_directly(|stream, position| {
                        // SAFETY: the address vouches for this range, and nothing pending writes it.
                        let bytes = unsafe { from.bytes(size) };
                        with_stream!(stream, |it| it.upload(position, to, bytes))
                    })?;
                if is_done {
                    timeline.note_upload(end);
                }
                Ok(is_done)
            }
            (Place::Device, Some(source @ (Place::Device | Place::Pinned)))
            | (Place::Pinned, Some(source @ Place::Device)) => {
                let (to, from) = (Endpoint::new(to, target), Endpoint::new(from, source));
                timeline.submit_directly(|stream, position| {
                    stream.submit(position, &Command::Copy { to, from, size })
                })
            }
            _ => Ok(false),
        }
    }

    /// Enqueues a copy between two places that the queue's GPU reaches.
    #[inline]
    pub(super) fn copy_on_gpu(
        &self,
        to: Endpoint,
        from: Endpoint,
        size: usize,
        activity: Option<&Activity>,
    ) -> Result<()> {
        let step = || Step::device(DeviceWork::Copy { to, from, size }, activity);
        self.timeline
            .enqueue(&Command::Copy { to, from, size }.timed(activity), step)
    }
}

impl<'a> Transfer<'a> {
    #[inline]
    fn new(to: Location<'a>, from: Location<'a>, size: usize) -> Self {
        Self {
            to,
            from,
            size,
            activity: None,
        }
    }

    #[cold]
    fn describe(&self, queue: Option<&Queue>, named: &Device) -> Option<Activity> {
        let direction = match (self.from.is_device_memory, self.to.is_device_memory) {
            (false, false) => Direction::HostToHost,
            (false, true) => Direction::HostToDevice,
            (true, false) => Direction::DeviceToHost,
            (true, true) => Direction::DeviceToDevice,
        };
        let kind = || Kind::Copy {
            direction,
            bytes: self.size as u64,
        };
        match (queue, self.from.gpu.as_ref().or(self.to.gpu.as_ref())) {
            (Some(queue), _) => queue.activity(kind),
            (None, gpu) => gpu.map_or(named, |gpu| gpu).activity(kind),
        }
    }

    #[inline]
    fn seen_from(&self, device: &Arc<Device>) -> Option<(Endpoint, Endpoint)> {
        Some((
            self.to.seen_from(device, self.size)?,
            self.from.seen_from(device, self.size)?,
        ))
    }

    fn into_work(self) -> impl FnOnce() -> Result<()> + Send + 'static + use<> {
        let transfer = Transfer {
            to: self.to.into_owned(),
            from: self.from.into_owned(),
            size: self.size,
            activity: None,
        };
        let activity = self.activity.copied().map(Box::new);
        move || {
            let activity = activity.as_deref();
            Transfer {
                activity,
                ..transfer
            }
            .run()
        }
    }

    #[inline]
    fn enqueue(self, queue: &Queue) -> Result<()> {
        let size = self.size;
        if self.to.stays_on_host() && self.from.stays_on_host() {
            if queue.is_idle()? {
                return self.run();
            }
            if queue.device().kind().habits().blocks_on_downloads {
                return self.enqueue_on_host(queue);
            }
        }
        match self.seen_from(queue.device()) {
            Some((to, from)) if to.place != Place::Pageable && from.place != Place::Pageable => {
                queue.copy_on_gpu(to, from, size, self.activity)
            }
            Some((to, _)) if to.place != Place::Pageable && size < LARGE_COPY_BYTES => {
                let end = queue.timeline.end();
                let only_uploads = queue.timeline.only_uploads(end);
                if !only_uploads && !self.source_is_final(queue)? {
                    return queue.timeline.defer(Step::host(self.into_work()));
                }
                self.upload(queue, to.address)?;
                if only_uploads && to.place == Place::Device {
                    queue.timeline.note_upload(end);
                }
                Ok(())
            }
            _ => self.enqueue_on_host(queue),
        }
    }

    /// Whether a GPU queue's pending work leaves the host source alone, so it can be read at once.
    fn source_is_final(&self, queue: &Queue) -> Result<bool> {
        let (device, from) = (queue.device(), self.from.address);
        let is_exposed = |gpu: &Arc<dyn Gpu>| {
            device.registrations.may_pin(from, self.size) || gpu.may_write(from)
        };
        Ok(!queue.timeline.has_backlog()
            && (!device.gpu.as_ref().is_none_or(is_exposed) || queue.is_idle()?))
    }

    #[inline]
    fn upload(self, queue: &Queue, to: Address) -> Result<()> {
        // SAFETY: the address vouches for this range. It is read only if nothing pending writes it.
        let command = Command::Upload(to, unsafe { self.from.address.bytes(self.size) });
        let command = command.timed(self.activity);
        let step = || Step::host(self.into_work());
        queue.timeline.enqueue(&command, step)
    }

    /// Copy engines cannot do what `memmove` does.
    #[cold]
    fn overlapping(self, queue: Option<&Queue>) -> Result<()> {
        let (to, from, size) = (self.to.address, self.from.address, self.size);
        ensure!(
            to == from || (self.to.gpu.is_none() && self.from.gpu.is_none()),
            InvalidArgument,
            "the {size} bytes at {from:?} overlap their destination {to:?} in device memory"
        );
        let timeline = queue.map(|queue| &queue.timeline);
        match queue {
            _ if to == from => {
                // It counts as work, so that its call is not left waiting for a row in the trace.
                Activity::around(self.activity, || timeline.map_or(Ok(()), |t| t.check()))
            }
            Some(queue) => queue.run_on_host(self.into_work()),
            None => self.run(),
        }
    }

    fn enqueue_on_host(mut self, queue: &Queue) -> Result<()> {
        let (device, is_large) = (queue.device(), self.size >= LARGE_COPY_BYTES);
        let consumes_source = self.from.is_pageable(device);
        if consumes_source && !is_large && device.gpu.is_some() && self.source_is_final(queue)? {
            // SAFETY: the address vouches for this range.
            let snapshot = unsafe { self.from.address.bytes(self.size) }.to_vec();
            self.from =
                Location::foreign(Address::owned(snapshot.as_ptr().expose_provenance()), None);
            let work = self.into_work();
            return queue.run_on_host(move || work().map(|()| drop(snapshot)));
        }
        // A host kernel can write any memory, so there the only way to read a source in time is to
        // wait for it.
        let blocks = (consumes_source && device.gpu.is_none())
            || (is_large && (consumes_source || self.to.is_pageable(device)))
            || (device.kind().habits().blocks_on_downloads
                && !self.from.stays_on_host()
                && self.to.is_pageable(device));
        if blocks && !queue.timeline.needs_user_code() {
            queue.sync()?;
            return self.run();
        }
        queue.run_on_host(self.into_work())
    }

    /// Copies and waits.
    fn run(&self) -> Result<()> {
        let mut gpus = [&self.from.gpu, &self.to.gpu]
            .into_iter()
            .flatten()
            .peekable();
        let activity = self.activity;
        if gpus.peek().is_none() {
            let (to, from) = (self.to.address.as_ptr(), self.from.address.as_ptr());
            // SAFETY: the host can use both ranges, which their addresses vouch for.
            Activity::around(activity, || unsafe { to.copy_from(from, self.size) });
            return Ok(());
        }
        gpus.clone().try_for_each(|device| device.check())?;
        match gpus.find_map(|device| device.gpu.clone().zip(self.seen_from(device))) {
            Some((gpu, (to, from))) => gpu.copy_now(to, from, self.size, activity),
            None => Activity::around(activity, || self.relay_through_host()),
        }
    }

    fn relay_through_host(&self) -> Result<()> {
        let mut buffer = vec![0u8; self.size.min(RELAY_BYTES)];
        let host = Location::foreign(
            Address::owned(buffer.as_mut_ptr().expose_provenance()),
            None,
        );
        for offset in (0..self.size).step_by(RELAY_BYTES) {
            let size = RELAY_BYTES.min(self.size - offset);
            let (mut to, mut from) = (self.to.clone(), self.from.clone());
            (to.address, from.address) = (to.address.offset(offset), from.address.offset(offset));
            Transfer::new(host.clone(), from, size).run()?;
            Transfer::new(to, host.clone(), size).run()?;
        }
        Ok(())
    }
}
