//! Copies between any two places.

use std::sync::Arc;

use super::host_writes::HostWrite;
use super::location::Location;
use super::plan::{Plan, QueueState, plan};
use crate::Result;
use crate::backend::{Address, Command, Endpoint, Place};
use crate::error::ensure;
use crate::observe::{self, Direction, Kind, Operation, Topics};
use crate::runtime::device::Device;
use crate::runtime::memory::address_space;
use crate::runtime::queue::Queue;

/// How much passes through the host at a time between two devices that cannot reach each other.
const RELAY_BYTES: usize = 8 << 20;

/// Copies `size` bytes: in queue order, or without a queue before returning.
///
/// Unless the queue has work waiting on the host, a pageable source may be changed as soon as this
/// returns.
///
/// # Safety
/// A range that the runtime did not allocate is valid until the copy has finished. Nothing else
/// writes either range meanwhile, or reads the target.
#[inline(always)]
pub unsafe fn copy(
    queue: Option<&Queue>,
    to: Address,
    to_device: &Arc<Device>,
    from: Address,
    from_device: &Arc<Device>,
    size: usize,
) -> Result<()> {
    if size == 0 {
        return queue.map_or(Ok(()), Queue::check);
    }
    let [mut to_owner, mut from_owner] = [None, None];
    let to = Location::find(to, size, to_device, &mut to_owner)?;
    let from = Location::find(from, size, from_device, &mut from_owner)?;
    let transfer = Transfer::new(to, from, size, None);
    if observe::wants(Topics::OTHER_WORK) {
        apart(move || transfer.observe(queue, [to_device, from_device]))
    } else if queue.is_some_and(|queue| transfer.is_plain_upload(queue)) {
        // The same route, compiled once more for the case that makes most of its choices constant.
        transfer.start(queue)
    } else {
        apart(move || transfer.start(queue))
    }
}

/// Runs a less common path on copies of its values, so that the common one keeps them in registers.
#[inline(never)]
fn apart<T>(path: impl FnOnce() -> T) -> T {
    path()
}

/// Is made only by [`copy`], under its promises.
#[derive(Clone, Copy)]
struct Transfer<'a> {
    to: Location<'a>,
    from: Location<'a>,
    size: usize,
    operation: Option<&'a Operation>,
}

/// A queue, as it stands for one copy.
struct Asked<'a> {
    queue: &'a Queue,
    from: Address,
    size: usize,
    is_to_device: bool,
    has_only_uploads: bool,
}

impl QueueState for Asked<'_> {
    #[inline]
    fn is_idle(&self) -> bool {
        self.queue.is_idle().unwrap_or(false)
    }

    #[inline]
    fn has_only_uploads(&self) -> bool {
        self.has_only_uploads
    }

    #[inline]
    fn needs_user_code(&self) -> bool {
        self.queue.timeline.needs_user_code()
    }

    #[inline(always)]
    fn is_source_final(&self) -> bool {
        self.has_only_uploads
            || is_source_final(self.queue, self.from, self.size, self.is_to_device)
    }
}

fn is_source_final(queue: &Queue, from: Address, size: usize, is_to_device: bool) -> bool {
    let (device, timeline) = (queue.device(), &queue.timeline);
    // Where the vendor's API reads it before earlier host functions have run, so do we.
    let ignores_backlog = || {
        is_to_device
            && device.capabilities.uses_pageable_memory_at_once
            && !timeline.follows_another_platform()
            && !HostWrite::any_overlaps(from, size)
    };
    let is_exposed = || device.registrations.may_pin(from, size) || device.backend.may_write(from);
    (!timeline.has_backlog() || ignores_backlog())
        && (!is_exposed() || queue.is_idle().unwrap_or(false))
}

impl Queue {
    /// Enqueues a copy between two places that the queue's device reaches.
    ///
    /// # Safety
    /// As for [`copy`].
    #[inline]
    pub(super) unsafe fn copy_on_device(
        &self,
        to: Endpoint,
        from: Endpoint,
        size: usize,
        operation: Option<&Operation>,
    ) -> Result<()> {
        let command = Command::Copy { to, from, size };
        let claim = || {
            [to, from]
                .iter()
                .filter_map(|end| address_space::claim(end.address))
                .collect()
        };
        // SAFETY: the caller's promise.
        unsafe {
            self.timeline
                .enqueue(&command.timed(operation), None, claim)
        }
    }

    /// Enqueues a command that writes at `to`, and needs no other memory.
    ///
    /// # Safety
    /// As for [`copy`].
    #[inline(always)]
    pub(super) unsafe fn write_on_device(
        &self,
        to: Address,
        command: &Command<'_>,
        operation: Option<&Operation>,
    ) -> Result<()> {
        let claim = || address_space::claim(to).into_iter().collect();
        let timed = operation.map(|operation| Command::Timed(command, operation));
        // SAFETY: the caller's promise.
        unsafe {
            self.timeline
                .enqueue(timed.as_ref().unwrap_or(command), None, claim)
        }
    }

    /// Has a host step write to a location, or does that at once if the queue is idle.
    pub(super) fn write_on_host(
        &self,
        to: &Location<'_>,
        size: usize,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let is_watched =
            to.remote.is_none() && self.device().capabilities.uses_pageable_memory_at_once;
        let pending = is_watched.then(|| HostWrite::new(to.address, size));
        self.run_on_host(move || work().map(|()| drop(pending)))
    }
}

impl<'a> Transfer<'a> {
    #[inline]
    fn new(
        to: Location<'a>,
        from: Location<'a>,
        size: usize,
        operation: Option<&'a Operation>,
    ) -> Self {
        Self {
            to,
            from,
            size,
            operation,
        }
    }

    /// Whether it goes from the program's memory to that of the queue's device.
    #[inline]
    fn is_plain_upload(&self, queue: &Queue) -> bool {
        let (to, from) = (&self.to, &self.from);
        to.remote.is_some_and(|it| Arc::ptr_eq(it, queue.device()))
            && from.remote.is_none()
            && from.allocated_by.is_none()
    }

    #[inline(always)]
    fn start(self, queue: Option<&Queue>) -> Result<()> {
        let distance = self.to.address.get().abs_diff(self.from.address.get());
        match queue {
            _ if distance < self.size => apart(move || self.overlapping(queue)),
            Some(queue) => self.enqueue(queue),
            None => apart(move || self.run()),
        }
    }

    /// Like [`Transfer::start`], and tells subscribers first.
    #[cold]
    fn observe(self, queue: Option<&Queue>, named: [&Arc<Device>; 2]) -> Result<()> {
        let direction = match (self.from.is_device_memory, self.to.is_device_memory) {
            (false, false) => Direction::HostToHost,
            (false, true) => Direction::HostToDevice,
            (true, false) => Direction::DeviceToHost,
            (true, true) => Direction::DeviceToDevice,
        };
        let kind = Kind::Copy {
            direction,
            to: self.to.address.get(),
            from: self.from.address.get(),
            bytes: self.size as u64,
        };
        let operation = match queue {
            Some(queue) => queue.observe(kind),
            None => {
                let named = named[usize::from(direction == Direction::DeviceToHost)];
                let device = self.from.remote.or(self.to.remote).unwrap_or(named);
                Operation::submit(device.label, None, kind)
            }
        };
        Transfer::new(self.to, self.from, self.size, operation.as_ref()).start(queue)
    }

    #[inline(always)]
    fn enqueue(self, queue: &Queue) -> Result<()> {
        let (device, timeline, size) = (queue.device(), &queue.timeline, self.size);
        let (to, from) = (
            self.to.seen_from(device, size),
            self.from.seen_from(device, size),
        );
        let (target, source) = (self.to.side(device, to), self.from.side(device, from));
        let end = timeline.end();
        let asked = Asked {
            queue,
            from: self.from.address,
            size,
            is_to_device: !target.stays_on_host,
            has_only_uploads: timeline.only_uploads(end),
        };
        match (
            plan(target, source, size, &device.capabilities, &asked),
            to,
            from,
        ) {
            // SAFETY: the promises of `copy`.
            (Plan::OnDevice, Some(to), Some(from)) => unsafe {
                queue.copy_on_device(to, from, size, self.operation)
            },
            (Plan::Upload, Some(to), _) => {
                // SAFETY: the promises of `copy`, and nothing pending writes the source.
                unsafe {
                    let upload = Command::Upload(to.address, self.from.address.bytes(size));
                    queue.write_on_device(to.address, &upload, self.operation)?;
                }
                if asked.has_only_uploads && to.place == Place::Device {
                    timeline.note_upload(end);
                }
                Ok(())
            }
            (plan, ..) => apart(move || self.involve_host(queue, plan)),
        }
    }

    fn involve_host(mut self, queue: &Queue, plan: Plan) -> Result<()> {
        let mut snapshot = Vec::new();
        match plan {
            Plan::AtOnce => return self.run(),
            Plan::AfterSync => return queue.sync().and_then(|()| self.run()),
            Plan::Snapshot => {
                // SAFETY: the promises of `copy`, and nothing pending writes the source.
                snapshot = unsafe { self.from.address.bytes(self.size) }.to_vec();
                self.from = Location::foreign(Address::of(snapshot.as_ptr()), None);
            }
            _ => {}
        }
        let (to, from, size) = (self.to.save(), self.from.save(), self.size);
        let operation = self.operation.copied().map(Box::new);
        queue.write_on_host(&self.to, size, move || {
            let (_kept, to, from, operation) =
                (snapshot, to.get(), from.get(), operation.as_deref());
            Transfer::new(to, from, size, operation).run()
        })
    }

    /// Copy engines cannot do what `memmove` does.
    #[cold]
    fn overlapping(self, queue: Option<&Queue>) -> Result<()> {
        let (to, from, size) = (self.to.address, self.from.address, self.size);
        ensure!(
            to == from || (self.to.remote.is_none() && self.from.remote.is_none()),
            InvalidArgument,
            "the {size} bytes at {from:?} overlap their destination {to:?} in device memory"
        );
        match queue {
            // There is nothing to do, but a subscriber expects the operation to finish.
            _ if to == from => {
                Operation::around(self.operation, || queue.map_or(Ok(()), Queue::check))
            }
            Some(queue) => self.involve_host(queue, Plan::HostStep),
            None => self.run(),
        }
    }

    /// Copies and waits.
    #[inline]
    fn run(self) -> Result<()> {
        if self.to.remote.is_some() || self.from.remote.is_some() {
            return self.run_on_device();
        }
        let (to, from) = (self.to.address.as_ptr(), self.from.address.as_ptr());
        // SAFETY: the promises of `copy`, and the host can dereference both ranges.
        Operation::around(self.operation, || unsafe { to.copy_from(from, self.size) });
        Ok(())
    }

    fn run_on_device(self) -> Result<()> {
        let (devices, size) = ([self.from.remote, self.to.remote], self.size);
        devices
            .iter()
            .flatten()
            .try_for_each(|device| device.check())?;
        for device in devices.into_iter().flatten() {
            if let Some(to) = self.to.seen_from(device, size)
                && let Some(from) = self.from.seen_from(device, size)
            {
                let command = Command::Copy { to, from, size };
                // SAFETY: the promises of `copy`.
                return unsafe { device.run(&command.timed(self.operation), None) };
            }
        }
        Operation::around(self.operation, || self.relay_through_host())
    }

    fn relay_through_host(self) -> Result<()> {
        let mut buffer = vec![0u8; self.size.min(RELAY_BYTES)];
        let host = Location::foreign(Address::of(buffer.as_mut_ptr()), None);
        for offset in (0..self.size).step_by(RELAY_BYTES) {
            let size = RELAY_BYTES.min(self.size - offset);
            for (to, from) in [
                (host, self.from.offset(offset)),
                (self.to.offset(offset), host),
            ] {
                Transfer::new(to, from, size, None).run()?;
            }
        }
        Ok(())
    }
}

/// Copies to or from the red zone behind an allocation, for a tool. It fails for any other range.
///
/// # Safety
/// `host` has `size` bytes, and the allocation is not released meanwhile.
pub(crate) unsafe extern "C" fn copy_red_zone(
    _device: usize,
    host: *mut u8,
    address: usize,
    size: usize,
    is_upload: bool,
) -> bool {
    let Some((device, region)) = address_space::owner_of_padding(address..address + size) else {
        return false;
    };
    let (host, mut other) = (Location::foreign(Address::of(host), None), None);
    let copy = || {
        device.check()?;
        let zone = Location::known(Address::new(address), &region, Some(&device), &mut other)?;
        let [to, from] = if is_upload {
            [zone, host]
        } else {
            [host, zone]
        };
        Transfer::new(to, from, size, None).start(None)
    };
    observe::unobserved(copy).is_ok()
}
