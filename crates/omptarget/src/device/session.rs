//! The device work of one construct. On a GPU it is enqueued, and waited for once; on a host
//! device it is done on the spot.

use std::sync::Arc;

use offload::profile::{Activity, Direction, Kind};
use offload::runtime::Event;

use super::Device;
use super::lane::Lane;
use super::storage::{Storage, copy_around, pointer};
use crate::report::{Result, fail};

/// No mapped memory lies in the first page.
pub(super) const LOWEST_ADDRESS: usize = 4096;

pub struct Session {
    pub device: &'static Device,
    /// Taken when a GPU is first given work.
    lane: Option<Box<Lane>>,
    privates: Vec<Storage>,
}

impl Session {
    #[inline]
    pub fn new(device: &'static Device) -> Self {
        Self {
            device,
            lane: None,
            privates: Vec::new(),
        }
    }

    pub(super) fn lane(&mut self) -> Result<&mut Lane> {
        Ok(match &mut self.lane {
            Some(lane) => lane,
            empty => empty.insert(Lane::take(self.device)?),
        })
    }

    #[inline]
    pub(super) fn on_host(&self, kind: impl FnOnce() -> Kind, work: impl FnOnce()) {
        let activity = self
            .device
            .label
            .and_then(|label| Activity::unqueued(label, kind()));
        Activity::around(activity.as_ref(), work);
    }

    /// The source stays as it is until the session has finished.
    #[inline]
    pub fn upload(&mut self, to: usize, from: usize, size: usize) -> Result {
        check_host_address(from)?;
        if !self.device.is_host() {
            return self.lane()?.upload(to, from, size);
        }
        let kind = || Kind::Copy {
            direction: Direction::HostToDevice,
            bytes: size as u64,
        };
        // SAFETY: the program mapped the source, and the target is its copy.
        self.on_host(kind, || unsafe {
            pointer(to).copy_from(pointer(from), size)
        });
        Ok(())
    }

    pub fn upload_owned(&mut self, to: usize, bytes: Vec<u8>) -> Result {
        if self.device.is_host() {
            return self.upload(to, bytes.as_ptr().expose_provenance(), bytes.len());
        }
        self.lane()?.upload_owned(to, bytes)
    }

    /// The bytes are there once the session has finished. `untouched` lists, in rising order, the
    /// addresses of pointers within the range that keep their host values.
    #[inline]
    pub fn download(
        &mut self,
        to: usize,
        from: usize,
        size: usize,
        untouched: Vec<usize>,
    ) -> Result {
        check_host_address(to)?;
        if !self.device.is_host() {
            return self.lane()?.download(to, from, size, untouched);
        }
        // Memory may be associated with itself.
        if to != from {
            let kind = || Kind::Copy {
                direction: Direction::DeviceToHost,
                bytes: size as u64,
            };
            // SAFETY: the program mapped the target, and the source is its copy.
            self.on_host(kind, || unsafe { copy_around(to, from, size, &untouched) });
        }
        Ok(())
    }

    /// Device memory like `size` bytes at `begin` of the object at `base`, until the construct ends.
    pub fn private(&mut self, base: usize, begin: usize, size: usize) -> Result<usize> {
        if !self.device.is_host()
            && base == begin
            && let Some(start) = self.lane()?.private(size)?
        {
            return Ok(start);
        }
        Ok(self
            .privates
            .push_mut(Storage::like(self.device, base, begin, size)?)
            .start)
    }

    /// Marks its unfinished work, at no cost to the device.
    #[inline]
    pub fn event(&self) -> Option<Arc<Event>> {
        self.lane
            .as_ref()
            .filter(|lane| lane.has_work())
            .map(|lane| Arc::new(lane.queue.event()))
    }

    pub fn wait_for(&mut self, event: &Event) -> Result {
        Ok(self.lane()?.busy_queue().wait_for(event)?)
    }

    #[inline]
    pub fn may_take_long(&self) -> bool {
        self.lane.as_ref().is_some_and(|lane| lane.may_take_long())
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        self.lane.as_ref().is_some_and(|lane| lane.has_work())
    }

    #[inline]
    pub fn finish(&mut self) -> Result {
        self.lane
            .as_mut()
            .filter(|lane| lane.has_work())
            .map_or(Ok(()), |lane| lane.finish())
    }
}

impl Drop for Session {
    #[inline]
    fn drop(&mut self) {
        if let Some(lane) = self.lane.take() {
            lane.give_back();
        }
    }
}

#[inline]
fn check_host_address(address: usize) -> Result {
    if address < LOWEST_ADDRESS {
        return Err(fail!("cannot copy at {address:#x}: the pointer is null"));
    }
    Ok(())
}
