//! The registered programs, and the devices that they can run on.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, OnceLock};

use offload::ErrorKind;
use offload::image::Machine;
use offload::runtime::{self, BackendKind, Runtime};
use rustix_futex_sync::Mutex;

use crate::abi::{Descriptor, EntryKind, Ident};
use crate::device::Device;
use crate::libomp::{self, Policy};
use crate::report::{Failure, Result, TOPICS, fail, fatal, warn};
use crate::settings::SETTINGS;

const MAX_DEVICES: usize = 256;
/// As many as LLVM has, since programs are tested against that number.
const HOST_DEVICES: usize = 4;

/// It is never shut down: exit handlers and other threads may use devices to the very end.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    TOPICS.fetch_or(SETTINGS.info, Relaxed);
    if libomp::has_tool() {
        warn(format_args!(
            "OMPT's device callbacks are not supported; the tool will see only the host"
        ));
    }
    Runtime::start(|_| true)
});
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

fn platform(kind: BackendKind) -> Option<&'static runtime::Platform> {
    RUNTIME
        .platforms()
        .iter()
        .find(|platform| platform.kind() == kind)
        .map(Arc::as_ref)
}

/// The runtime's name for ordinary memory.
pub fn host() -> &'static Arc<runtime::Device> {
    &platform(BackendKind::Host)
        .expect("there is always a host")
        .devices()[0]
}

/// The devices that can run an image. If there are none, says why, and whether that is worth a
/// warning: it is not on a machine that simply has no such GPU.
fn devices_for(
    image: &[u8],
) -> std::result::Result<Vec<&'static Arc<runtime::Device>>, (Failure, bool)> {
    let machine = Machine::of(image);
    let platform = match machine {
        Some(Machine::AMDGPU) => platform(BackendKind::Amdgpu),
        Some(Machine::CUDA) => platform(BackendKind::Cuda),
        Some(other) if other != Machine::HOST => None,
        _ => platform(BackendKind::Host),
    };
    let built_for = || machine.map_or("nothing".to_owned(), |machine| machine.to_string());
    let platform = platform.ok_or_else(|| {
        (
            fail!("an image is for {}, which is not supported", built_for()),
            false,
        )
    })?;
    if let Some(problem) = platform.problem() {
        let is_surprising = problem.kind() != ErrorKind::NotFound;
        return Err((
            fail!(
                "an image is for {}, but there is none: {problem}",
                built_for()
            ),
            is_surprising,
        ));
    }
    let (mut fitting, mut refusal) = (Vec::new(), None);
    for device in platform.devices() {
        match device.check_image(image) {
            Ok(()) => fitting.push(device),
            Err(error) => refusal = Some(error),
        }
    }
    refusal
        .filter(|_| fitting.is_empty())
        .map_or(Ok(fitting), |error| Err((error.into(), true)))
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
    let outcomes: Vec<_> = descriptor.images().map(devices_for).collect();
    let has_device = outcomes.iter().any(|outcome| outcome.is_ok());
    let mut registry = REGISTRY.lock();
    for outcome in outcomes {
        match outcome {
            Ok(fitting) => fitting
                .into_iter()
                .for_each(|device| registry.add_device(device)),
            Err((problem, is_surprising)) if !has_device => {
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
    let is_exit = is_in_executable(std::ptr::from_ref(descriptor).cast());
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
    leaving.for_each(|device| device.unload(program));
}

fn is_in_executable(address: *const std::ffi::c_void) -> bool {
    let object_of = |address| {
        // SAFETY: `dladdr` only looks the address up, and writes `info`.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(address, &mut info);
            info.dli_fbase
        }
    };
    // SAFETY: it has no preconditions.
    let headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    object_of(address) == object_of(std::ptr::without_provenance(headers as usize))
}

/// The device with this number, loaded and ready, or `None` for the host.
#[inline]
pub fn device(number: i64) -> Result<Option<&'static Device>> {
    match usize::try_from(number)
        .ok()
        .and_then(|number| DEVICES.get(number)?.get())
    {
        Some(device) => device.load_programs().map(|()| Some(device)),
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
pub fn device_of_construct(ident: Option<&Ident>, number: i64) -> Option<&'static Device> {
    const DEFAULT: i64 = -1;
    if device_count() == 0 {
        check_host_fallback(ident, number);
        return None;
    }
    let number = if number == DEFAULT {
        libomp::default_device()
    } else {
        number
    };
    // As the default device, -1 is OpenMP 5.2's `omp_initial_device`.
    (number != DEFAULT).then(|| device(number).unwrap_or_else(|failure| fatal(ident, &failure)))?
}

#[cold]
fn check_host_fallback(ident: Option<&Ident>, number: i64) {
    // A program that names the host itself asks for no offloading.
    if libomp::policy() == Policy::Mandatory && number != 0 {
        let registry = REGISTRY.lock();
        let reasons: String = registry
            .problems
            .iter()
            .map(|problem| format!("; {}", problem.0))
            .collect();
        drop(registry);
        fatal(ident, &fail!("no device can run the program{reasons}"));
    }
}
