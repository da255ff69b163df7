//! Building the OpenMP suite.

pub mod programs;
pub mod toolchain;
