//! A backend and its devices.

use std::sync::{Arc, OnceLock};

use super::{BackendKind, Device, memory, process};
use crate::backend::Backend;
use crate::{Error, Result};

/// The devices of one vendor.
pub struct Platform {
    backend: &'static Backend,
    devices: OnceLock<Result<Vec<Arc<Device>>>>,
}

impl Platform {
    pub(super) fn new(backend: &'static Backend) -> Self {
        let devices = OnceLock::new();
        Self { backend, devices }
    }

    /// Which backend drives it.
    pub fn kind(&self) -> BackendKind {
        self.backend.kind
    }

    /// Its name, such as `AMDGPU`.
    pub fn name(&self) -> &str {
        self.backend.name
    }

    fn start(&self) -> &Result<Vec<Arc<Device>>> {
        self.devices.get_or_init(|| {
            let found = (self.backend.start)()?.into_iter().enumerate();
            let devices: Vec<_> = found
                .map(|(ordinal, device)| Arc::new(Device::new(self.kind(), ordinal, device)))
                .collect();
            process::exit::watch(self.kind());
            memory::add_devices(&devices);
            Ok(devices)
        })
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
