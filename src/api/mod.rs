//! The public Rust API: ownership and types over [`crate::runtime`], which trusts its callers.

mod arguments;
mod buffer;
mod device;
mod event;
mod grid;
mod program;
mod queue;
mod storage;

pub use arguments::{Argument, Arguments, Uses};
pub use buffer::Buffer;
pub use device::Device;
pub use event::{Event, ProfilingEvent};
pub use grid::Grid;
pub use program::{Kernel, Program};
pub use queue::Queue;

pub use crate::runtime::{MemoryKind, Properties};
