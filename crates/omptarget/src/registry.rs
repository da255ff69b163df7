//! The registered programs, and the numbered devices that they run on.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use offload::runtime::{self, BackendKind};
use rustix_futex_sync::Mutex;

use crate::abi::{Descriptor, EntryKind};
use crate::device::Device;
use crate::hardware::{NoDevice, devices_for};
use crate::libomp::{self, Policy};
use crate::loader;
use crate::mapping::{LIBRARY_PLACE, tell_table};
use crate::report::{Failure, Result, Site, fail, fatal, warn};

const MAX_DEVICES: usize = 256;
/// As many as LLVM has, since programs are tested against that number.
pub const HOST_DEVICES: usize = 4;

static DEVICES: [OnceLock<Device>; MAX_DEVICES] = [const { OnceLock::new() }; _];
static DEVICE_COUNT: AtomicUsize = AtomicUsize::new(0);
static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    programs: Vec::new(),
    problems: Vec::new(),
    first_requirement: None,
});
/// Rises whenever a program comes or goes.
static GENERATION: AtomicU64 = AtomicU64::new(1);
static SHARES_MEMORY: AtomicBool = AtomicBool::new(false);

struct Registry {
    programs: Vec<Program>,
    /// Why images found no device.
    problems: Vec<Failure>,
    first_requirement: Option<bool>,
}

/// A registered executable or shared object.
#[derive(Clone, Copy)]
pub struct Program {
    pub id: u64,
    pub descriptor: &'static Descriptor,
}

// SAFETY: a descriptor is constant data.
unsafe impl Send for Program {}

#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Acquire)
}

/// Whether the program has `requires unified_shared_memory`.
#[inline]
pub fn shares_memory() -> bool {
    SHARES_MEMORY.load(Relaxed)
}

/// Also the number that stands for the host.
#[inline]
pub fn device_count() -> usize {
    DEVICE_COUNT.load(Acquire)
}

pub fn devices() -> impl Iterator<Item = &'static Device> {
    DEVICES.iter().map_while(OnceLock::get)
}

pub fn programs() -> Vec<Program> {
    REGISTRY.lock().programs.clone()
}

/// The name in the images of what a host address stands for.
pub fn symbol_at(address: usize) -> Option<String> {
    let registry = REGISTRY.lock();
    let mut entries = registry
        .programs
        .iter()
        .flat_map(|it| it.descriptor.entries());
    Some(
        entries
            .find(|entry| entry.address == address)?
            .symbol()
            .into_owned(),
    )
}

pub fn is_registered(program: Program) -> bool {
    REGISTRY
        .lock()
        .programs
        .iter()
        .any(|it| it.id == program.id)
}

impl Registry {
    fn add_device(&mut self, hardware: &'static Arc<runtime::Device>) {
        if devices().any(|device| Arc::ptr_eq(device.hardware, hardware)) {
            return;
        }
        let copies = if hardware.kind() == BackendKind::Host {
            HOST_DEVICES
        } else {
            1
        };
        for (copy, number) in (device_count()..MAX_DEVICES).take(copies).enumerate() {
            DEVICES[number].get_or_init(|| Device::new(number, hardware, copy));
            DEVICE_COUNT.store(number + 1, Release);
        }
    }

    fn require(&mut self, shares_memory: bool) -> Result {
        if *self.first_requirement.get_or_insert(shares_memory) != shares_memory {
            return Err(fail!(
                "some parts of the program have 'requires unified_shared_memory', and others do not"
            ));
        }
        SHARES_MEMORY.store(shares_memory, Relaxed);
        Ok(())
    }
}

pub fn require(shares_memory: bool) {
    let agreed = REGISTRY.lock().require(shares_memory);
    agreed.unwrap_or_else(|failure| fatal(None, &failure));
}

/// Drivers start here rather than on first use. That way their exit handlers run after the one in
/// which the program unregisters.
pub fn register(descriptor: &'static Descriptor) {
    if libomp::policy() == Policy::Disabled {
        return;
    }
    for entry in descriptor.entries() {
        if let EntryKind::Requires {
            unified_shared_memory,
        } = entry.kind()
        {
            require(unified_shared_memory);
        }
    }
    let outcomes: Vec<_> = descriptor.images().flat_map(devices_for).collect();
    let has_device = outcomes.iter().any(|outcome| outcome.is_ok());
    let mut registry = REGISTRY.lock();
    for outcome in outcomes {
        match outcome {
            Ok(fitting) => fitting
                .into_iter()
                .for_each(|device| registry.add_device(device)),
            Err(NoDevice {
                problem,
                is_surprising,
            }) if !has_device => {
                if is_surprising && libomp::policy() == Policy::Default {
                    warn(format_args!("{}", problem.0));
                }
                registry.problems.retain(|known| known.0 != problem.0);
                registry.problems.push(problem);
            }
            Err(_) => {}
        }
    }
    let id = GENERATION.fetch_add(1, Release);
    registry.programs.push(Program { id, descriptor });
}

pub fn unregister(descriptor: &Descriptor) {
    // For the executable this is the process's end. Later destructors and other threads may still
    // run its regions, and the dynamic loader runs the destructors of its host images.
    let is_exit = loader::is_in_executable(std::ptr::from_ref(descriptor).cast());
    let mut registry = REGISTRY.lock();
    let Some(index) = registry
        .programs
        .iter()
        .position(|p| std::ptr::eq(p.descriptor, descriptor))
    else {
        return;
    };
    let program = if is_exit {
        registry.programs[index]
    } else {
        registry.programs.remove(index)
    };
    GENERATION.fetch_add(1, Release);
    drop(registry);
    let leaving = devices().filter(|device| !(is_exit && device.is_host()));
    if is_exit {
        let all: Vec<_> = devices().collect();
        all.into_iter()
            .rev()
            .for_each(|device| tell_table(device.number, &device.table, LIBRARY_PLACE));
    }
    leaving.for_each(|device| device.unload(program));
}

/// The device with this number, or `None` for the host. Programs may not be loaded on it yet.
#[inline]
pub fn device(number: i64) -> Result<Option<&'static Device>> {
    match usize::try_from(number)
        .ok()
        .and_then(|number| DEVICES.get(number)?.get())
    {
        Some(device) => Ok(Some(device)),
        None if number == device_count() as i64 => Ok(None),
        None => Err(no_such_device(number)),
    }
}

#[cold]
fn no_such_device(number: i64) -> Failure {
    let count = device_count();
    fail!("there is no device {number}: the program has {count}, and number {count} is the host")
}

/// The device of a construct, or `None` if it runs on the host.
#[inline]
pub fn device_of_construct(site: &Site<'_>, number: i64) -> Option<&'static Device> {
    const DEFAULT: i64 = -1;
    if device_count() == 0 {
        check_host_fallback(site, number);
        return None;
    }
    let number = if number == DEFAULT {
        libomp::default_device()
    } else {
        number
    };
    // As the default device, -1 is OpenMP 5.2's `omp_initial_device`.
    (number != DEFAULT)
        .then(|| device(number).unwrap_or_else(|failure| fatal(Some(site), &failure)))?
}

#[cold]
fn check_host_fallback(site: &Site<'_>, number: i64) {
    // A program that names the host itself asks for no offloading.
    if libomp::policy() == Policy::Mandatory && number != 0 {
        let registry = REGISTRY.lock();
        let reasons: String = registry
            .problems
            .iter()
            .map(|problem| format!("; {}", problem.0))
            .collect();
        drop(registry);
        fatal(Some(site), &fail!("no device can run the program{reasons}"));
    }
}
