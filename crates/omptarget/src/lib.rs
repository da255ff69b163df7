//! `libomptarget`: what clang's code for `#pragma omp target` calls, on top of the runtime.
//!
//! `exports` turns C arguments into a `construct`, which uses a device's `mapping` table and does
//! its copies and its launch through one `device::Session`. `advice`, `info` and `ompt` only listen.

mod abi;
mod advice;
mod construct;
mod device;
mod devices;
mod exports;
mod hardware;
mod info;
mod libomp;
mod loader;
mod mapping;
mod ompt;
mod programs;
mod report;
mod settings;
