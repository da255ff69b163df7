//! Building and running the OpenMP suite.

pub mod programs;
pub mod runner;
pub mod toolchain;
mod verdict;
