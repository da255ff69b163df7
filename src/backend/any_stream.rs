//! A stream of any backend.

use std::ops::{Deref, DerefMut};

use super::Stream;
use super::amdgpu::AmdStream;
use super::cuda::CudaStream;

/// Not a trait object, so that [`with_stream`] can put a backend's code inside the runtime's.
pub enum AnyStream {
    Amdgpu(Box<AmdStream>),
    Cuda(Box<CudaStream>),
}

/// Evaluates an expression with a stream of its own type.
macro_rules! with_stream {
    ($any:expr, |$stream:ident| $expression:expr) => {
        match $any {
            $crate::backend::AnyStream::Amdgpu($stream) => $expression,
            $crate::backend::AnyStream::Cuda($stream) => $expression,
        }
    };
}
pub(crate) use with_stream;

impl Deref for AnyStream {
    type Target = dyn Stream;

    #[inline]
    fn deref(&self) -> &Self::Target {
        with_stream!(self, |stream| &**stream)
    }
}

impl DerefMut for AnyStream {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        with_stream!(self, |stream| &mut **stream)
    }
}
