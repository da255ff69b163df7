//! An OpenMP device: a GPU, or one of several devices that the host stands in for.

mod environment;
mod fault;
mod grid;
mod history;
mod kernel;
mod linking;
mod loading;
mod queue;
mod session;

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Acquire};

use offload::observe::openmp::{self, Action, Step};
use offload::observe::{self, Topics};
use offload::process::fork::Frozen;
use offload::process::lock::{Condvar, Mutex, Rank};
use offload::runtime;

pub use kernel::Parameters;
pub use linking::HOST_DEVICES;
pub use loading::is_exiting;
pub use session::{Session, host_bytes};

use crate::mapping::{SharedRanges, Table};
use crate::settings::{self, SETTINGS};

/// A GPU that is sold with 64 GiB reports a little less. From there up, LLVM caches large blocks too.
const ROOMY_BYTES: u64 = 60 << 30;

pub static COUNT: AtomicUsize = AtomicUsize::new(0);

/// How many there are, which is also the number that stands for the host.
#[inline]
pub fn count() -> usize {
    COUNT.load(Acquire)
}

#[inline]
pub fn is_observed() -> bool {
    observe::wants(Topics::OPENMP)
}

/// Tells subscribers of a step on the device with this number, if there are any.
#[inline]
pub fn publish<'a>(number: usize, step: impl FnOnce() -> Step<'a>) {
    if is_observed() {
        std::hint::cold_path();
        openmp::publish(number, step());
    }
}

/// An action that subscribers have been told of. Dropping it tells them that it is done.
pub struct Started {
    device: usize,
    /// For an allocation to set.
    pub address: usize,
}

impl Drop for Started {
    #[cold]
    fn drop(&mut self) {
        let address = self.address;
        openmp::publish(self.device, Step::Done { address });
    }
}

pub struct Device {
    pub number: usize,
    pub hardware: Arc<runtime::Device>,
    pub table: Table,
    pub shared_ranges: Mutex<SharedRanges>,
    pub uid: CString,
    /// `None` on a host device, whose faults are the process's own.
    pub history: Option<history::History>,
    /// Whether a program with destructors has ever been loaded.
    pub has_destructors: AtomicBool,
    /// What the environment variables allow.
    max_teams: Option<u32>,
    max_threads: Option<u32>,
    programs: Mutex<loading::Programs>,
    programs_changed: Condvar,
    /// [`crate::programs::generation`], when every program was last loaded here.
    loaded_generation: AtomicU64,
    #[expect(
        clippy::vec_box,
        reason = "one is large, and moves in and out for each construct"
    )]
    idle_queues: Mutex<Vec<Box<queue::PooledQueue>>>,
}

impl Device {
    pub fn new(number: usize, hardware: Arc<runtime::Device>) -> Self {
        let uid = match hardware.is_host() {
            true => format!("{}-{}", std::env::consts::ARCH, hardware.label().ordinal),
            false => hardware.properties().uid.clone(),
        };
        // A stale pointer into a cached block does not fault, and tracking is for finding those.
        let memory = hardware.properties().memory_size;
        let is_roomy = memory >= ROOMY_BYTES && !SETTINGS.tracks_allocations;
        if let Some(largest) = SETTINGS
            .largest_pooled_block
            .or(is_roomy.then_some(memory / 16))
        {
            hardware.limit_cached_blocks(largest as usize);
        }
        Self {
            number,
            table: Table::default(),
            shared_ranges: Mutex::default(),
            uid: CString::new(uid).unwrap_or_default(),
            history: hardware
                .capabilities()
                .has_own_memory
                .then(history::History::default),
            has_destructors: AtomicBool::new(false),
            max_teams: settings::for_device("OMP_NUM_TEAMS", number),
            max_threads: settings::for_device("OMP_TEAMS_THREAD_LIMIT", number),
            programs: Mutex::ranked(Rank::LoadedPrograms, loading::Programs::default()),
            programs_changed: Condvar::new(),
            loaded_generation: AtomicU64::new(0),
            idle_queues: Mutex::default(),
            hardware,
        }
    }

    /// Tells subscribers, if there are any, of an action that lasts as long as the result.
    #[inline]
    #[must_use]
    pub fn start<'a>(&self, action: impl FnOnce() -> Action<'a>) -> Option<Started> {
        is_observed().then(|| {
            std::hint::cold_path();
            openmp::publish(self.number, Step::Start(action()));
            Started {
                device: self.number,
                address: 0,
            }
        })
    }

    /// Likewise around an allocation, of which `address` tells the result.
    #[inline]
    pub fn allocating<T, E>(
        &self,
        (host, size, is_private): (usize, usize, bool),
        allocate: impl FnOnce() -> Result<T, E>,
        address: impl FnOnce(&T) -> usize,
    ) -> Result<T, E> {
        let started = self.start(|| Action::Allocate {
            host,
            size,
            is_private,
        });
        let result = allocate();
        if let Some(mut started) = started {
            started.address = result.as_ref().map_or(0, address);
        }
        result
    }

    /// For a subscriber's own look at the device's memory.
    ///
    /// # Safety
    /// Both ranges are valid.
    pub unsafe fn copy_unobserved(
        &self,
        host: *mut u8,
        address: usize,
        size: usize,
        is_upload: bool,
    ) -> offload::Result<()> {
        let (host, device) = (
            (runtime::Address::of(host), crate::hardware::host()),
            (runtime::Address::new(address), &self.hardware),
        );
        let (to, from) = if is_upload {
            (device, host)
        } else {
            (host, device)
        };
        // SAFETY: the caller's promise.
        offload::observe::unobserved(|| unsafe {
            runtime::copy(None, to.0, to.1, from.0, from.1, size)
        })
    }

    /// Whether it uses all host data in place, except what is `declare target`.
    #[inline]
    pub fn is_zero_copy(&self) -> bool {
        self.hardware.capabilities().prefers_zero_copy && !crate::programs::shares_memory()
    }

    /// Whether data that has no mapping is used in place.
    #[inline]
    pub fn shares_memory(&self) -> bool {
        self.hardware.capabilities().prefers_zero_copy || crate::programs::shares_memory()
    }

    /// Libraries such as BLAS and MPI find the GPU that a pointer belongs to this way. If it fails,
    /// the device's next operation says why.
    #[inline]
    pub fn make_current(&self) {
        self.hardware.make_current().ok();
    }

    pub fn freeze_leaves(&'static self, frozen: &mut Frozen) {
        frozen.lock(&self.shared_ranges, |_| {});
        frozen.lock(&self.idle_queues, |_| {});
        self.history
            .iter()
            .for_each(|history| history.freeze(frozen));
    }
}
