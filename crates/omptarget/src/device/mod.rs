//! An OpenMP device: a GPU, or one of several devices that the host stands in for.

mod environment;
mod fault;
mod grid;
mod history;
mod host_call;
mod host_kernel;
mod info;
mod kernel;
mod lane;
mod program;
mod session;
mod storage;

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use offload::profile::{self, DeviceLabel};
use offload::runtime::{self, BackendKind};
use rustix_futex_sync::{Condvar, Mutex};

pub use history::Moment;
pub use kernel::Parameters;
pub use session::Session;
pub use storage::{Storage, address};

use crate::mapping::Table;
use crate::settings::SETTINGS;

pub struct Device {
    pub number: usize,
    pub hardware: &'static Arc<runtime::Device>,
    pub table: Table,
    pub uid: CString,
    /// Its number among the devices of its vendor, or among those that the host stands in for.
    ordinal: usize,
    /// Stays empty on a host device, whose faults are the process's own.
    pub history: history::History,
    /// For a host device, whose work this library does and times itself.
    label: Option<&'static DeviceLabel>,
    programs: Mutex<program::Programs>,
    program_loaded: Condvar,
    /// The registry's generation when every program was last loaded here.
    loaded_generation: AtomicU64,
    #[expect(
        clippy::vec_box,
        reason = "a lane is large, and moves in and out for each construct"
    )]
    idle_lanes: Mutex<Vec<Box<lane::Lane>>>,
}

impl Device {
    /// `copy` tells apart the devices that the host stands in for.
    pub fn new(number: usize, hardware: &'static Arc<runtime::Device>, copy: usize) -> Self {
        let (properties, is_host) = (hardware.properties(), hardware.kind() == BackendKind::Host);
        let uid = if is_host {
            format!("{}-{copy}", std::env::consts::ARCH)
        } else {
            properties.uid.clone()
        };
        if let Some(largest) = SETTINGS.largest_pooled_block {
            hardware.limit_cached_blocks(largest as usize);
        }
        Self {
            number,
            hardware,
            table: Table::default(),
            uid: CString::new(uid).unwrap_or_default(),
            label: (is_host && profile::is_on())
                .then(|| DeviceLabel::of("Host", copy, &properties.name)),
            ordinal: hardware.ordinal() + copy,
            history: history::History::default(),
            programs: Mutex::default(),
            program_loaded: Condvar::new(),
            loaded_generation: AtomicU64::new(0),
            idle_lanes: Mutex::default(),
        }
    }

    /// Libraries such as cuBLAS and MPI find the GPU that a pointer belongs to this way. If it
    /// fails, the device's next operation says why.
    #[inline]
    pub fn make_current(&self) {
        self.hardware.make_current().ok();
    }

    /// Whether its memory and code are the host's.
    #[inline]
    pub fn is_host(&self) -> bool {
        self.hardware.kind() == BackendKind::Host
    }
}
