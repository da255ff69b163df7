//! The one place that names every backend.

use super::{Backend, amdgpu, cuda, host};

/// In the order in which devices are listed.
pub static BACKENDS: [&Backend; 3] = [&amdgpu::BACKEND, &cuda::BACKEND, &host::BACKEND];
