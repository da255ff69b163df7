//! The device side of one queue.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::{Address, Arguments, Backoff, Endpoint, Kernel, LaunchSize, Module};
use crate::profile::Activity;
use crate::{Error, Result};

/// The most bytes in one [`Command::Upload`].
pub const MAX_UPLOAD_BYTES: usize = 1 << 20;

/// When a point in a queue was reached, in nanoseconds of its device's clock. It is set before
/// the point counts as finished.
pub type Timestamp = OnceLock<Result<u64>>;

/// One piece of device work. Nothing that it borrows is needed once it has been accepted.
#[derive(Clone, Copy)]
pub enum Command<'a> {
    Launch(&'a Kernel, &'a LaunchSize, Arguments<'a>),
    /// Neither end is pageable, and the size is not zero.
    Copy {
        to: Endpoint,
        from: Endpoint,
        size: usize,
    },
    /// Copies at least one byte to device memory.
    Upload(Address, &'a [u8]),
    /// Repeats 1, 2 or 4 bytes, to whose size the address is aligned.
    Fill {
        to: Address,
        pattern: &'a [u8],
        size: usize,
    },
    /// Hints where managed memory will be used.
    Prefetch {
        start: Address,
        size: usize,
        to_host: bool,
    },
    /// Lets the end of the work before it be told from the end of later work.
    Mark,
    Timestamp(&'a Arc<Timestamp>),
    /// Holds later work back until another stream of the same device has come this far.
    Wait(&'a Arc<dyn Fence>),
    /// A launch or copy whose times, by the device, complete an activity.
    Timed(&'a Command<'a>, &'a Activity),
}

impl<'a> Command<'a> {
    /// This command, timed if there is an activity.
    #[inline]
    pub fn timed(&'a self, activity: Option<&'a Activity>) -> Self {
        activity.map_or(*self, |activity| Self::Timed(self, activity))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
// As wide as an error, so that a result comes back in registers.
#[repr(usize)]
pub enum Submission {
    Accepted,
    /// Nothing was done. There will be room once earlier work has finished and been retired.
    Full,
}

/// How far a stream has come.
pub enum Progress {
    Idle,
    /// Everything before this position has finished.
    Reached(u64),
    /// This position, and all after it, will never finish.
    Failed(u64, Error),
}

/// The end of one command.
pub trait Fence: Any + Send + Sync {
    /// Spins for a moment, or less if the command finishes.
    fn spin(&self);
}

/// Runs commands in order. No method waits. Positions rise, and may have gaps.
pub trait Stream: Send {
    fn submit(&mut self, position: u64, command: &Command<'_>) -> Result<Submission>;

    /// A shorter way to submit the most frequent command.
    #[inline(always)]
    fn launch(
        &mut self,
        position: u64,
        kernel: &Kernel,
        size: &LaunchSize,
        arguments: Arguments<'_>,
    ) -> Result<Submission> {
        self.submit(position, &Command::Launch(kernel, size, arguments))
    }

    /// Likewise for the next most frequent.
    fn upload(&mut self, position: u64, to: Address, bytes: &[u8]) -> Result<Submission> {
        self.submit(position, &Command::Upload(to, bytes))
    }

    /// Recycles what finished commands held.
    fn retire(&mut self) -> Progress;

    /// The position of the last unretired launch of one of the module's kernels.
    fn last_launch_from(&self, module: &dyn Module) -> Option<u64>;

    /// What another stream can wait for in order to follow `position`, unless that has finished.
    fn fence(&mut self, position: u64) -> Result<Option<Arc<dyn Fence>>>;

    /// Likewise for the host. Later work will not keep [`Stream::retire`] from passing `position`.
    fn watch(&mut self, position: u64) -> Option<Arc<dyn Fence>>;
}

/// Blocking calls, for a stream that one thread has to itself.
impl dyn Stream + '_ {
    pub fn submit_when_ready(&mut self, position: u64, command: &Command<'_>) -> Result<()> {
        let mut backoff = Backoff::new();
        while self.submit(position, command)? == Submission::Full {
            backoff.pause();
            if let Progress::Failed(_, error) = self.retire() {
                return Err(error);
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, position: u64) -> Result<()> {
        if let Some(fence) = self.watch(position) {
            fence.spin();
        }
        let mut backoff = Backoff::new();
        loop {
            match self.retire() {
                Progress::Failed(_, error) => return Err(error),
                Progress::Reached(next) if next <= position => backoff.pause(),
                _ => return Ok(()),
            }
        }
    }
}

/// Runs one command on an unused stream, and waits for it.
pub fn run_now(stream: &mut dyn Stream, command: &Command<'_>) -> Result<()> {
    stream.submit_when_ready(1, command)?;
    stream.finish(1)
}
