//! The part of the HSA runtime API that the AMDGPU backend uses, opened with `dlopen`.
//!
//! Everything here exists in ROCr 5.2. Each item is declared through a macro that also records it
//! in [`declared`], which a test compares with AMD's headers.
#![allow(non_camel_case_types, non_snake_case)]

mod constants;
mod functions;
mod types;

pub use constants::*;
pub use functions::{Api, SONAME};
pub use types::*;

/// What this crate declares, as data.
pub mod declared {
    pub use crate::constants::CONSTANTS;
    pub use crate::functions::FUNCTIONS;
    pub use crate::types::STRUCTS;

    /// A struct's size, and each field's name, offset and size.
    pub struct Struct {
        pub name: &'static str,
        pub size: usize,
        pub fields: &'static [(&'static str, usize, usize)],
    }

    /// A function's Rust types, as written.
    pub struct Function {
        pub name: &'static str,
        pub parameters: &'static [&'static str],
        pub result: &'static str,
    }
}
