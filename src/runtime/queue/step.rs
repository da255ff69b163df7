//! Work that waits on the host. It owns its data, and holds no device resource.

use std::sync::Arc;

use super::Timeline;
use crate::backend::{Address, Command, Endpoint, Kernel, LaunchSize, SavedArguments, Timestamp};
use crate::profile::Activity;
use crate::runtime::program::Loaded;
use crate::{Result, rpc};

pub type HostWork = Box<dyn FnOnce() -> Result<()> + Send>;

pub enum Step {
    Device(DeviceWork),
    TimedDevice(Box<(DeviceWork, Activity)>),
    /// Runs once all earlier work has finished, and ends by itself.
    Host(HostWork),
    /// Likewise, but may block for as long as it likes.
    UserCode(HostWork),
    /// Waits for a position of another queue.
    Wait {
        source: Arc<Timeline>,
        position: u64,
        needs_user_code: bool,
    },
    /// Stands in for the step that a worker has taken.
    Running,
}

impl Step {
    pub fn device(work: DeviceWork, activity: Option<&Activity>) -> Self {
        match activity {
            Some(&activity) => Self::TimedDevice(Box::new((work, activity))),
            None => Self::Device(work),
        }
    }

    pub fn host(work: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self::Host(Box::new(work))
    }

    pub fn needs_user_code(&self) -> bool {
        matches!(
            self,
            Self::UserCode(_)
                | Self::Wait {
                    needs_user_code: true,
                    ..
                }
        )
    }
}

/// A [`Command`] that owns what it needs.
pub enum DeviceWork {
    Launch {
        code: Arc<Kernel>,
        size: LaunchSize,
        arguments: SavedArguments,
        program: Arc<Loaded>,
    },
    Copy {
        to: Endpoint,
        from: Endpoint,
        size: usize,
    },
    Upload(Address, Vec<u8>),
    Fill {
        to: Address,
        pattern: Vec<u8>,
        size: usize,
    },
    Prefetch {
        start: Address,
        size: usize,
        to_host: bool,
    },
    Mark,
    Timestamp(Arc<Timestamp>),
}

impl DeviceWork {
    /// What serves a kernel that can call the host.
    pub fn rpc(&self) -> Option<&rpc::Service> {
        match self {
            Self::Launch { program, .. } => program.rpc(),
            _ => None,
        }
    }

    pub fn command(&self) -> Command<'_> {
        match *self {
            Self::Launch {
                ref code,
                ref size,
                ref arguments,
                ..
            } => Command::Launch(code, size, arguments.get()),
            Self::Copy { to, from, size } => Command::Copy { to, from, size },
            Self::Upload(to, ref bytes) => Command::Upload(to, bytes),
            Self::Fill {
                to,
                ref pattern,
                size,
            } => Command::Fill { to, pattern, size },
            Self::Prefetch {
                start,
                size,
                to_host,
            } => Command::Prefetch {
                start,
                size,
                to_host,
            },
            Self::Mark => Command::Mark,
            Self::Timestamp(ref time) => Command::Timestamp(time),
        }
    }
}
