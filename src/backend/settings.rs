//! The environment variables that size a kernel's own memory, read once.

use std::sync::LazyLock;

use crate::environment;

pub const STACK_VARIABLE: &str = "LIBOMPTARGET_STACK_SIZE";
pub const HEAP_VARIABLE: &str = "LIBOMPTARGET_HEAP_SIZE";

/// For each thread of a kernel whose need cannot be known.
pub static STACK_BYTES: LazyLock<Option<u64>> = LazyLock::new(|| bytes(STACK_VARIABLE));
/// For a driver that gives kernels a heap of its own.
pub static HEAP_BYTES: LazyLock<Option<u64>> = LazyLock::new(|| bytes(HEAP_VARIABLE));

fn bytes(name: &str) -> Option<u64> {
    environment::parse(name, "a number of bytes", environment::number)
}
