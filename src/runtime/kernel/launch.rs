//! Starts kernels.

use std::sync::Arc;

use super::Kernel;
use crate::backend::{Arguments, Command, LaunchSize};
use crate::error::error;
use crate::observe::{self, Kind, Operation, Topics};
use crate::runtime::queue::{Queue, Resource};
use crate::{Error, Result};

impl Kernel {
    /// Runs it in queue order, or without a queue before returning. The argument values are copied
    /// before this returns.
    ///
    /// # Safety
    /// The kernel is sound to run at this size with these arguments.
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        queue: Option<&Queue>,
        size: &LaunchSize,
        arguments: Arguments<'_>,
    ) -> Result<()> {
        if queue.is_some_and(|queue| !Arc::ptr_eq(queue.device(), &self.device)) {
            return Err(self.on_another_device());
        }
        self.check_size(size)?;
        arguments.check(&self.code)?;
        if self.code.needs_scratch {
            self.device.make_room_for_scratch();
        }
        let launch = Command::Launch(&self.code, size, arguments);
        let (mut command, operation, timed);
        command = &launch;
        if observe::wants(Topics::LAUNCHES) {
            operation = self.observe(queue, size);
            timed = launch.timed(operation.as_ref());
            command = &timed;
        }
        let uses = || vec![Arc::clone(&self.program) as Resource];
        // SAFETY: the caller's promise. The launch has been checked, and its program is kept.
        unsafe {
            match queue {
                Some(queue) => queue.timeline.enqueue(command, self.rpc.as_ref(), &uses),
                None => self.device.run(command, self.rpc.as_deref()),
            }
        }
    }

    #[cold]
    fn on_another_device(&self) -> Error {
        let name = &self.code.name;
        error!(
            InvalidDevice,
            "kernel {name:?} is loaded on another device than the queue's"
        )
    }

    #[cold]
    fn observe(&self, queue: Option<&Queue>, size: &LaunchSize) -> Option<Operation> {
        let kind = Kind::Launch {
            kernel: self.label.get(&self.code.name),
            groups: size.group_count(),
            threads: size.group_threads().try_into().unwrap_or(u32::MAX),
        };
        Operation::submit(self.device.label, queue.map(|it| &it.timeline.track), kind)
    }
}
