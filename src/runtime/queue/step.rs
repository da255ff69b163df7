//! Work that waits on the host. It owns its data, and holds no device resource.

use std::any::Any;
use std::sync::Arc;

use super::Timeline;
use crate::backend::SavedCommand;
use crate::{Result, rpc};

/// Something that pending work keeps alive.
pub type Resource = Arc<dyn Any + Send + Sync>;

pub type HostWork = Box<dyn FnOnce() -> Result<()> + Send>;

pub enum Step {
    Device(Box<DeviceWork>),
    /// Runs once all earlier work has finished, and ends by itself.
    Host(HostWork),
    /// Likewise, but may block for as long as it likes.
    UserCode(HostWork),
    Wait(Wait),
    /// Stands in for the step that a worker has taken.
    Running,
}

/// Is made only under the promises of [`Timeline::enqueue`].
pub struct DeviceWork {
    pub command: SavedCommand,
    /// What serves a kernel that can call the host.
    pub rpc: Option<Arc<rpc::Service>>,
    /// Its program, or the memory that it names.
    pub _uses: Vec<Resource>,
}

/// For a position of another queue.
#[derive(Clone)]
pub struct Wait {
    pub source: Arc<Timeline>,
    pub position: u64,
    pub needs_user_code: bool,
    /// Whether that queue's work may write to host memory behind this queue's driver's back.
    pub is_foreign: bool,
}
