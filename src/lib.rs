//! Runs kernels on GPUs and on the host, and times them.
//!
//! A [`Device`] holds [`Buffer`]s and [`Program`]s, and a [`Queue`] runs copies, fills, [`Kernel`]s
//! and host functions on it in order. This is the runtime behind a replacement for LLVM's
//! liboffload. It opens a vendor's driver when that vendor's devices are first listed, and needs no
//! starting or shutting down.
//!
//! ```
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/api/images.rs"));
//! use offload::{Buffer, Device, Grid, Program, Queue};
//!
//! # fn main() -> offload::Result<()> {
//! let device = Device::host();
//! # let image = image(&device, "examples/saxpy.c");
//! // SAFETY: the image is built from examples/saxpy.c, and has no constructors.
//! let saxpy = unsafe { Program::load(&device, &image) }?.kernel("saxpy")?;
//! let x = Buffer::from_slice(&device, &[1.0_f32, 2.0, 3.0, 4.0])?;
//! let mut y = Buffer::<f32>::zeroed(&device, 4)?;
//!
//! let queue = Queue::new(&device)?;
//! let start = queue.profiling_event()?;
//! // SAFETY: each of four threads reads one element of `x` and updates one of `y`.
//! unsafe { queue.launch(&saxpy, Grid::linear(1, 4), (2.0_f32, &x, &mut y)) }?;
//! let end = queue.profiling_event()?;
//!
//! assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0, 8.0]);
//! println!("It took {:?}", end.duration_since(&start)?);
//! # Ok(()) }
//! ```
//!
//! Safe code cannot free, read or overwrite memory that pending work is using: [`Buffer`] says how.
//! Only an image's own code and variables need `unsafe`. Every handle is `Send` and `Sync`, and may
//! be dropped or forgotten at any time.

#![warn(missing_docs)]

mod api;
mod error;
mod rpc;

// For the libraries and tools of this workspace. They are not a stable interface.
#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod capi;
#[doc(hidden)]
pub mod environment;
#[doc(hidden)]
pub mod image;
#[doc(hidden)]
pub mod observe;
#[doc(hidden)]
pub mod process;
#[doc(hidden)]
pub mod profile;
#[doc(hidden)]
pub mod relay;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod stderr;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
mod manual {}

pub use api::*;
pub use error::{Error, ErrorKind, Reason, Result};
