//! A GPU offload runtime with the API of LLVM's liboffload.
//!
//! Imports point one way: `capi` → `runtime` → `backend` → `image`.

mod error;
#[doc(hidden)]
pub mod image;
mod sync;

pub use error::{Error, ErrorKind, Result};
