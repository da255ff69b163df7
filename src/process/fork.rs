//! Hands the child of a fork a library in which no lock is held and no thread is missed.
//!
//! Each part with locks has a [`Participant`], which takes them before the fork.

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::lock::{Mutex, MutexGuard, Rank};
use super::{Roster, exit, faults};
use crate::{Error, Reason, Result};

static PARTICIPANTS: Roster<Participant> = Roster::new();
/// How many forks lie between this process and the one that loaded the library.
static GENERATION: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Has no destructor, since exit handlers may fork after those have run.
    static FROZEN: Cell<Option<ManuallyDrop<Frozen>>> = const { Cell::new(None) };
}

/// Takes the locks of one rank that some part of the library has.
pub struct Participant {
    pub rank: Rank,
    pub freeze: fn(&mut Frozen),
}

impl Participant {
    /// Call this before the first use of the locks. Calling it again has no effect.
    pub fn register(&'static self) {
        static HAS_HANDLERS: AtomicBool = AtomicBool::new(false);
        PARTICIPANTS.add(self);
        if !HAS_HANDLERS.swap(true, Relaxed) {
            add_handlers();
        }
    }
}

/// They may be added several times. The first to run does the work.
fn add_handlers() {
    // SAFETY: the library is never unloaded, so the handlers stay valid.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

trait Held {
    fn mend_in_child(&mut self);
}

impl<T, F: FnMut(&mut T)> Held for (MutexGuard<'_, T>, F) {
    fn mend_in_child(&mut self) {
        (self.1)(&mut self.0);
    }
}

/// What is held while the process forks.
#[derive(Default)]
pub struct Frozen {
    // Dropped before what they may borrow from.
    locks: Vec<Box<dyn Held>>,
    owners: Vec<Arc<dyn Any>>,
    afterwards: Vec<fn()>,
}

impl Frozen {
    /// Holds a lock until the fork is over. In the child, `mend` first undoes what the threads
    /// that stayed behind have left half done. It must take no lock.
    pub fn lock<T>(&mut self, mutex: &'static Mutex<T>, mend: impl FnMut(&mut T) + 'static) -> &T {
        let guard = mutex.lock_in_any_order();
        let value = &raw const *guard;
        self.locks.push(Box::new((guard, mend)));
        // SAFETY: `self` keeps it locked, and is borrowed for as long as the result is.
        unsafe { &*value }
    }

    /// Like [`Frozen::lock`], for a lock inside a shared object.
    pub fn lock_in<O: 'static, T: 'static>(
        &mut self,
        owner: Arc<O>,
        mutex: fn(&O) -> &Mutex<T>,
        mend: fn(&O, &mut T),
    ) {
        // SAFETY: `self` keeps the owner until the guard and the closure have been dropped.
        let borrowed = unsafe { &*Arc::as_ptr(&owner) };
        self.owners.push(owner);
        self.lock(mutex(borrowed), move |value| mend(borrowed, value));
    }

    /// Calls `mend` in the child, once every lock has been released.
    pub fn afterwards_in_child(&mut self, mend: fn()) {
        self.afterwards.push(mend);
    }
}

extern "C" fn before() {
    let frozen = FROZEN.take().unwrap_or_else(|| {
        let mut participants = Vec::from_iter(PARTICIPANTS.iter());
        participants.sort_by_key(|participant| participant.rank);
        let mut frozen = Frozen::default();
        for participant in participants {
            (participant.freeze)(&mut frozen);
        }
        ManuallyDrop::new(frozen)
    });
    FROZEN.set(Some(frozen));
}

extern "C" fn in_parent() {
    drop(FROZEN.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    let Some(mut frozen) = FROZEN.take().map(ManuallyDrop::into_inner) else {
        return;
    };
    GENERATION.fetch_add(1, Relaxed);
    if Driver::any_has_started() {
        faults::report();
    }
    exit::forget_threads();
    frozen.locks.iter_mut().for_each(|it| it.mend_in_child());
    let afterwards = std::mem::take(&mut frozen.afterwards);
    drop(frozen);
    afterwards.into_iter().for_each(|mend| mend());
}

static DRIVERS: Roster<Driver> = Roster::new();

/// A vendor's driver. Its threads and device mappings stay with the parent of a fork, so the child
/// must not call it at all, not even to release things.
pub struct Driver {
    vendor: &'static str,
    /// One more than the generation in which it was started, or 0.
    started: AtomicU32,
    is_overtaken: AtomicBool,
}

impl Driver {
    pub const fn new(vendor: &'static str) -> Self {
        Self {
            vendor,
            started: AtomicU32::new(0),
            is_overtaken: AtomicBool::new(false),
        }
    }

    fn any_has_started() -> bool {
        DRIVERS.iter().next().is_some()
    }

    /// Call this before opening the driver, since another thread may fork while it starts.
    pub fn before_starting(&'static self) -> Result<()> {
        self.check()?;
        DRIVERS.add(self);
        self.started.store(GENERATION.load(Relaxed) + 1, Relaxed);
        Ok(())
    }

    /// Call this once it has started, and has added fork handlers of its own. Ours must come before
    /// those, since a thread that holds one of our locks may need one of the driver's.
    pub fn after_starting(&self) {
        if !self.is_overtaken.swap(true, Relaxed) {
            add_handlers();
        }
    }

    #[inline]
    pub fn is_inherited(&self) -> bool {
        (1..=GENERATION.load(Relaxed)).contains(&self.started.load(Relaxed))
    }

    pub fn check(&self) -> Result<()> {
        let vendor = self.vendor;
        match self.is_inherited() {
            true => Err(Error::from(Reason::InheritedDriver { vendor })),
            false => Ok(()),
        }
    }
}
