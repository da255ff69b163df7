//! Building the OpenMP suite.

pub mod back_end;
mod fortran;
pub mod programs;
pub mod toolchain;
