//! What the handles stand for: runtime objects, with the handles that queries give back.

use std::sync::Arc;

use super::handle::{Handle, Object};
use crate::runtime;

pub struct Platform(pub Arc<runtime::Platform>);

pub struct Device {
    pub inner: Arc<runtime::Device>,
    pub platform: Handle<Platform>,
}

pub struct Queue {
    pub inner: runtime::Queue,
    pub device: Handle<Device>,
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
