//! An OpenMP device: a GPU, or one of several devices that the host stands in for.

mod environment;
mod grid;
mod host_call;
mod host_kernel;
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
use rustix_futex_sync::Mutex;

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
    /// For a host device, whose work this library does and times itself.
    label: Option<&'static DeviceLabel>,
    programs: Mutex<program::Programs>,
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
            programs: Mutex::default(),
            loaded_generation: AtomicU64::new(0),
            idle_lanes: Mutex::default(),
        }
    }

    /// Whether its memory and code are the host's.
    #[inline]
    pub fn is_host(&self) -> bool {
        self.hardware.kind() == BackendKind::Host
    }
}
