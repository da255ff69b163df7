//! NVIDIA GPUs, through the CUDA driver.

mod clock;
mod context;
mod driver;
mod driver_stream;
mod event;
mod function;
mod gpu;
pub mod image;
mod memory;
mod module;
mod pins;
mod properties;
mod spin;
mod stream;

use std::sync::Arc;

use super::{Backend, Device};
use crate::Result;
use context::Context;
use driver::{Driver, cuda, output};

pub static BACKEND: Backend = Backend {
    name: "CUDA",
    is_host: false,
    description: "an NVIDIA GPU",
    recognises: image::recognises,
    architectures: &["nvptx64"],
    start,
    stop: || {},
    ends_at_exit: true,
};

fn start() -> Result<Vec<Arc<dyn Device>>> {
    let driver = Arc::new(Driver::start()?);
    // SAFETY: the output is writable.
    let count = output(|count| unsafe { cuda!(driver, cuDeviceGetCount(count)) })?;
    let contexts = (0..count)
        .map(|ordinal| Context::new(&driver, ordinal).map(Arc::new))
        .collect::<Result<Arc<[_]>>>()?;
    let pins = Arc::new(pins::Pins::new());
    (0..contexts.len())
        .map(|ordinal| Ok(gpu::CudaGpu::new(&contexts, ordinal, &pins)? as _))
        .collect()
}
