//! Launches the kernel of a target region.

use std::backtrace::Backtrace;
use std::sync::atomic::AtomicBool;

use offload::profile::KernelName;
use offload::runtime::{self, LaunchSize};
use smallvec::SmallVec;

use super::environment::{Fallback, KernelEnvironment, LaunchEnvironment, Mode};
use super::grid::{Limits, Request};
use super::history::Flight;
use super::{Device, Session};
use crate::abi::{Convention, KernelArgs};
use crate::report::{Result, Site, Topic};
use crate::settings::SETTINGS;

/// A kernel's parameters, without its launch environment.
pub type Parameters = SmallVec<[usize; 16]>;

pub struct Kernel {
    pub name: String,
    pub(super) code: runtime::Kernel,
    environment: KernelEnvironment,
    limits: Limits,
    /// Whether its latest run on a GPU was short.
    pub(super) is_quick: AtomicBool,
    pub(super) label: Option<&'static KernelName>,
}

impl Kernel {
    pub fn new(
        device: &Device,
        name: &str,
        code: runtime::Kernel,
        environment: Option<KernelEnvironment>,
    ) -> Self {
        let limits = Limits::of(device.hardware, code.max_group_size());
        Self {
            name: name.to_owned(),
            code,
            environment: environment.unwrap_or(KernelEnvironment::BARE),
            limits,
            is_quick: AtomicBool::new(false),
            label: device.label.map(|_| KernelName::of(name)),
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

#[inline]
pub(super) fn add_environment(
    parameters: &mut Parameters,
    convention: Convention,
    environment: usize,
) {
    match (convention, parameters.last_mut()) {
        (Convention::Clang22, _) => parameters.insert(0, environment),
        // Clang 23 leaves a place for it.
        (Convention::Clang23, Some(last)) => *last = environment,
        _ => {}
    }
}

impl Session {
    /// Starts the kernel that `key` stands for. `has_teams` is false for a plain `target`.
    #[inline]
    pub fn launch(
        &mut self,
        (key, site): (usize, Site<'static>),
        args: &KernelArgs,
        has_teams: bool,
        parameters: &mut Parameters,
    ) -> Result {
        if self.device.is_host() {
            self.run_on_host(key, args, parameters)
        } else {
            self.launch_on_gpu((key, site), args, has_teams, parameters)
        }
    }

    fn launch_on_gpu(
        &mut self,
        (key, site): (usize, Site<'static>),
        args: &KernelArgs,
        has_teams: bool,
        parameters: &mut Parameters,
    ) -> Result {
        let (device, kernel) = (self.device, self.device.kernel(key)?);
        let (mut size, fallback) = (kernel.size(args, has_teams), kernel.fallback(args));
        if fallback != Fallback::None {
            size.dynamic_memory = 0;
        }
        let teams = size
            .groups
            .iter()
            .fold(1usize, |all, &along| all.saturating_mul(along as usize));
        let lane = self.lane()?;
        let environment = match LaunchEnvironment::needed(
            &kernel.environment,
            args.convention(),
            teams,
            args.dynamic_memory,
            fallback,
        ) {
            Some(needed) => {
                lane.environment(needed.buffer_bytes(), needed.is_restored(), |buffer| {
                    needed.to_bytes(buffer)
                })?
            }
            None => LaunchEnvironment::ABSENT,
        };
        add_environment(parameters, args.convention(), environment);
        // SAFETY: integers can be read as bytes.
        let block = unsafe {
            std::slice::from_raw_parts(parameters.as_ptr().cast(), size_of_val(&parameters[..]))
        };
        if Topic::Launches.is_wanted() {
            device.tell_launch(
                &kernel,
                kernel.environment.mode,
                &size,
                parameters.len(),
                args.trip_count,
            );
        }
        let stack = SETTINGS.tracks_launches.then(Backtrace::force_capture);
        lane.launch(kernel, &size, block, Flight { key, site, stack })
    }
}
