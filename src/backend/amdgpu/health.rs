//! Learns that a GPU has faulted. Without these callbacks the HSA runtime aborts the process.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use hsa_sys::*;

use super::driver::{Driver, HAS_HAD_MEMORY_FAULT, hsa};
use crate::Result;
use crate::process::lock::Mutex;
use crate::process::{Backoff, faults};
use crate::stderr::say;

// Newer than the header that the bindings follow. They have the agent in the same place.
const HARDWARE_EXCEPTION_EVENT: u32 = 1;
const MEMORY_ERROR_EVENT: u32 = 2;
/// How long the program gets to learn of a memory fault through a call, before it is printed.
const TIME_TO_NOTICE: Duration = Duration::from_secs(1);

/// The memory fault handler cannot be unregistered, so it finds its GPUs here.
static WATCHED: Mutex<Vec<Weak<Health>>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub enum Fault {
    Queue(hsa_status_t),
    Memory {
        address: u64,
    },
    Hardware,
    /// The runtime has reported its one memory fault, so a wait for this GPU might never end.
    Unwatched,
}

impl Fault {
    pub fn describe(self, driver: &Driver) -> String {
        match self {
            Self::Queue(HSA_STATUS_ERROR_EXCEPTION) => "a kernel trapped".to_owned(),
            Self::Queue(status) => {
                format!("a hardware queue stopped ({})", driver.describe(status))
            }
            Self::Hardware => "its hardware reported an error".to_owned(),
            Self::Memory { address } => format!("it had a memory fault at {address:#x}"),
            Self::Unwatched => "an AMD GPU has had a memory fault, and the HSA runtime reports \
                                only one in a process"
                .to_owned(),
        }
    }
}

/// The first fault of one GPU.
pub struct Health {
    agent: hsa_agent_t,
    has_work: Box<dyn Fn() -> bool + Send + Sync>,
    fault: OnceLock<Fault>,
    is_halted: AtomicBool,
    is_noticed: AtomicBool,
}

impl Health {
    /// `has_work` says whether this library has unfinished work on the GPU.
    pub fn new(
        agent: hsa_agent_t,
        has_work: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Arc<Self> {
        let health = Arc::new(Self {
            agent,
            has_work: Box::new(has_work),
            fault: OnceLock::new(),
            is_halted: AtomicBool::new(false),
            is_noticed: AtomicBool::new(false),
        });
        let mut watched = WATCHED.lock();
        watched.retain(|other| other.strong_count() > 0);
        watched.push(Arc::downgrade(&health));
        if HAS_HAD_MEMORY_FAULT.load(SeqCst) {
            health.report(Fault::Unwatched);
        }
        health
    }

    fn report(&self, fault: Fault) {
        faults::report();
        self.fault.get_or_init(|| fault);
    }

    #[inline]
    pub fn fault(&self) -> Option<&Fault> {
        self.fault.get()
    }

    /// Whether the driver has stopped all of the GPU's queues and copy engines.
    pub fn is_halted(&self) -> bool {
        self.is_halted.load(SeqCst)
    }

    /// A call is about to tell the program of the fault.
    pub fn notice(&self) {
        self.is_noticed.store(true, SeqCst);
    }
}

/// Whether a call into the runtime that needs a GPU can still be trusted to return.
pub fn runtime_is_sound() -> bool {
    !HAS_HAD_MEMORY_FAULT.load(SeqCst)
}

/// # Safety
/// `health` points to a [`Health`] that outlives the queue.
pub unsafe extern "C" fn on_queue_error(
    status: hsa_status_t,
    _: *mut hsa_queue_t,
    health: *mut c_void,
) {
    // SAFETY: the caller's promise.
    let health = unsafe { &*health.cast::<Health>() };
    health.report(Fault::Queue(status));
}

/// Declines a fault that cannot be ours, so that its library, or else the runtime, deals with it.
unsafe extern "C" fn on_system_event(
    event: *const hsa_amd_event_t,
    _: *mut c_void,
) -> hsa_status_t {
    // SAFETY: the runtime passes a valid event.
    let event = unsafe { &*event };
    let (agent, address) = (event.memory_fault.agent, event.memory_fault.virtual_address);
    let (fault, what) = match event.event_type {
        HSA_AMD_GPU_MEMORY_FAULT_EVENT => (Fault::Memory { address }, "a memory fault"),
        HARDWARE_EXCEPTION_EVENT | MEMORY_ERROR_EVENT => (Fault::Hardware, "a hardware error"),
        _ => return HSA_STATUS_ERROR,
    };
    let alive = |all: &[Weak<Health>]| -> Vec<_> { all.iter().filter_map(Weak::upgrade).collect() };
    let gpus = alive(&WATCHED.lock());
    let faulted = gpus.iter().find(|gpu| gpu.agent == agent);
    let may_be_ours = faulted.is_some_and(|gpu| (gpu.has_work)());
    if let Some(gpu) = faulted {
        gpu.is_halted.store(true, SeqCst);
        gpu.report(fault);
    }
    // Under the lock, so that no GPU that is being added misses both.
    let watched = WATCHED.lock();
    (alive(&watched).iter()).for_each(|gpu| gpu.report(Fault::Unwatched));
    HAS_HAD_MEMORY_FAULT.store(true, SeqCst);
    drop(watched);
    if !may_be_ours {
        return HSA_STATUS_ERROR;
    }
    // If the kernel was another library's after all, the program may be waiting there for ever.
    let is_unnoticed = || !gpus.iter().any(|gpu| gpu.is_noticed.load(SeqCst));
    Backoff::wait_at_most(TIME_TO_NOTICE, is_unnoticed);
    if is_unnoticed() {
        say(format_args!(
            "offload error: an AMD GPU has had {what}, and will finish no more of this process's work"
        ));
    }
    HSA_STATUS_SUCCESS
}

pub fn watch_memory_faults(driver: &Driver) -> Result<()> {
    // SAFETY: the handler needs no data, and this library is never unloaded.
    unsafe {
        hsa!(
            driver,
            hsa_amd_register_system_event_handler(on_system_event, ptr::null_mut())
        )
    }
}
