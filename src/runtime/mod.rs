//! Platforms, devices, queues, events, memory and programs, the same on every backend.
//!
//! Locks are taken in this order, and none is held while waiting or while user code runs: the list
//! of active queues, one queue, then any one of the rest.

mod device;
mod event;
mod kernel;
mod loading;
mod memory;
mod platform;
mod process;
mod program;
mod queue;

use std::sync::Arc;

pub use device::Device;
pub use event::Event;
pub use kernel::Kernel;
pub use memory::{Allocation, copy, fill, find_allocation, free};
pub use platform::Platform;
pub use program::{Global, Program};
pub use queue::Queue;

use crate::backend::BACKENDS;
pub use crate::backend::{
    Address, Arguments, BackendKind, LaunchSize, MemoryFault, MemoryKind, Properties,
};
use crate::error::ensure;
pub use crate::image::{Image, MAX_IMAGE_BYTES};
pub use crate::rpc::Callback as RpcCallback;
use crate::{Result, image, profile, rpc};

/// The started library. Only one exists at a time: dropping it frees every allocation.
pub struct Runtime {
    platforms: Vec<Arc<Platform>>,
}

impl Runtime {
    /// Offers the host and the `wanted` backends. None of them starts before it is used.
    pub fn start(wanted: impl Fn(BackendKind) -> bool) -> Self {
        process::fork::watch();
        profile::start(process::exit::poll_devices);
        rpc::server::set_poll(process::exit::poll_devices);
        let backends = BACKENDS
            .iter()
            .filter(|b| b.kind == BackendKind::Host || wanted(b.kind));
        let platforms = backends
            .map(|backend| Arc::new(Platform::new(backend)))
            .collect();
        Self { platforms }
    }

    /// GPU platforms first, the host last.
    pub fn platforms(&self) -> &[Arc<Platform>] {
        &self.platforms
    }

    /// Each kind of processor that an image has code for, in words, with the platform that drives
    /// it. It starts none of them.
    pub fn platforms_for(&self, image: &[u8]) -> Result<Vec<(String, Option<&Platform>)>> {
        let platform = |machine| self.platforms.iter().find(|it| it.machine() == machine);
        let mut machines = image::machines(image)?;
        machines.dedup();
        let pair =
            |machine: image::Machine| (machine.to_string(), platform(machine).map(Arc::as_ref));
        Ok(machines.into_iter().map(pair).collect())
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        queue::active::finish_all();
        process::workers::stop();
        crate::backend::host::helpers::stop();
        rpc::server::stop();
        memory::free_all();
        profile::stop();
    }
}

/// Waits for the work of every queue, destroyed ones included.
pub fn finish_all_work() -> Result<()> {
    ensure!(
        !process::workers::is_current_thread(),
        InvalidArgument,
        "a host function cannot shut the library down, which would wait for that function"
    );
    queue::active::finish_all();
    Ok(())
}
