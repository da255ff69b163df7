//! One piece of device work, as it is handed over and as it waits in a backlog.

use std::sync::{Arc, OnceLock};

use super::{Address, Arguments, Endpoint, Fence, HostBuffers, Kernel, LaunchSize, SavedArguments};
use crate::error::error;
use crate::observe::Operation;
use crate::{Error, Result};

/// The most bytes in one [`Command::Upload`].
pub const MAX_UPLOAD_BYTES: usize = 1 << 20;

/// When a point in a queue was reached, in nanoseconds of its device's clock. It is set before
/// the point counts as finished.
pub type Timestamp = OnceLock<Result<u64>>;

#[derive(Clone, Copy)]
pub enum Pattern {
    One(u8),
    Two(u16),
    Four(u32),
}

impl Pattern {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match *bytes {
            [a] => Some(Self::One(a)),
            [a, b] => Some(Self::Two(u16::from_ne_bytes([a, b]))),
            [a, b, c, d] => Some(Self::Four(u32::from_ne_bytes([a, b, c, d]))),
            _ => None,
        }
    }

    /// Repeated to four bytes.
    pub fn word(self) -> u32 {
        match self {
            Self::One(byte) => u32::from(byte) * 0x0101_0101,
            Self::Two(half) => u32::from(half) * 0x0001_0001,
            Self::Four(word) => word,
        }
    }
}

/// Nothing that it borrows is needed once it has been accepted.
#[derive(Clone, Copy)]
pub enum Command<'a> {
    Launch(&'a Arc<Kernel>, &'a LaunchSize, Arguments<'a>),
    /// The size is not zero. On a stream, neither end is pageable.
    Copy {
        to: Endpoint,
        from: Endpoint,
        size: usize,
    },
    /// Copies at least one byte to memory that the device reaches.
    Upload(Address, &'a [u8]),
    /// The address is aligned to the pattern's size.
    Fill {
        to: Address,
        pattern: Pattern,
        size: usize,
    },
    /// Hints where managed memory will be used.
    Prefetch {
        start: Address,
        size: usize,
        to_host: bool,
    },
    /// Lets the end of the work before it be told from the end of later work.
    Checkpoint,
    Timestamp(&'a Arc<Timestamp>),
    /// Holds later work back until another stream of the same device has come this far.
    Wait(&'a Arc<dyn Fence>),
    /// A launch of a kernel that has host buffers, with their addresses.
    Served(&'a Command<'a>, &'a HostBuffers<usize>),
    /// Stands for whatever another library has put on [`super::Stream::native`].
    Foreign,
    /// Another command, whose times on the device finish an operation.
    Timed(&'a Command<'a>, &'a Operation),
}

impl<'a> Command<'a> {
    /// This command, timed if there is an operation.
    #[inline]
    pub fn timed(&'a self, operation: Option<&'a Operation>) -> Self {
        operation.map_or(*self, |operation| Self::Timed(self, operation))
    }

    /// Undoes [`Command::timed`].
    pub fn untimed(&self) -> (&Self, Option<&'a Operation>) {
        match *self {
            Self::Timed(command, operation) => (command, Some(operation)),
            _ => (self, None),
        }
    }

    /// A device's answer to a command that its capabilities rule out.
    #[cold]
    pub(super) fn refusal(&self) -> Error {
        error!(Unsupported, "the device has no such command")
    }

    /// # Safety
    /// A launch's arguments have been checked against its kernel.
    pub unsafe fn save(&self) -> SavedCommand {
        let (command, operation) = self.untimed();
        let plain = Saved::Plain;
        let saved = match *command {
            Self::Launch(kernel, size, arguments) => {
                // SAFETY: the caller's promise.
                Saved::Launch(Arc::clone(kernel), *size, unsafe { arguments.save(kernel) })
            }
            Self::Upload(to, bytes) => Saved::Upload(to, bytes.to_vec()),
            Self::Timestamp(time) => Saved::Timestamp(Arc::clone(time)),
            Self::Wait(fence) => Saved::Wait(Arc::clone(fence)),
            Self::Copy { to, from, size } => plain(Command::Copy { to, from, size }),
            Self::Fill { to, pattern, size } => plain(Command::Fill { to, pattern, size }),
            Self::Prefetch {
                start,
                size,
                to_host,
            } => plain(Command::Prefetch {
                start,
                size,
                to_host,
            }),
            Self::Checkpoint => plain(Command::Checkpoint),
            Self::Foreign => plain(Command::Foreign),
            Self::Timed(..) => unreachable!("a command is timed once"),
            Self::Served(..) => unreachable!("a launch gets its buffers as it is submitted"),
        };
        SavedCommand(saved, operation.copied().map(Box::new))
    }
}

/// A command that owns what it needs.
pub struct SavedCommand(Saved, Option<Box<Operation>>);

enum Saved {
    Launch(Arc<Kernel>, LaunchSize, SavedArguments),
    Upload(Address, Vec<u8>),
    Timestamp(Arc<Timestamp>),
    Wait(Arc<dyn Fence>),
    /// One that borrows nothing.
    Plain(Command<'static>),
}

// SAFETY: only a borrowed launch has raw pointers, and that is never `Plain`.
unsafe impl Send for Saved {}

impl SavedCommand {
    pub fn is_launch(&self) -> bool {
        matches!(self.0, Saved::Launch(..))
    }

    pub fn with<T>(&self, action: impl FnOnce(&Command<'_>) -> T) -> T {
        let command = match &self.0 {
            Saved::Launch(kernel, size, arguments) => {
                Command::Launch(kernel, size, arguments.get())
            }
            Saved::Upload(to, bytes) => Command::Upload(*to, bytes),
            Saved::Timestamp(time) => Command::Timestamp(time),
            Saved::Wait(fence) => Command::Wait(fence),
            Saved::Plain(command) => *command,
        };
        action(&command.timed(self.1.as_deref()))
    }
}
