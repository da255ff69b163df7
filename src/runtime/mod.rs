//! Platforms, devices, queues, events, memory and programs, the same on every backend.

mod device;
mod epoch;
mod exit;
mod kernel;
mod lifecycle;
mod loading;
mod memory;
mod platform;
mod program;
mod queue;
#[cfg(test)]
mod tests;
mod transfer;

pub use device::Device;
pub use kernel::Kernel;
pub use lifecycle::{Runtime, finish_all_work};
pub use memory::{Allocation, Memory, find_allocation, free};
pub use platform::Platform;
pub use program::{Global, Program};
pub use queue::loan::Loan;
pub use queue::{Event, Queue};
pub(crate) use transfer::copy_red_zone;
pub use transfer::{copy, fill};

pub use crate::backend::{
    Address, Arguments, Capabilities, GridUnit, Interop, LaunchSize, MemoryFault, MemoryKind,
    Properties,
};
pub use crate::image::{Image, MAX_IMAGE_BYTES};
pub use crate::rpc::Callback as RpcCallback;
