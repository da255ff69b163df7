//! What a kind of device must provide, and in [`list`] the kinds that there are.
//!
//! A backend validates nothing and orders nothing across queues: the runtime has done both, and
//! hands it only work that can finish without the host.

pub mod amdgpu;
mod arguments;
mod capabilities;
mod command;
pub mod cuda;
mod device;
#[cfg(test)]
pub(crate) mod fake;
mod host;
mod kernel;
pub mod list;
mod memory;
mod properties;
mod settings;
mod staging;
mod stream;

pub use arguments::{Arguments, SavedArguments};
pub use capabilities::{Capabilities, GridUnit, Interop};
pub use command::{Command, MAX_UPLOAD_BYTES, Pattern, SavedCommand, Timestamp};
pub use device::{Backend, Device, Fit, LifetimeKernels, Module};
pub use kernel::{HostBuffers, Kernel, KernelId, LaunchSize};
pub use memory::{Address, Endpoint, MemoryFault, MemoryKind, NATURAL_ALIGNMENT, Place};
pub use properties::Properties;
pub use stream::{Failure, Fence, Progress, Stream, Submission};
