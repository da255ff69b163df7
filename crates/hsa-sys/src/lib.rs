//! The part of the HSA runtime API that the AMDGPU backend uses, opened with `dlopen`.
//!
//! Everything here exists in ROCr 5.2. A test compares each item with AMD's headers.
#![allow(non_camel_case_types, non_snake_case)]

mod constants;
mod functions;
mod types;

pub use constants::*;
pub use functions::*;
pub use types::*;
