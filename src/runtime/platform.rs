//! A backend and its devices.

use std::sync::{Arc, OnceLock};

use super::device::Device;
use super::{exit, memory};
use crate::backend::Backend;
use crate::process::thread::{Uncancellable, with_signals_blocked};
use crate::{Error, Result, rpc};

/// The devices of one vendor.
pub struct Platform {
    backend: &'static Backend,
    devices: OnceLock<Result<Vec<Arc<Device>>>>,
    rpc_callbacks: Arc<rpc::Callbacks>,
}

impl Platform {
    pub(super) fn new(backend: &'static Backend) -> Self {
        Self {
            backend,
            devices: OnceLock::new(),
            rpc_callbacks: Arc::default(),
        }
    }

    /// Its backend's name.
    pub fn name(&self) -> &'static str {
        self.backend.name
    }

    /// Whether its one device is the CPU.
    pub fn is_host(&self) -> bool {
        self.backend.is_host
    }

    /// One of its devices, in words that follow "the image is for".
    pub fn description(&self) -> &'static str {
        self.backend.description
    }

    pub(super) fn recognises(&self, image: &[u8]) -> bool {
        self.backend.is_target_of(image)
    }

    pub(super) fn stop(&self) {
        (self.backend.stop)();
    }

    /// Has `callback` see each request that a kernel makes to the host, before the built-in
    /// handlers do. Adding one twice has no effect.
    pub fn add_rpc_callback(&self, callback: rpc::Callback) {
        self.rpc_callbacks.add(callback);
    }

    /// Threads that race here each start the backend, and all but one drop what they found. If one
    /// waited for another, a fork or the dynamic loader's lock could leave it waiting for ever.
    fn start(&self) -> &Result<Vec<Arc<Device>>> {
        if let Some(devices) = self.devices.get() {
            return devices;
        }
        let _uncancellable = Uncancellable::new();
        let found = with_signals_blocked(self.backend.start).map(|found| {
            let wrap = |(ordinal, device)| {
                Arc::new(Device::new(
                    self.backend,
                    ordinal,
                    device,
                    &self.rpc_callbacks,
                ))
            };
            found.into_iter().enumerate().map(wrap).collect::<Vec<_>>()
        });
        if let Ok(devices) = &found {
            exit::watch(self.backend);
            memory::add_devices(devices);
        }
        self.devices.get_or_init(|| found)
    }

    /// Starts the backend on first use. If it cannot start, there are none.
    pub fn devices(&self) -> &[Arc<Device>] {
        self.start().as_deref().unwrap_or_default()
    }

    /// Why there are no devices.
    pub fn problem(&self) -> Option<&Error> {
        self.start().as_ref().err()
    }
}

impl Device {
    /// Another device on the same hardware, under another ordinal. Memory that a copy names with
    /// it counts as device memory, even on the host.
    pub fn stand_in(&self, ordinal: usize) -> Arc<Self> {
        let backend = Arc::clone(&self.backend);
        let mut device = Self::new(self.platform, ordinal, backend, &self.rpc_callbacks);
        device.owns_what_is_named = true;
        let device = Arc::new(device);
        memory::add_devices(std::slice::from_ref(&device));
        device
    }
}
