//! What the handles stand for: runtime objects, with the handles that queries give back.

use std::sync::Arc;

use super::handle::{Handle, Object};
use super::table::Pinned;
use crate::{Result, runtime};

pub struct Platform(pub Arc<runtime::Platform>);

pub struct Device {
    pub inner: Arc<runtime::Device>,
    pub platform: Handle<Platform>,
}

pub struct Queue {
    pub inner: runtime::Queue,
    pub device: Handle<Device>,
}

impl Queue {
    /// The device that a call on this queue names. Another than its own is kept alive by `pin`.
    #[inline]
    pub fn find_device<'a>(
        &'a self,
        device: Handle<Device>,
        pin: &'a mut Option<Pinned<'static, Device>>,
    ) -> Result<&'a Arc<runtime::Device>> {
        match self.device == device {
            true => Ok(self.inner.device()),
            false => Ok(&pin.insert(device.get()?).inner),
        }
    }
}

pub struct Event {
    pub inner: runtime::Event,
    pub queue: Handle<Queue>,
}

pub struct Program(pub runtime::Program);

pub enum Symbol {
    Kernel(runtime::Kernel),
    Global(runtime::Global),
}

/// Makes every handle stale, dropping each object before those it was made from.
pub fn remove_all() {
    Event::table().clear();
    Queue::table().clear();
    Symbol::table().clear();
    Program::table().clear();
    Device::table().clear();
    Platform::table().clear();
}
