//! One GPU, or the host.

mod cache;
mod registrations;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

pub use cache::BlockCache;
pub use registrations::{Registered, Registrations};

use crate::backend::{
    self, Address, Backend, Capabilities, Command, KernelId, MemoryFault, Properties,
};
use crate::observe::DeviceLabel;
use crate::process::faults;
use crate::process::lock::Mutex;
use crate::process::thread::Uncancellable;
use crate::{Error, Result, rpc};

const MAX_BLAMED_KERNELS: usize = 3;

/// Something that holds memory and runs kernels.
pub struct Device {
    pub(super) cache: BlockCache,
    pub(super) registrations: Registrations,
    pub(super) backend: Arc<dyn backend::Device>,
    pub(super) platform: &'static Backend,
    pub(super) capabilities: Capabilities,
    pub(super) label: &'static DeviceLabel,
    /// Whether memory that is named with it, and that the runtime does not know, is its own.
    pub(super) owns_what_is_named: bool,
    /// Device memory that has been freed, but that pending work may still use.
    pub(super) deferred_bytes: AtomicUsize,
    /// Of its loaded programs, so that a launch need not carry its kernel's name.
    pub(super) kernel_names: Mutex<HashMap<KernelId, String>>,
    /// Its platform's.
    pub(super) rpc_callbacks: Arc<rpc::Callbacks>,
    pub(super) hostcall: rpc::SharedHostcall,
}

impl Device {
    pub(super) fn new(
        platform: &'static Backend,
        ordinal: usize,
        backend: Arc<dyn backend::Device>,
        rpc_callbacks: &Arc<rpc::Callbacks>,
    ) -> Self {
        let capabilities = backend.capabilities();
        Self {
            cache: BlockCache::new(&backend),
            registrations: Registrations::new(),
            label: DeviceLabel::of(platform.name, ordinal, &backend.properties().name),
            backend,
            platform,
            owns_what_is_named: capabilities.has_own_memory,
            capabilities,
            deferred_bytes: AtomicUsize::new(0),
            kernel_names: Mutex::default(),
            rpc_callbacks: Arc::clone(rpc_callbacks),
            hostcall: rpc::SharedHostcall::default(),
        }
    }

    /// Whether it is the CPU.
    #[inline]
    pub fn is_host(&self) -> bool {
        self.platform.is_host
    }

    /// Its platform's name, and its place among that platform's devices.
    pub fn label(&self) -> &'static DeviceLabel {
        self.label
    }

    /// What it says about itself.
    pub fn properties(&self) -> &Properties {
        self.backend.properties()
    }

    #[inline]
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Makes it the calling thread's device for other users of its driver, such as BLAS and MPI
    /// libraries. Nothing else in the runtime leaves a trace there.
    pub fn make_current(&self) -> Result<()> {
        self.backend.make_current()
    }

    /// The driver's handle for the context that holds its memory, if it has such a thing.
    pub fn native_context(&self) -> Result<Option<usize>> {
        self.backend.native_context()
    }

    /// The memory fault that it was lost to, if it was one.
    pub fn memory_fault(&self) -> Option<MemoryFault> {
        self.backend.memory_fault()
    }

    /// Whether kernels can use memory that the runtime did not allocate at this address.
    pub fn can_access(&self, address: Address) -> bool {
        // A driver may keep no record of memory that it has pinned in place.
        self.registrations.pinned_address(address, 1) == Some(address)
            || self.backend.can_access(address)
    }

    /// From now on, keeps freed blocks of up to this size for reuse. The default is 256 KiB.
    pub fn limit_cached_blocks(&self, largest: usize) {
        self.cache.limit(largest);
    }

    /// Fails if the device is lost, or belongs to the parent of a fork.
    #[inline]
    pub fn check(&self) -> Result<()> {
        match faults::any_reported() {
            true => self.backend.check(),
            false => Ok(()),
        }
    }

    pub(super) fn check_not_inherited(&self) -> Result<()> {
        self.check().or_else(|error| {
            if error.is_device_lost() {
                Ok(())
            } else {
                Err(error)
            }
        })
    }

    /// Runs a command outside any queue, and waits. `rpc` serves a kernel that can call the host.
    ///
    /// # Safety
    /// As for [`backend::Device::run`].
    #[inline]
    pub(super) unsafe fn run(
        &self,
        command: &Command<'_>,
        rpc: Option<&rpc::Service>,
    ) -> Result<()> {
        let _uncancellable = self.capabilities.has_streams.then(Uncancellable::new);
        // SAFETY: the caller's promise.
        let run = |command: &Command<'_>| unsafe { self.backend.run(command) };
        let result = match rpc {
            Some(rpc) => rpc.serve(command, run),
            None => run(command),
        };
        result.map_err(|error| match command.untimed().0 {
            Command::Launch(kernel, ..) => blame(error, &[&kernel.name]),
            _ => error,
        })
    }

    /// Adds the kernels that may have been running to the error of a lost device.
    #[cold]
    pub(super) fn blame(&self, error: Error, unfinished: &[(u64, KernelId)]) -> Error {
        if !error.is_device_lost() {
            return error;
        }
        // Without checkpoints each launch is seen to end, so the oldest is the one that ran.
        let most = match self.capabilities.needs_checkpoints {
            true => MAX_BLAMED_KERNELS,
            false => 1,
        };
        let (names, mut suspects) = (self.kernel_names.lock(), Vec::new());
        for name in unfinished.iter().filter_map(|(_, id)| names.get(id)) {
            if suspects.len() < most && !suspects.contains(&name) {
                suspects.push(name);
            }
        }
        blame(error, &suspects)
    }
}

#[cold]
fn blame(error: Error, kernels: &[&String]) -> Error {
    match kernels {
        _ if kernels.is_empty() || !error.is_device_lost() => error,
        [name] => error.reworded(format_args!("{error}; kernel {name:?} had not finished")),
        _ => error.reworded(format_args!(
            "{error}; kernels such as {kernels:?} had not finished"
        )),
    }
}
