//! The one error type of every layer.

use std::fmt;
use std::sync::Arc;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. Each kind is one error code of the C API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A driver failed, a device was lost, or work has not finished.
    Unknown,
    /// The operating system refused a file operation.
    HostIo,
    /// An image is broken or built for another device.
    InvalidBinary,
    /// A required pointer is null.
    InvalidNullPointer,
    /// An argument is wrong in a way that no other kind describes.
    InvalidArgument,
    /// No such symbol or allocation.
    NotFound,
    /// Memory, handles or threads ran out.
    OutOfResources,
    /// A size is zero, too small or too large.
    InvalidSize,
    /// A value is not one of its enumeration.
    InvalidEnumeration,
    /// The device does not report this property.
    Unimplemented,
    /// The device cannot do this.
    Unsupported,
    /// The library is not initialised.
    Uninitialized,
    /// A required handle is null.
    InvalidNullHandle,
    /// Not a live platform.
    InvalidPlatform,
    /// Not a live device, or the wrong one.
    InvalidDevice,
    /// Not a live queue.
    InvalidQueue,
    /// Not a live event.
    InvalidEvent,
    /// A kernel where a variable is needed, or the reverse.
    SymbolKind,
}

/// A failure, with a sentence that names its cause.
///
/// One pointer wide, so that `Result<()>` comes back in a register.
#[derive(Clone, Debug)]
pub struct Error(Arc<(ErrorKind, String)>);

impl Error {
    #[cold]
    #[inline(never)]
    pub(crate) fn new(kind: ErrorKind, details: fmt::Arguments<'_>) -> Self {
        Self(Arc::new((kind, details.to_string())))
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The cause, and the remedy where there is one.
    pub fn details(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.details())
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] from a kind and a format string.
macro_rules! error {
    ($kind:ident, $($details:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($details)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($details:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($kind, $($details)+));
        }
    };
}

pub(crate) use {ensure, error};
