//! A GPU offload runtime with the API of LLVM's liboffload.
//!
//! Imports point one way: `capi` → `runtime` → `backend` → `image`.

mod backend;
#[doc(hidden)]
pub mod capi;
mod error;
#[doc(hidden)]
pub mod image;
#[doc(hidden)]
pub mod profile;
#[doc(hidden)]
pub mod runtime;
mod sync;
mod thread;

pub use error::{Error, ErrorKind, Result};
