//! The part of the CUDA driver API that the CUDA backend uses, opened with `dlopen`.
//!
//! Everything here exists in CUDA 12.4. A test compares each item with NVIDIA's `cuda.h`.
#![allow(non_camel_case_types, non_snake_case)]

mod constants;
mod functions;
mod types;

pub use constants::*;
pub use functions::*;
pub use types::*;
