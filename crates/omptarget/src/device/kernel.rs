//! Launches the kernel of a target region.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicBool;

use offload::profile::{KernelName, Kind};
use offload::runtime::{self, Arguments, LaunchSize};
use smallvec::SmallVec;

use super::environment::{Fallback, KernelEnvironment, LaunchEnvironment, Mode};
use super::grid::{Limits, Request};
use super::{Device, Session, host_call};
use crate::abi::{Convention, KernelArgs};
use crate::registry;
use crate::report::{Result, Topic, fail, info};
use crate::settings::SETTINGS;

/// How many host kernels each thread remembers.
const REMEMBERED: usize = 64;

/// A kernel's parameters, without its launch environment.
pub type Parameters = SmallVec<[usize; 16]>;

pub struct Kernel {
    name: String,
    code: runtime::Kernel,
    environment: KernelEnvironment,
    limits: Limits,
    /// Whether its latest run on a GPU was short.
    pub(super) is_quick: AtomicBool,
    label: Option<&'static KernelName>,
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

/// All that a host device needs in order to run a kernel.
#[derive(Clone, Copy)]
struct HostKernel {
    key: usize,
    device: *const Device,
    generation: u64,
    function: usize,
    label: Option<&'static KernelName>,
}

thread_local! {
    /// Spares threads from sharing a lock, or even a reference count.
    static RECENT: [Cell<HostKernel>; REMEMBERED] = const {
        [const { Cell::new(HostKernel { key: 0, device: ptr::null(), generation: 0, function: 0, label: None }) }; _]
    };
}

#[inline]
fn host_kernel(device: &Device, key: usize) -> Result<HostKernel> {
    let generation = registry::generation();
    RECENT.with(|recent| {
        // Keys are the addresses of single bytes, side by side.
        let slot = &recent[(key + device.number * 17) % REMEMBERED];
        let known = slot.get();
        if known.key == key && ptr::eq(known.device, device) && known.generation == generation {
            return Ok(known);
        }
        let kernel = device.kernel(key)?;
        let function = kernel
            .code
            .host_address()
            .ok_or_else(|| fail!("{} is not an OpenMP kernel", kernel.name))?;
        slot.set(HostKernel {
            key,
            device,
            generation,
            function: function.expose_provenance(),
            label: kernel.label,
        });
        Ok(slot.get())
    })
}

#[inline]
fn add_environment(parameters: &mut Parameters, convention: Convention, environment: usize) {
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
        key: usize,
        args: &KernelArgs,
        has_teams: bool,
        parameters: &mut Parameters,
    ) -> Result {
        if !self.device.is_host() {
            return self.launch_on_gpu(key, args, has_teams, parameters);
        }
        let kernel = host_kernel(self.device, key)?;
        if Topic::Launches.is_wanted() {
            let name = &self.device.kernel(key)?.name;
            info!(
                Launches,
                self.device.number, "Launching kernel {name} on the calling thread"
            );
        }
        add_environment(parameters, args.convention(), LaunchEnvironment::ABSENT);
        let (slots, mut array): (Parameters, _);
        let values = if args.convention() == Convention::Clang23 {
            slots = parameters
                .iter_mut()
                .map(|value| ptr::from_mut(value).expose_provenance())
                .collect();
            array = [0; host_call::IN_REGISTERS];
            array[0] = slots.as_ptr().expose_provenance();
            &array[..]
        } else {
            parameters.resize(parameters.len().max(host_call::IN_REGISTERS), 0);
            &parameters[..]
        };
        let kind = || Kind::Kernel {
            name: kernel.label.expect("its device is timed"),
            teams: 1,
            threads: 1,
        };
        // SAFETY: clang made the kernel for these parameters, and its program is registered.
        self.on_host(kind, || unsafe {
            host_call::call(kernel.function, values.as_ptr(), values.len())
        });
        Ok(())
    }

    fn launch_on_gpu(
        &mut self,
        key: usize,
        args: &KernelArgs,
        has_teams: bool,
        parameters: &mut Parameters,
    ) -> Result {
        let (kernel, number) = (self.device.kernel(key)?, self.device.number);
        let (mut size, fallback) = (kernel.size(args, has_teams), kernel.fallback(args));
        if fallback != Fallback::None {
            size.dynamic_memory = 0;
        }
        info!(
            Launches,
            number,
            "Launching kernel {} with {:?} blocks and {:?} threads in {:?} mode",
            kernel.name,
            size.groups,
            size.group_size,
            kernel.environment.mode
        );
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
        lane.busy_queue()
            .launch(&kernel.code, &size, Arguments::packed(block))?;
        lane.note_launch(kernel);
        Ok(())
    }
}
