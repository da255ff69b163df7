//! The one error type of every layer.

use std::fmt;
use std::sync::Arc;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. Each kind is one error code of the C API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A driver failed, a device was lost, or work has not finished. [`Error::reason`] tells which.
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
    /// The tool that compiles bitcode is not installed.
    HostToolNotFound,
    /// Bitcode is broken, or newer than that tool.
    CompileFailure,
    /// Bitcode uses a symbol that it does not define.
    LinkFailure,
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

/// Why something failed, where that tells more than the [`ErrorKind`].
///
/// ```
/// # use offload::{Device, Queue, Reason};
/// let queue = Queue::new(&Device::host())?;
/// queue.call(|| panic!("in a host function"))?;
/// assert!(matches!(queue.sync().unwrap_err().reason(), Some(Reason::Panicked)));
/// # Ok::<(), offload::Error>(())
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// A kernel faulted, or the hardware did. All later work on that device fails.
    #[error("{device} is lost: {fault}")]
    #[non_exhaustive]
    DeviceLost {
        /// Which one, in words.
        device: String,
        /// What happened to it, in words.
        fault: String,
    },
    /// An event's time was asked for before its work had finished. Asking later will do.
    #[error("the {role} event is not complete yet; sync it first")]
    #[non_exhaustive]
    Unfinished {
        /// `start` or `end`.
        role: &'static str,
    },
    /// An event that takes no time stamp was asked for its time.
    #[error("the {role} event has no time")]
    #[non_exhaustive]
    NotProfiled {
        /// `start` or `end`.
        role: &'static str,
    },
    /// A driver refused a call. The device can still be used.
    #[error("{function} failed: {description}")]
    #[non_exhaustive]
    Driver {
        /// The driver's function.
        function: &'static str,
        /// The driver's own error code.
        status: u32,
        /// The driver's own words.
        description: String,
    },
    /// The process is the child of a fork, and the driver was started before that.
    #[error(
        "{vendor} GPUs cannot be used in the child of a fork; use exec, or fork before using them"
    )]
    #[non_exhaustive]
    InheritedDriver {
        /// Whose driver it is.
        vendor: &'static str,
    },
    /// A host function waited for work that cannot start until that function returns.
    #[error(
        "this wait would deadlock: it is made in a host function, for work that comes after that \
         function on its own queue or on one that waits for it"
    )]
    Deadlock,
    /// A host function panicked, which fails the rest of its queue.
    #[error("a step of the queue panicked")]
    Panicked,
}

/// A failure, with a sentence that names its cause.
///
/// One pointer wide, so that `Result<()>` comes back in a register.
#[derive(Clone, Debug)]
pub struct Error(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    kind: ErrorKind,
    reason: Option<Reason>,
    details: String,
}

impl From<Reason> for Error {
    #[cold]
    fn from(reason: Reason) -> Self {
        let kind = match reason {
            Reason::NotProfiled { .. } | Reason::Deadlock => ErrorKind::InvalidArgument,
            Reason::InheritedDriver { .. } => ErrorKind::Unsupported,
            _ => ErrorKind::Unknown,
        };
        Self::because(kind, reason)
    }
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, details: fmt::Arguments<'_>) -> Self {
        Self::of(kind, None, details.to_string())
    }

    pub(crate) fn because(kind: ErrorKind, reason: Reason) -> Self {
        let details = reason.to_string();
        Self::of(kind, Some(reason), details)
    }

    /// The same failure in other words.
    #[cold]
    pub(crate) fn reworded(&self, details: fmt::Arguments<'_>) -> Self {
        Self::of(self.0.kind, self.0.reason.clone(), details.to_string())
    }

    fn of(kind: ErrorKind, reason: Option<Reason>, details: String) -> Self {
        Self(Arc::new(Inner {
            kind,
            reason,
            details,
        }))
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Tells apart failures of one kind, such as a lost device and unfinished work.
    pub fn reason(&self) -> Option<&Reason> {
        self.0.reason.as_ref()
    }

    /// The cause, and the remedy where there is one.
    pub fn details(&self) -> &str {
        &self.0.details
    }

    pub(crate) fn is_device_lost(&self) -> bool {
        matches!(self.reason(), Some(Reason::DeviceLost { .. }))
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
