//! AMD GPUs, through the HSA runtime.

mod agents;
mod clock;
mod dispatch;
mod driver;
mod gpu;
mod health;
mod lane;
mod memory;
mod module;
mod occupancy;
mod pending;
mod signal;
mod stream;
mod transfer;

use std::sync::Arc;

pub use dispatch::Entry;
pub use stream::AmdStream;

use super::Device;
use crate::Result;

pub fn start() -> Result<Vec<Arc<dyn Device>>> {
    let driver = Arc::new(driver::Driver::start()?);
    health::watch_memory_faults(&driver)?;
    clock::time_copies_if_tracing(&driver)?;
    let topology = Arc::new(agents::Topology::read(&driver)?);
    (0..topology.gpus.len())
        .map(|ordinal| Ok(Arc::new(gpu::AmdGpu::new(&driver, &topology, ordinal)?) as _))
        .collect()
}
