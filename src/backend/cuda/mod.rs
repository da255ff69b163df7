//! NVIDIA GPUs, through the CUDA driver.

mod channel;
mod clock;
mod context;
mod driver;
mod function;
mod gpu;
mod marker;
mod memory;
mod module;
mod pins;
mod properties;
mod spin;
mod stream;

use std::sync::Arc;

pub use function::Entry;
pub use stream::CudaStream;

use super::Device;
use crate::Result;
use context::Context;
use driver::{Driver, cuda, output};

pub fn start() -> Result<Vec<Arc<dyn Device>>> {
    let driver = Arc::new(Driver::start()?);
    // SAFETY: the output is writable.
    let count = output(|count| unsafe { cuda!(driver, cuDeviceGetCount(count)) })?;
    let contexts = (0..count)
        .map(|ordinal| Context::new(&driver, ordinal).map(Arc::new))
        .collect::<Result<Arc<[_]>>>()?;
    let pins = Arc::default();
    (0..contexts.len())
        .map(|ordinal| Ok(Arc::new(gpu::CudaGpu::new(&contexts, ordinal, &pins)?) as _))
        .collect()
}
