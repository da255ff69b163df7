//! Starting and stopping the library, and what it keeps in between.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::adapters::InitOptions;
use super::handle::Handle;
use super::objects::{self, Device, Platform};
use super::{platform, symbol, trace};
use crate::error::{ensure, error};
use crate::process::fork::Participant;
use crate::process::lock::{Condvar, Mutex, MutexGuard, Rank};
use crate::process::thread::{Uncancellable, current_id};
use crate::runtime::{self, Runtime};
use crate::{Error, Result, observe, profile};

/// All that a call needs to know of the phase, so that it takes no lock.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Stopped,
    Running,
    /// Running, and calls go to stderr.
    Traced,
}

static MODE: AtomicU8 = AtomicU8::new(Mode::Stopped as u8);
static PHASE: Mutex<Phase> = Mutex::new(Phase::Stopped);
static SETTLED: Condvar = Condvar::new();
static FORK: Participant = Participant {
    rank: Rank::Leaf,
    freeze: |frozen| {
        frozen.lock(&PHASE, Phase::forget_other_threads);
        frozen.lock(&symbol::NAMES, |_| {});
    },
};

#[inline]
pub fn mode() -> Mode {
    match MODE.load(Acquire) {
        mode if mode == Mode::Running as u8 => Mode::Running,
        mode if mode == Mode::Traced as u8 => Mode::Traced,
        _ => Mode::Stopped,
    }
}

fn set_mode(mode: Mode) {
    MODE.store(mode as u8, Release);
    observe::divert_calls(mode != Mode::Running);
}

enum Phase {
    Stopped,
    /// This thread is starting or tearing down the runtime, with the lock released.
    Changing(libc::pthread_t),
    Running(Library),
}

struct Library {
    references: u64,
    runtime: Runtime,
    platforms: Vec<Handle<Platform>>,
    /// The devices that have been given handles so far.
    devices: Vec<(Arc<runtime::Device>, Handle<Device>)>,
    /// Lines for the trace, of which the first `notes_taken` are in it already.
    notes: Vec<String>,
    notes_taken: usize,
}

impl Phase {
    fn library(&mut self) -> Result<&mut Library> {
        match self {
            Self::Running(library) => Ok(library),
            _ => Err(uninitialized()),
        }
    }

    /// In a forked child, gives up on a change whose thread stayed in the parent.
    fn forget_other_threads(&mut self) {
        if matches!(*self, Self::Changing(thread) if thread != current_id()) {
            *self = Self::Stopped;
        }
    }
}

pub fn uninitialized() -> Error {
    error!(
        Uninitialized,
        "the library is not initialised; call olInit first"
    )
}

/// Makes other threads' `olInit` wait until it is dropped, even if that is by a panic.
struct Change {
    outcome: Option<(Library, Mode)>,
}

impl Change {
    /// Returns the phase that it replaces too, to be dropped now that the lock is released.
    fn begin(mut phase: MutexGuard<'_, Phase>) -> (Self, Phase) {
        set_mode(Mode::Stopped);
        (
            Self { outcome: None },
            mem::replace(&mut phase, Phase::Changing(current_id())),
        )
    }
}

impl Drop for Change {
    fn drop(&mut self) {
        let mut phase = PHASE.lock();
        *phase = Phase::Stopped;
        if let Some((library, mode)) = self.outcome.take() {
            *phase = Phase::Running(library);
            set_mode(mode);
        }
        SETTLED.notify_all();
    }
}

pub fn init(options: Option<InitOptions>) -> Result<()> {
    FORK.register();
    let _uncancellable = Uncancellable::new();
    let mut phase = PHASE.lock();
    while let Phase::Changing(thread) = *phase {
        ensure!(
            thread != current_id(),
            Uninitialized,
            "olInit was called from a destructor that olShutDown is running"
        );
        phase = SETTLED.wait(phase);
    }
    if let Phase::Running(library) = &mut *phase {
        library.references += 1;
        return Ok(());
    }

    let (mut change, _) = Change::begin(phase);
    let listed = options.map_or(Ok(None), |options| options.backends())?;
    profile::start();
    crate::relay::start(crate::relay::Interface::Offload(
        crate::runtime::copy_red_zone,
    ));
    let runtime = Runtime::start(|name| {
        listed
            .as_ref()
            .is_none_or(|listed| listed.contains(&platform::backend(name)))
    });
    let platforms = runtime
        .platforms()
        .iter()
        .map(|each| Handle::new(Platform(each.clone())));
    let library = Library {
        references: 1,
        platforms: platforms.collect::<Result<_>>()?,
        runtime,
        devices: Vec::new(),
        notes: Vec::new(),
        notes_taken: 0,
    };
    let mode = if trace::is_requested() {
        Mode::Traced
    } else {
        Mode::Running
    };
    change.outcome = Some((library, mode));
    Ok(())
}

pub fn shut_down() -> Result<()> {
    let _uncancellable = Uncancellable::new();
    if release_unless_last()?.is_none() {
        return Ok(());
    }
    // Pending host functions may still call the API, and may even take a new reference.
    runtime::finish_all_work()?;
    let Some(phase) = release_unless_last()? else {
        return Ok(());
    };

    let (_change, previous) = Change::begin(phase);
    if let Phase::Running(Library {
        runtime, devices, ..
    }) = previous
    {
        symbol::forget_all_names();
        objects::remove_all();
        drop(devices);
        drop(runtime);
    }
    Ok(())
}

/// Drops a reference, or else returns the lock under which it is the last one.
fn release_unless_last() -> Result<Option<MutexGuard<'static, Phase>>> {
    let mut phase = PHASE.lock();
    let library = phase.library()?;
    if library.references == 1 {
        return Ok(Some(phase));
    }
    library.references -= 1;
    Ok(None)
}

pub fn platforms() -> Result<Vec<Handle<Platform>>> {
    Ok(PHASE.lock().library()?.platforms.clone())
}

/// The one handle of a device, which is made the first time that its platform is given.
pub fn device_handle(
    device: &Arc<runtime::Device>,
    platform: Option<Handle<Platform>>,
) -> Result<Handle<Device>> {
    let mut phase = PHASE.lock();
    let library = phase.library()?;
    if let Some((_, handle)) = library
        .devices
        .iter()
        .find(|(each, _)| Arc::ptr_eq(each, device))
    {
        return Ok(*handle);
    }
    // Otherwise the device is left over from before a shutdown that raced with this call.
    let platform = platform.filter(|each| library.platforms.contains(each));
    let platform = platform.ok_or_else(uninitialized)?;
    let handle = Handle::new(Device {
        inner: device.clone(),
        platform,
    })?;
    library.devices.push((device.clone(), handle));
    Ok(handle)
}

/// Puts a line into the trace, once, after the line of the call that is under way.
pub fn add_note(note: String) {
    if let Phase::Running(library) = &mut *PHASE.lock()
        && !library.notes.contains(&note)
    {
        library.notes.push(note);
    }
}

pub fn take_notes() -> Vec<String> {
    let Phase::Running(library) = &mut *PHASE.lock() else {
        return Vec::new();
    };
    let taken = mem::replace(&mut library.notes_taken, library.notes.len());
    library.notes[taken..].to_vec()
}
