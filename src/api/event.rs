//! Points in a queue, with and without a time.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use crate::error::error;
use crate::{Result, runtime};

/// The work that a queue had been given at one moment. It may outlive the queue.
///
/// ```
/// # use offload::{Device, Queue};
/// let queue = Queue::new(&Device::host())?;
/// let (release, gate) = std::sync::mpsc::channel();
/// queue.call(move || gate.recv().unwrap())?;
///
/// let event = queue.event();
/// assert!(!event.is_complete()?);
/// release.send(())?;
/// event.sync()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It has no time. Only a [`ProfilingEvent`] does:
///
/// ```compile_fail,E0308
/// # use offload::{Device, Queue};
/// # let queue = Queue::new(&Device::host())?;
/// let start = queue.event();
/// queue.profiling_event()?.duration_since(&start)?;
/// # Ok::<(), offload::Error>(())
/// ```
pub struct Event(pub(super) runtime::Event);

impl Event {
    /// Waits for that work. Fails as [`Queue::sync`](crate::Queue::sync) does.
    pub fn sync(&self) -> Result<()> {
        self.0.sync()
    }

    /// Whether that work has finished, or its error if it has failed. It never waits.
    pub fn is_complete(&self) -> Result<bool> {
        self.0.is_complete()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Event").finish_non_exhaustive()
    }
}

/// An [`Event`] for which the device also notes when the work before it ended.
///
/// ```
/// # use offload::{Device, Queue};
/// # use std::time::Duration;
/// let queue = Queue::new(&Device::host())?;
/// let start = queue.profiling_event()?;
/// queue.call(|| std::thread::sleep(Duration::from_millis(2)))?;
/// let end = queue.profiling_event()?;
/// assert!(end.duration_since(&start)? >= Duration::from_millis(2));
/// # Ok::<(), offload::Error>(())
/// ```
#[derive(Debug)]
pub struct ProfilingEvent(pub(super) Event);

impl ProfilingEvent {
    /// Waits for both events, and returns the device's time from `start` to this one.
    ///
    /// # Errors
    /// [`InvalidDevice`](crate::ErrorKind::InvalidDevice) if they belong to different devices, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `start` is the later one.
    pub fn duration_since(&self, start: &Self) -> Result<Duration> {
        start.sync()?;
        self.sync()?;
        let (Self(Event(start)), Self(Event(end))) = (start, self);
        let nanoseconds = start.nanoseconds_until(end)?;
        let elapsed = u64::try_from(nanoseconds).map(Duration::from_nanos);
        elapsed.map_err(|_| {
            let early = nanoseconds.unsigned_abs();
            error!(InvalidArgument, "the event came {early} ns before `start`")
        })
    }
}

impl Deref for ProfilingEvent {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.0
    }
}
