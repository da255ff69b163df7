//! The device side of one queue.

use std::any::Any;
use std::sync::Arc;

use super::{Command, KernelId};
use crate::process::Patience;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
// As wide as an error, so that a result of one is returned in registers.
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
    // Boxed, so that progress is returned in registers.
    Failed(Box<Failure>),
}

/// This position, and all after it, will never finish.
pub struct Failure {
    pub position: u64,
    pub error: Error,
}

impl Progress {
    pub fn failed(position: u64, error: Error) -> Self {
        Self::Failed(Box::new(Failure { position, error }))
    }
}

/// The end of one command.
pub trait Fence: Any + Send + Sync {
    /// Spins for a moment, or less if the command finishes.
    fn spin(&self);
}

/// Runs commands in order. No method waits. Positions rise, and may have gaps.
pub trait Stream: Send {
    /// # Safety
    /// A kernel is of this device, and its size and arguments have been checked. Its module, and
    /// all memory that the command uses, last until the command has finished.
    unsafe fn submit(&mut self, position: u64, command: &Command<'_>) -> Result<Submission>;

    /// Recycles what finished commands held.
    fn retire(&mut self) -> Progress;

    /// The launches that are not known to have finished, oldest first, with their positions. After
    /// a failure, those that had not.
    fn unfinished_launches(&self) -> Vec<(u64, KernelId)>;

    /// What another stream can wait for in order to follow `position`, unless that has finished.
    fn fence(&mut self, position: u64) -> Result<Option<Arc<dyn Fence>>>;

    /// Likewise for the host. Later work will not keep [`Stream::retire`] from passing `position`,
    /// which may lie beyond the latest command.
    fn watch(&mut self, position: u64) -> Option<Arc<dyn Fence>>;

    /// The driver's own handle, which stays the same while this lives. Only with
    /// [`super::Interop::has_native_streams`].
    fn native(&mut self) -> Result<usize> {
        Err(Command::Foreign.refusal())
    }
}

/// Blocking calls, for a stream that one thread has to itself.
impl dyn Stream + '_ {
    /// # Safety
    /// As for [`Stream::submit`].
    pub unsafe fn submit_when_ready(&mut self, position: u64, command: &Command<'_>) -> Result<()> {
        let mut patience = None;
        // SAFETY: the caller's promise.
        while unsafe { self.submit(position, command) }? == Submission::Full {
            patience.get_or_insert_with(Patience::start).pause();
            if let Progress::Failed(failure) = self.retire() {
                return Err(failure.error);
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, position: u64) -> Result<()> {
        let (mut patience, mut spins) = (None, true);
        loop {
            if let Some(fence) = self.watch(position).filter(|_| spins) {
                fence.spin();
            }
            match self.retire() {
                Progress::Failed(failure) => return Err(failure.error),
                Progress::Reached(next) if next <= position => {
                    spins = patience.get_or_insert_with(Patience::start).pause();
                }
                _ => return Ok(()),
            }
        }
    }

    /// Runs one command on an unused stream, and waits for it.
    ///
    /// # Safety
    /// As for [`Stream::submit`].
    pub unsafe fn run(&mut self, command: &Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit_when_ready(1, command) }?;
        self.finish(1)
    }
}
