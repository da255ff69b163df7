//! Lets another library put work on a queue's stream in the driver.

use std::cell::Cell;
use std::sync::Arc;

use super::{Queue, Timeline};
use crate::Result;
use crate::backend::Command;
use crate::error::ensure;
use crate::observe::{self, Kind, Operation, Topics};

thread_local! {
    /// How many calls of [`Queue::lend_for`] this thread is inside.
    static BORROWING: Cell<usize> = const { Cell::new(0) };
}

pub fn is_borrowing() -> bool {
    BORROWING.get() > 0
}

/// While it lives, a queue keeps its stream even when it is idle.
pub struct Loan {
    timeline: Arc<Timeline>,
    /// The driver's handle.
    pub stream: usize,
}

impl Loan {
    /// Gives a position to whatever has been put on the stream, so that events, syncs and frees
    /// wait for that too.
    pub fn account(&self) -> Result<()> {
        self.mark(None)
    }

    fn mark(&self, operation: Option<Operation>) -> Result<()> {
        let command = Command::Foreign.timed(operation.as_ref());
        // SAFETY: it uses no memory.
        unsafe { self.timeline.enqueue(&command, None, Vec::new) }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.timeline.state.lock().loans -= 1;
    }
}

/// Accounts for a borrower's work even if it panics.
struct Borrower<'a> {
    loan: &'a Loan,
    last: Option<Operation>,
    outcome: &'a mut Result<()>,
}

impl Drop for Borrower<'_> {
    fn drop(&mut self) {
        BORROWING.set(BORROWING.get() - 1);
        *self.outcome = self.loan.mark(self.last);
    }
}

impl Queue {
    /// First waits until the device has been given all the work enqueued so far.
    pub fn lend(&self) -> Result<Loan> {
        let (timeline, device) = (&self.timeline, self.device());
        ensure!(
            device.capabilities.interop.has_native_streams,
            Unsupported,
            "a queue of {} is not a stream of its driver, so there is none to lend",
            device.platform.description
        );
        if timeline.has_backlog() {
            timeline.wait_until_published(timeline.end())?;
        }
        device.check()?;
        let mut state = timeline.lock_for_new_work()?;
        timeline.open_stream(&mut state);
        let stream = state.stream.as_mut().expect("it has streams").native()?;
        state.loans += 1;
        let timeline = Arc::clone(timeline);
        Ok(Loan { timeline, stream })
    }

    /// Lends the stream to `borrower`, which runs on this thread with the device current. Its work
    /// is one operation of the queue.
    pub fn lend_for<T>(&self, borrower: impl FnOnce(usize) -> T) -> Result<T> {
        let loan = self.lend()?;
        let operation = observe::wants(Topics::OTHER_WORK).then(|| self.observe(Kind::Foreign));
        let part = |is_first: bool| operation.flatten()?.part(is_first, !is_first);
        if let Some(first) = part(true) {
            loan.mark(Some(first))?;
        }
        let (mut borrower, mut result, mut outcome) = (Some(borrower), None, Ok(()));
        self.device().backend.while_current(&mut || {
            BORROWING.set(BORROWING.get() + 1);
            let _ends_the_operation = Borrower {
                loan: &loan,
                last: part(false),
                outcome: &mut outcome,
            };
            result = borrower.take().map(|borrower| borrower(loan.stream));
        })?;
        outcome.map(|()| result.expect("it has been called"))
    }
}
