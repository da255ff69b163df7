//! A backend and its devices.

use std::sync::{Arc, OnceLock};

use super::{BackendKind, Device, memory, process};
use crate::backend::Backend;
use crate::image::Machine;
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

    /// Which backend drives it.
    pub fn kind(&self) -> BackendKind {
        self.backend.kind
    }

    /// Its name, such as `AMDGPU`.
    pub fn name(&self) -> &str {
        self.backend.name
    }

    /// What its images are built for.
    pub(super) fn machine(&self) -> Machine {
        self.backend.machine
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
        let found = (self.backend.start)().map(|found| {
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
            process::exit::watch(self.kind());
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
