//! The executable and the shared objects that have registered their images.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use offload::process::fork::Frozen;
use offload::process::lock::{Mutex, Rank};

use crate::abi::Descriptor;
use crate::report::{fail, fatal};

static PROGRAMS: Mutex<Vec<Program>> = Mutex::ranked(Rank::Registry, Vec::new());
static GENERATION: AtomicU64 = AtomicU64::new(1);
static SHARES_MEMORY: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub struct Program {
    pub id: u64,
    /// Not a reference: a copy of this may outlive the library, and the compiler could then read
    /// through one ahead of the check that makes it safe.
    descriptor: *const Descriptor,
}

impl Program {
    pub fn is(self, descriptor: *const Descriptor) -> bool {
        std::ptr::eq(self.descriptor, descriptor)
    }

    /// # Safety
    /// While the result is in use, the program is registered or has a stage on some device.
    pub unsafe fn descriptor<'a>(self) -> &'a Descriptor {
        // SAFETY: the caller's promise, since its library stays until it is unloaded from them all.
        unsafe { &*self.descriptor }
    }
}

// SAFETY: a descriptor is constant data.
unsafe impl Send for Program {}

/// Rises whenever a program comes or goes.
#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Acquire)
}

pub fn all() -> Vec<Program> {
    PROGRAMS.lock().clone()
}

pub fn is_registered(program: Program) -> bool {
    PROGRAMS.lock().iter().any(|it| it.id == program.id)
}

pub fn add(descriptor: &'static Descriptor) {
    let mut programs = PROGRAMS.lock();
    let id = GENERATION.fetch_add(1, Release);
    programs.push(Program { id, descriptor });
}

pub fn remove(descriptor: &Descriptor) -> Option<Program> {
    let mut programs = PROGRAMS.lock();
    let index = programs.iter().position(|it| it.is(descriptor))?;
    GENERATION.fetch_add(1, Release);
    Some(programs.remove(index))
}

/// The name in the images of what a host address stands for.
pub fn symbol_at(address: usize) -> Option<String> {
    let programs = PROGRAMS.lock();
    // SAFETY: the lock keeps them registered.
    let mut entries = (programs.iter()).flat_map(|it| unsafe { it.descriptor() }.entries());
    entries
        .find(|it| it.address == address)
        .map(|it| it.symbol().into_owned())
}

/// Whether the program has `requires unified_shared_memory`.
#[inline]
pub fn shares_memory() -> bool {
    SHARES_MEMORY.load(Relaxed)
}

pub fn require(shares_memory: bool) {
    static FIRST: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    if *FIRST.get_or_init(|| shares_memory) != shares_memory {
        let failure = fail!(
            "some parts of the program have 'requires unified_shared_memory', and others do not"
        );
        fatal(None, &failure);
    }
    SHARES_MEMORY.store(shares_memory, Relaxed);
}

pub fn freeze(frozen: &mut Frozen) {
    frozen.lock(&PROGRAMS, |_| {});
}
