//! Starts kernels.

use std::sync::Arc;

use super::Kernel;
use crate::backend::{self, Command, Entry, Stream, with_stream};
use crate::error::ensure;
use crate::profile::{Activity, KernelName, Kind};
use crate::runtime::process::exit;
use crate::runtime::queue::{DeviceWork, Step};
use crate::runtime::{Arguments, LaunchSize, Queue};
use crate::{Result, rpc};

impl Kernel {
    /// Runs it outside any queue, and waits.
    pub fn run(&self, size: &LaunchSize, arguments: Arguments<'_>) -> Result<()> {
        self.check(size, &arguments)?;
        self.prepare_scratch();
        let activity = self
            .label
            .and_then(|name| self.device().activity(|| kind(name, size)));
        let activity = activity.as_ref();
        match (&self.device().gpu, &self.code.entry) {
            (Some(gpu), _) => {
                let command = Command::Launch(&self.code, size, arguments);
                rpc::Service::serve(self.program.rpc(), || {
                    backend::run_now(&mut *Arc::clone(gpu).stream(), &command.timed(activity))
                })
            }
            (None, Entry::Host(entry)) => {
                // SAFETY: the arguments were checked, and `self` keeps the program loaded.
                Activity::around(activity, || unsafe {
                    entry.run(&self.code, size, arguments)
                })
            }
            (None, _) => unreachable!("the host loads only host kernels"),
        }
    }

    fn prepare_scratch(&self) {
        if self.code.needs_scratch {
            self.device().make_room_for_scratch();
        }
    }

    /// A launch that starts later, and keeps its program loaded until then.
    fn step(
        &self,
        size: LaunchSize,
        arguments: &Arguments<'_>,
        activity: Option<&Activity>,
    ) -> Step {
        let (code, arguments) = (Arc::clone(&self.code), arguments.save(&self.code));
        let program = Arc::clone(&self.program);
        let Entry::Host(entry) = &code.entry else {
            return Step::device(
                DeviceWork::Launch {
                    code,
                    size,
                    arguments,
                    program,
                },
                activity,
            );
        };
        let (entry, activity) = (entry.clone(), activity.copied());
        Step::host(move || {
            // SAFETY: the arguments were checked, and `program` keeps the code loaded.
            let run = || unsafe { entry.run(&code, &size, arguments.get()) };
            exit::run_user_code(|| {
                let result = Activity::around(activity.as_ref(), run);
                // This may run the program's destructors.
                drop(program);
                result
            })
        })
    }
}

fn kind(name: &'static KernelName, size: &LaunchSize) -> Kind {
    let threads = size.group_threads().try_into().unwrap_or(u32::MAX);
    Kind::Kernel {
        name,
        teams: size.group_count(),
        threads,
    }
}

impl Queue {
    /// Enqueues a kernel. The argument values are copied before this returns.
    #[inline(always)]
    pub fn launch(
        &self,
        kernel: &Kernel,
        size: &LaunchSize,
        arguments: Arguments<'_>,
    ) -> Result<()> {
        let code = &*kernel.code;
        if kernel.plain_on == Arc::as_ptr(self.device()).addr()
            && kernel.limits.surely_allow(size)
            && code.signature.as_ref().is_some_and(|it| arguments.fit(it))
            && self.timeline.submit_directly(
                #[inline(always)]
                |stream, position| {
                    with_stream!(stream, |it| it.launch(position, code, size, arguments))
                },
            )?
        {
            return Ok(());
        }
        // A copy, so that the original can stay in registers.
        self.launch_slowly(kernel, size, &{ arguments })
    }

    #[cold]
    #[inline(never)]
    fn launch_slowly(
        &self,
        kernel: &Kernel,
        size: &LaunchSize,
        arguments: &Arguments<'_>,
    ) -> Result<()> {
        ensure!(
            Arc::ptr_eq(self.device(), kernel.device()),
            InvalidDevice,
            "kernel {:?} is loaded on another device than the queue's",
            kernel.code.name
        );
        kernel.check(size, arguments)?;
        kernel.prepare_scratch();
        let activity = kernel
            .label
            .and_then(|name| self.activity(|| kind(name, size)));
        let (command, activity) = (
            Command::Launch(&kernel.code, size, *arguments),
            activity.as_ref(),
        );
        let step = || kernel.step(*size, arguments, activity);
        match kernel.program.rpc() {
            None => self.timeline.enqueue(&command.timed(activity), step),
            rpc => self
                .timeline
                .enqueue_slowly(&command.timed(activity), rpc, step),
        }
    }
}
