//! One GPU, or the host.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::memory::{BlockCache, Registrations};
use super::{Address, BackendKind, Properties};
use crate::backend::{self, Backend, Gpu, MemoryFault, trouble};
use crate::profile::{self, Activity, DeviceLabel, Kind};
use crate::{Result, rpc};

/// Something that holds memory and runs kernels.
pub struct Device {
    // These two give memory back through the backend, so they are dropped before it.
    pub(super) cache: BlockCache,
    pub(super) registrations: Registrations,
    pub(super) backend: Arc<dyn backend::Device>,
    /// `None` for the host.
    pub(super) gpu: Option<Arc<dyn Gpu>>,
    /// Device memory that has been freed, but that pending work may still use.
    pub(super) lingering_bytes: AtomicUsize,
    /// Its place among its platform's devices.
    pub(super) ordinal: usize,
    /// `None` unless the profiler is on.
    pub(super) label: Option<&'static DeviceLabel>,
    /// Its platform's.
    pub(super) rpc_callbacks: Arc<rpc::Callbacks>,
    kind: BackendKind,
}

impl Device {
    pub(super) fn new(
        platform: &Backend,
        ordinal: usize,
        backend: Arc<dyn backend::Device>,
        rpc_callbacks: &Arc<rpc::Callbacks>,
    ) -> Self {
        let label = || DeviceLabel::of(platform.name, ordinal, &backend.properties().name);
        Self {
            label: profile::is_on().then(label),
            cache: BlockCache::new(&backend),
            registrations: Registrations::default(),
            gpu: Arc::clone(&backend).into_gpu(),
            backend,
            lingering_bytes: AtomicUsize::new(0),
            ordinal,
            rpc_callbacks: Arc::clone(rpc_callbacks),
            kind: platform.kind,
        }
    }

    /// Which backend drives it.
    #[inline]
    pub fn kind(&self) -> BackendKind {
        self.kind
    }

    /// Its place among its platform's devices.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// What it says about itself.
    pub fn properties(&self) -> &Properties {
        self.backend.properties()
    }

    /// The most threads along each dimension of a launch, or on NVIDIA GPUs the most groups.
    pub fn grid_limit(&self) -> [u32; 3] {
        self.backend.grid_limit()
    }

    /// Makes it the calling thread's device for other users of its driver, such as cuBLAS and MPI.
    /// Nothing else in the runtime leaves a trace there.
    #[inline]
    pub fn make_current(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.make_current())
    }

    /// The memory fault that it was lost to, if it was one.
    pub fn memory_fault(&self) -> Option<MemoryFault> {
        self.gpu.as_ref()?.memory_fault()
    }

    /// Whether kernels can use memory that the runtime did not allocate at this address.
    pub fn can_access(&self, address: Address) -> bool {
        self.gpu.as_ref().is_none_or(|gpu| gpu.can_access(address))
    }

    /// For work outside any queue. `None` unless the profiler wants it timed.
    #[inline]
    pub(super) fn activity(&self, kind: impl FnOnce() -> Kind) -> Option<Activity> {
        Activity::unqueued(self.label?, kind())
    }

    /// Fails if the device is lost, or belongs to the parent of a fork.
    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        match &self.gpu {
            _ if !trouble::is_about() => Ok(()),
            Some(gpu) => gpu.check(),
            None => Ok(()),
        }
    }
}
