//! Learns that a GPU has faulted. Without these callbacks the HSA runtime aborts the process.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, OnceLock, Weak};

use hsa_sys::*;

use super::driver::{Driver, hsa};
use crate::Result;
use crate::process::faults;
use crate::process::lock::Mutex;

// Newer than the header that the bindings follow. They have the agent in the same place.
const HARDWARE_EXCEPTION_EVENT: u32 = 1;
const MEMORY_ERROR_EVENT: u32 = 2;

/// The memory fault handler cannot be unregistered, so it finds its GPUs here.
static WATCHED: Mutex<Vec<Weak<Health>>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub enum Fault {
    Queue(hsa_status_t),
    Memory { address: u64 },
    Hardware,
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
        }
    }
}

/// The first fault of one GPU.
pub struct Health {
    agent: hsa_agent_t,
    fault: OnceLock<Fault>,
}

impl Health {
    pub fn new(agent: hsa_agent_t) -> Arc<Self> {
        let fault = OnceLock::new();
        let health = Arc::new(Self { agent, fault });
        let mut watched = WATCHED.lock();
        watched.retain(|other| other.strong_count() > 0);
        watched.push(Arc::downgrade(&health));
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

unsafe extern "C" fn on_system_event(
    event: *const hsa_amd_event_t,
    _: *mut c_void,
) -> hsa_status_t {
    // SAFETY: the runtime passes a valid event.
    let event = unsafe { &*event };
    let address = event.memory_fault.virtual_address;
    let fault = match event.event_type {
        HSA_AMD_GPU_MEMORY_FAULT_EVENT => Fault::Memory { address },
        HARDWARE_EXCEPTION_EVENT | MEMORY_ERROR_EVENT => Fault::Hardware,
        _ => return HSA_STATUS_ERROR,
    };
    let mut status = HSA_STATUS_ERROR;
    for health in WATCHED.lock().iter().filter_map(Weak::upgrade) {
        if health.agent == event.memory_fault.agent {
            health.report(fault);
            status = HSA_STATUS_SUCCESS;
        }
    }
    status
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
