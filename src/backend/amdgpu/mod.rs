//! AMD GPUs, through the HSA runtime.

mod agents;
mod clock;
mod copies;
mod dispatch;
mod driver;
mod executable;
mod exit;
mod gpu;
mod hardware_queue;
mod health;
pub mod image;
mod memory;
mod module;
mod occupancy;
mod pending;
mod signal;
mod stream;
mod transfer;
mod transfer_kernels;

use std::sync::Arc;

use super::{Backend, Device};
use crate::Result;
use crate::image::Machine;

pub static BACKEND: Backend = Backend {
    name: "AMDGPU",
    is_host: false,
    description: "an AMD GPU",
    recognises: |bytes| Machine::of(bytes) == Some(image::MACHINE),
    architectures: &["amdgcn", "amdgpu"],
    start,
    stop: || {},
    ends_at_exit: false,
};

fn start() -> Result<Vec<Arc<dyn Device>>> {
    let driver = Arc::new(driver::Driver::start()?);
    health::watch_memory_faults(&driver)?;
    let topology = Arc::new(agents::Topology::read(&driver)?);
    let gpus =
        (0..topology.gpus.len()).map(|ordinal| gpu::AmdGpu::new(&driver, &topology, ordinal));
    let gpus = gpus.collect::<Result<Vec<_>>>()?;
    if driver.is_old {
        exit::make_engines_at_exit(&gpus);
    }
    Ok(gpus.into_iter().map(|gpu| gpu as _).collect())
}
