//! Checks launches, and starts them.

use std::sync::Arc;

use super::process::exit;
use super::program::Loaded;
use super::queue::{DeviceWork, Step};
use super::{Arguments, Device, LaunchSize, Queue};
use crate::Result;
use crate::backend::{self, Command, Entry, Stream, with_stream};
use crate::error::ensure;
use crate::image::{Parameter, Signature};
use crate::profile::{Activity, KernelName, Kind};

/// A kernel of a program.
pub struct Kernel {
    code: Arc<backend::Kernel>,
    limits: Limits,
    /// `None` unless the profiler is on.
    label: Option<&'static KernelName>,
    /// The address of its device, if that is a GPU, and the kernel is neither timed nor in need of
    /// scratch memory. Otherwise 0.
    plain_on: usize,
    program: Arc<Loaded>,
}

/// The largest launch of one kernel on its device.
struct Limits {
    threads: u64,
    group: [u32; 3],
    /// Threads, or groups where the device counts those.
    grid: [u64; 3],
    /// A group of this many threads fits whatever its shape.
    any_shape: u64,
    /// This many such groups fit along the first dimension, and along the other two.
    any_groups: [u32; 2],
    dynamic_memory: u64,
}

impl Limits {
    const NONE: Self = Self {
        threads: u64::MAX,
        group: [u32::MAX; 3],
        any_shape: u64::MAX,
        any_groups: [u32::MAX; 2],
        grid: [u64::MAX; 3],
        dynamic_memory: u64::MAX,
    };

    fn new(device: &Device, code: &backend::Kernel) -> Self {
        let (properties, threads) = (device.properties(), code.max_group_size);
        let (group, grid) = (
            properties.max_group_dimensions,
            properties.max_grid_dimensions,
        );
        let any_shape = group.into_iter().fold(threads, u32::min);
        let unit = if device.kind().habits().limits_groups {
            1
        } else {
            threads.max(1)
        };
        Self {
            threads: threads.into(),
            group,
            grid: grid.map(u64::from),
            any_shape: any_shape.into(),
            any_groups: [grid[0] / unit, grid[1].min(grid[2]) / unit],
            dynamic_memory: properties
                .group_memory_size
                .saturating_sub(code.group_memory.into()),
        }
    }

    /// A quick test that most launches pass. Zeros wrap round, and fail it.
    #[inline(always)]
    fn surely_allow(&self, size: &LaunchSize) -> bool {
        let [x, y, z] = size.groups.map(|groups| groups.wrapping_sub(1));
        x < self.any_groups[0]
            && (y | z) < self.any_groups[1]
            && group_threads(size).wrapping_sub(1) < self.any_shape
            && size.dynamic_memory as u64 <= self.dynamic_memory
            && !size.cooperative
    }
}

impl Kernel {
    pub(super) fn new(program: Arc<Loaded>, code: backend::Kernel) -> Self {
        let device = &program.device;
        let limits = match code.signature {
            None => Limits::NONE,
            Some(_) => Limits::new(device, &code),
        };
        let is_plain = device.gpu.is_some() && device.label.is_none() && !code.needs_scratch;
        Self {
            label: device.label.map(|_| KernelName::of(&code.name)),
            plain_on: if is_plain {
                Arc::as_ptr(device).addr()
            } else {
                0
            },
            code: Arc::new(code),
            limits,
            program,
        }
    }

    /// The device that its program is loaded on.
    #[inline]
    pub fn device(&self) -> &Arc<Device> {
        &self.program.device
    }

    /// A plain host function declares none.
    pub(crate) fn parameters(&self) -> &[Parameter] {
        let signature = self.code.signature.as_ref();
        signature.map_or(&[], Signature::parameters)
    }

    /// The most threads in one of its groups.
    pub fn max_group_size(&self) -> u32 {
        self.code.max_group_size
    }

    /// The most dynamic group memory that it can be given.
    pub fn max_dynamic_memory(&self) -> u64 {
        self.limits.dynamic_memory
    }

    /// A host function's code, for a caller that knows its real parameters.
    pub fn host_address(&self) -> Option<*const std::ffi::c_void> {
        match &self.code.entry {
            Entry::Host(entry) => entry.plain_address(),
            _ => None,
        }
    }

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
                backend::run_now(&mut *Arc::clone(gpu).stream(), &command.timed(activity))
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

    /// The group size that keeps the most threads running at once.
    pub fn best_group_size(&self, dynamic_memory: usize) -> Result<usize> {
        self.device().check()?;
        self.check_memory(dynamic_memory)?;
        self.device()
            .backend
            .best_group_size(&self.code, dynamic_memory)
    }

    /// The most groups that a cooperative launch of this size may have.
    pub fn max_cooperative_groups(&self, size: &LaunchSize) -> Result<u32> {
        let device = self.device();
        ensure!(
            device.properties().cooperative_launch,
            Unsupported,
            "{} does not support cooperative launches",
            device.properties().name
        );
        let one_group = LaunchSize {
            groups: [1; 3],
            cooperative: false,
            ..*size
        };
        self.check_size_slowly(&one_group)?;
        let threads = group_threads(size) as u32;
        device
            .backend
            .resident_groups(&self.code, threads, size.dynamic_memory)
    }

    fn check_memory(&self, dynamic_memory: usize) -> Result<()> {
        ensure!(
            dynamic_memory as u64 <= self.limits.dynamic_memory,
            InvalidArgument,
            "kernel {:?} was given {dynamic_memory} bytes of dynamic group memory on top of its \
             own {}, but the device has {}",
            self.code.name,
            self.code.group_memory,
            self.device().properties().group_memory_size
        );
        Ok(())
    }

    fn check(&self, size: &LaunchSize, arguments: &Arguments<'_>) -> Result<()> {
        if !self.limits.surely_allow(size) {
            self.check_size_slowly(size)?;
        }
        arguments.check(&self.code)
    }

    #[cold]
    fn check_size_slowly(&self, size: &LaunchSize) -> Result<()> {
        let (name, limits, threads) = (&self.code.name, &self.limits, group_threads(size));
        let LaunchSize {
            groups, group_size, ..
        } = size;
        ensure!(
            !groups.contains(&0) && !group_size.contains(&0),
            InvalidArgument,
            "kernel {name:?} was given {groups:?} groups of {group_size:?} threads; each number \
             must be at least 1, not 0"
        );
        ensure!(
            threads <= limits.threads,
            InvalidArgument,
            "kernel {name:?} allows {} threads in a group, but was given {threads}",
            limits.threads
        );
        let limits_groups = self.device().kind().habits().limits_groups;
        let axis_fits = |axis: usize| {
            let unit = if limits_groups { 1 } else { group_size[axis] };
            group_size[axis] <= limits.group[axis]
                && u64::from(groups[axis]) * u64::from(unit) <= limits.grid[axis]
        };
        ensure!(
            (0..3).all(axis_fits),
            InvalidArgument,
            "kernel {name:?} was given {groups:?} groups of {group_size:?} threads, but the device \
             allows {:?} threads in a group and {:?} {}",
            limits.group,
            limits.grid,
            if limits_groups { "groups" } else { "in all" }
        );
        if size.cooperative {
            let (given, limit) = (product(*groups), self.max_cooperative_groups(size)?);
            ensure!(
                given <= limit.into(),
                InvalidArgument,
                "a cooperative launch of kernel {name:?} was given {given} groups, but only {limit} \
                 of that size can run at once"
            );
        }
        self.check_memory(size.dynamic_memory)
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
                    _program: program,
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

#[inline]
fn product(dimensions: [u32; 3]) -> u64 {
    let [x, y, z] = dimensions.map(u64::from);
    (x * y).saturating_mul(z)
}

#[inline]
fn group_threads(size: &LaunchSize) -> u64 {
    product(size.group_size)
}

fn kind(name: &'static KernelName, size: &LaunchSize) -> Kind {
    let threads = group_threads(size).try_into().unwrap_or(u32::MAX);
    Kind::Kernel {
        name,
        teams: product(size.groups),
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
        self.timeline.enqueue(&command.timed(activity), || {
            kernel.step(*size, arguments, activity)
        })
    }
}
