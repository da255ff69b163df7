//! Launches the kernel of a target region.

use std::backtrace::Backtrace;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use offload::observe::openmp::{Action, Launch, Transfer};
use offload::observe::{self, Direction, Region, Topics};
use offload::runtime::{self, Arguments, LaunchSize};
use smallvec::{SmallVec, smallvec};

use super::environment::{Fallback, KernelEnvironment, LaunchEnvironment, Mode};
use super::grid::{Limits, Request};
use super::history::RunningRegion;
use super::{Device, Session};
use crate::abi::{Convention, KernelArgs, POINTER_BYTES};
use crate::report::{Result, Site};
use crate::settings::SETTINGS;

/// A kernel's parameters, without its launch environment.
pub type Parameters = SmallVec<[usize; 16]>;

pub struct Kernel {
    pub name: String,
    code: runtime::Kernel,
    environment: KernelEnvironment,
    limits: Limits,
    /// Whether its latest run on a GPU was short.
    is_quick: Arc<AtomicBool>,
}

impl Kernel {
    pub fn new(
        device: &Device,
        name: &str,
        code: runtime::Kernel,
        environment: Option<KernelEnvironment>,
    ) -> Self {
        let mode = if code.is_plain() {
            Mode::Generic
        } else {
            Mode::Bare
        };
        Self {
            name: name.to_owned(),
            limits: Limits::of(device, code.max_group_size()),
            code,
            environment: environment.unwrap_or(KernelEnvironment {
                mode,
                ..KernelEnvironment::BARE
            }),
            is_quick: Arc::default(),
        }
    }

    fn size(&self, args: &KernelArgs, has_teams: bool) -> LaunchSize {
        let (groups, group_size) = match self.environment.mode {
            Mode::Bare => (
                args.teams.map(|n| if has_teams { n.max(1) } else { 1 }),
                args.threads.map(|n| n.max(1)),
            ),
            _ => {
                let request = Request {
                    teams: if has_teams { args.teams[0] } else { 1 },
                    threads: args.threads[0],
                    trip_count: args.trip_count,
                };
                let (teams, threads) = self.limits.choose(&self.environment, request);
                ([teams, 1, 1], [threads, 1, 1])
            }
        };
        let dynamic_memory = args.dynamic_memory.max(SETTINGS.dynamic_memory) as usize;
        LaunchSize {
            groups,
            group_size,
            dynamic_memory,
            cooperative: false,
        }
    }

    /// Tells subscribers what the runtime cannot know of the next launch.
    #[cold]
    fn introduce(&self, site: &Site<'_>, trip_count: u64) {
        observe::replace_trip_count(trip_count);
        self.code.label().region.get_or_init(|| Region {
            file: (site.place(Some(&self.name)))
                .and_then(|it| Some(it.rsplitn(3, ':').nth(2)?.to_owned())),
            mode: self.environment.mode.name(),
        });
    }

    /// What the region wants if its dynamic memory does not fit. With none, the launch fails.
    fn fallback(&self, args: &KernelArgs) -> Fallback {
        let fits = u64::from(args.dynamic_memory) <= self.code.max_dynamic_memory();
        match args.flags >> 2 & 3 {
            _ if fits || args.convention() != Convention::Clang23 => Fallback::None,
            1 => Fallback::Null,
            2 => Fallback::DeviceMemory,
            _ => Fallback::None,
        }
    }
}

impl Session {
    /// Starts a region's kernel. `has_teams` is false for a plain `target`.
    ///
    /// # Safety
    /// The compiler made the kernel for these parameters, and what they point to lasts until the
    /// session has finished.
    #[inline]
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        (key, site): (usize, Site<'static>),
        args: &KernelArgs,
        has_teams: bool,
        parameters: &mut Parameters,
    ) -> Result {
        let (size, environment) = match kernel.code.is_plain() {
            // libomp runs its teams and threads.
            true => (LaunchSize::ONE, LaunchEnvironment::ABSENT),
            false => self.prepare_grid(kernel, args, has_teams)?,
        };
        match (args.convention(), parameters.last_mut()) {
            (Convention::Clang22, _) => parameters.insert(0, environment),
            // Clang 23 leaves a place for it.
            (Convention::Clang23, Some(last)) => *last = environment,
            _ => {}
        }
        if observe::wants(Topics::LAUNCHES) {
            kernel.introduce(&site, args.trip_count);
        }
        let _started = self.device.start(|| {
            Action::Launch(Launch {
                kernel: &kernel.name,
                mode: kernel.environment.mode.name(),
                requested_teams: if has_teams { args.teams[0] } else { 1 },
                teams: size.groups,
                threads: size.group_size,
                is_nowait: args.flags & KernelArgs::NOWAIT != 0,
                parameters: parameters.len(),
                trip_count: args.trip_count,
                max_threads: kernel.code.max_group_size(),
                group_memory: kernel.code.group_memory(),
                registers: kernel.code.registers(),
            })
        });
        let (pointers, sizes): (SmallVec<[*const c_void; 16]>, Parameters);
        let arguments = if kernel.code.is_plain() && args.convention() == Convention::Clang23 {
            pointers = parameters
                .iter()
                .map(|it| std::ptr::from_ref(it).cast())
                .collect();
            sizes = smallvec![POINTER_BYTES; pointers.len()];
            // SAFETY: each points to one parameter.
            unsafe { Arguments::separate(&pointers, &sizes) }
        } else {
            Arguments::words(parameters)
        };
        // SAFETY: the caller's promise.
        let launch = |queue: Option<&_>| unsafe { kernel.code.launch(queue, &size, arguments) };
        let Some(queue) = self.pooled()? else {
            return Ok(launch(None)?);
        };
        let stack = SETTINGS.tracks_launches.then(Backtrace::force_capture);
        queue.run_region(RunningRegion { key, site, stack }, &kernel.is_quick, |it| {
            launch(Some(it))
        })
    }

    /// The size of a launch, and the address of its environment.
    fn prepare_grid(
        &mut self,
        kernel: &Kernel,
        args: &KernelArgs,
        has_teams: bool,
    ) -> Result<(LaunchSize, usize)> {
        let (mut size, fallback) = (kernel.size(args, has_teams), kernel.fallback(args));
        if fallback != Fallback::None {
            size.dynamic_memory = 0;
        }
        let teams = size
            .groups
            .iter()
            .fold(1usize, |all, &along| all.saturating_mul(along as usize));
        let needed = LaunchEnvironment::needed(
            &kernel.environment,
            args.convention(),
            teams,
            args.dynamic_memory,
            fallback,
        );
        let (Some(needed), Some(queue)) = (needed, self.pooled()?) else {
            return Ok((size, LaunchEnvironment::ABSENT));
        };
        let build = |buffer| needed.to_bytes(buffer);
        let (start, contents) =
            queue.environment(needed.buffer_bytes(), needed.is_restored(), build)?;
        if let Some(contents) = contents {
            let _started = self.device.start(|| {
                Action::Copy(Transfer {
                    direction: Direction::HostToDevice,
                    item: None,
                    host: contents.as_ptr().addr(),
                    device: start,
                    size: contents.len(),
                    variable: None,
                    is_launch_environment: true,
                })
            });
            // SAFETY: the environment is the queue's, and has room for them.
            unsafe { self.upload_owned(start, contents) }?;
        }
        Ok((size, start))
    }
}
