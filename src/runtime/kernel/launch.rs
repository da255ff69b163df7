//! Starts kernels.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Kernel;
use crate::backend::{Arguments, Command, LaunchSize};
use crate::error::error;
use crate::observe::{self, Event, Kind, Operation, Topics};
use crate::runtime::queue::{Queue, Resource};
use crate::{Error, Result, rpc};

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
        let launch = Command::Launch(&self.code, size, arguments.check(&self.code)?);
        // SAFETY: the caller's promise, and the launch has been checked.
        unsafe {
            match self.needs_preparing || observe::wants(Topics::LAUNCHES) {
                true => self.prepare_and_start(queue, size, &launch),
                false => self.start(queue, &launch, None),
            }
        }
    }

    /// # Safety
    /// As for [`Kernel::start`].
    #[inline(never)]
    unsafe fn prepare_and_start(
        &self,
        queue: Option<&Queue>,
        size: &LaunchSize,
        launch: &Command<'_>,
    ) -> Result<()> {
        if self.code.needs_scratch {
            self.device.make_room_for_scratch();
        }
        let is_observed = observe::wants(Topics::LAUNCHES);
        let operation = is_observed.then(|| self.observe(queue, size)).flatten();
        // SAFETY: the caller's promise.
        unsafe { self.start(queue, &launch.timed(operation.as_ref()), self.rpc.as_ref()) }
    }

    /// # Safety
    /// As for [`Kernel::launch`], and the launch has been checked.
    #[inline(always)]
    unsafe fn start(
        &self,
        queue: Option<&Queue>,
        launch: &Command<'_>,
        rpc: Option<&Arc<rpc::Service>>,
    ) -> Result<()> {
        let uses = || vec![Arc::clone(&self.program) as Resource];
        // SAFETY: the caller's promise, and its program is kept.
        unsafe {
            match queue {
                Some(queue) => queue.timeline.enqueue(launch, rpc, uses),
                None => self.device.run(launch, rpc.map(Arc::as_ref)),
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
        let (kernel, memory) = (self.label(), size.dynamic_memory);
        let threads = size.group_threads().try_into().unwrap_or(u32::MAX);
        let shape = (memory as u64) << 32 | u64::from(threads);
        if self.observed_shape.load(Relaxed) != shape {
            self.observed_shape.store(shape, Relaxed);
            let usage = self
                .device
                .backend
                .usage(&self.code, threads, memory)
                .unwrap_or_default();
            observe::publish(&Event::Usage {
                kernel,
                threads,
                usage,
            });
        }
        let kind = Kind::Launch {
            kernel,
            groups: size.group_count(),
            threads,
            trip_count: observe::replace_trip_count(0),
        };
        Operation::submit(self.device.label, queue.map(|it| &it.timeline.track), kind)
    }
}
