//! The numbered devices, and what becomes of them as programs register, exit and fork.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use offload::observe::openmp::Step;
use offload::process::exit;
use offload::process::fork::Participant;
use offload::process::lock::{Mutex, Rank};
use offload::process::thread::Job;
use offload::runtime;

use crate::abi::{Descriptor, EntryKind};
use crate::device::{self, Device, HOST_DEVICES, count};
use crate::hardware::{NoDevice, devices_for};
use crate::libomp::{self, Policy};
use crate::report::{Failure, Result, Site, fail, fatal, warn};
use crate::{loader, programs};

pub const MAX_DEVICES: usize = 256;
/// How long exit waits for a program's destructors on its devices.
const DESTRUCTOR_TIME: Duration = Duration::from_secs(10);

static DEVICES: [OnceLock<Device>; MAX_DEVICES] = [const { OnceLock::new() }; _];
/// Why images found no device. It is also held while devices are added.
static PROBLEMS: Mutex<Vec<Failure>> = Mutex::ranked(Rank::Registry, Vec::new());

static FORK: [Participant; 2] = [
    Participant {
        rank: Rank::LoadedPrograms,
        freeze: |frozen| {
            all().for_each(|device| device.freeze_programs(frozen));
            frozen.lock(&PROBLEMS, |_| {});
            programs::freeze(frozen);
            all().for_each(|device| device.table.freeze(frozen));
            frozen.afterwards_in_child(|| all().for_each(|it| it.table.remove_abandoned()));
        },
    },
    Participant {
        rank: Rank::Leaf,
        freeze: |frozen| all().for_each(|device| device.freeze_leaves(frozen)),
    },
];

pub fn all() -> impl Iterator<Item = &'static Device> {
    DEVICES.iter().map_while(OnceLock::get)
}

fn add(hardware: &Arc<runtime::Device>) {
    if all().any(|device| std::ptr::eq(device.hardware.label(), hardware.label())) {
        return;
    }
    let added = match hardware.is_host() {
        true => (0..HOST_DEVICES)
            .map(|ordinal| hardware.stand_in(ordinal))
            .collect(),
        false => vec![Arc::clone(hardware)],
    };
    for (number, hardware) in (count()..MAX_DEVICES).zip(added) {
        DEVICES[number].get_or_init(|| Device::new(number, hardware));
        device::COUNT.store(number + 1, Release);
    }
}

/// Drivers start here rather than on first use. That way their exit handlers run after the one in
/// which the program unregisters.
pub fn register(descriptor: &'static Descriptor) {
    let policy = libomp::policy();
    if policy == Policy::Disabled {
        return;
    }
    FORK.iter().for_each(Participant::register);
    for entry in descriptor.entries() {
        if let EntryKind::Requires {
            unified_shared_memory,
        } = entry.kind()
        {
            programs::require(unified_shared_memory);
        }
    }
    let outcomes: Vec<_> = descriptor.images().flat_map(devices_for).collect();
    let has_device = outcomes.iter().any(|outcome| outcome.is_ok());
    let mut problems = PROBLEMS.lock();
    let known = count();
    for outcome in outcomes {
        match outcome {
            Ok(fitting) => fitting.into_iter().for_each(add),
            Err(NoDevice {
                problem,
                is_surprising,
            }) if !has_device => {
                if is_surprising && policy == Policy::Default {
                    warn(format_args!("{}", problem.0));
                }
                problems.retain(|known| known.0 != problem.0);
                problems.push(problem);
            }
            Err(_) => {}
        }
    }
    let added = known..count();
    drop(problems);
    added.for_each(|number| device::publish(number, || Step::Added));
    programs::add(descriptor);
}

pub fn unregister(descriptor: &Descriptor) {
    let is_executable = loader::is_in_executable(std::ptr::from_ref(descriptor).cast());
    if is_executable {
        (0..count())
            .rev()
            .for_each(|number| device::publish(number, || Step::Exit));
    }
    if is_executable || device::is_exiting() {
        static LEFT: AtomicUsize = AtomicUsize::new(0);
        run_destructors_at_exit(descriptor);
        if LEFT.fetch_add(1, Relaxed) + 1 == programs::all().len() {
            (0..count()).for_each(|number| device::publish(number, || Step::Gone));
        }
    } else if let Some(program) = programs::remove(descriptor) {
        all().for_each(|device| device.unload(program));
    }
}

/// The program stays loaded, since later destructors and other threads may still use its variables.
fn run_destructors_at_exit(descriptor: &Descriptor) {
    static LEAVING: AtomicPtr<Descriptor> = AtomicPtr::new(std::ptr::null_mut());
    static RUN: Job = Job {
        name: c"offload-exit",
        run: || {
            let leaving = LEAVING.load(Acquire);
            for program in programs::all() {
                if program.is(leaving) {
                    all().for_each(|device| device.run_destructors(program));
                }
            }
        },
    };
    if all().any(|device| device.has_destructors.load(Relaxed)) {
        LEAVING.store(std::ptr::from_ref(descriptor).cast_mut(), Release);
        exit::run_apart(&RUN, DESTRUCTOR_TIME);
    }
}

/// The device with this number, or `None` for the host. Programs may not be loaded on it yet.
#[inline]
pub fn get(number: i64) -> Result<Option<&'static Device>> {
    match usize::try_from(number)
        .ok()
        .and_then(|number| DEVICES.get(number)?.get())
    {
        Some(device) => Ok(Some(device)),
        None if number == count() as i64 => Ok(None),
        None => Err(no_such_device(number)),
    }
}

#[cold]
fn no_such_device(number: i64) -> Failure {
    let count = count();
    fail!("there is no device {number}: the program has {count}, and number {count} is the host")
}

/// The device of a construct, or `None` if it runs on the host.
#[inline]
pub fn of_construct(site: &Site<'_>, number: i64) -> Option<&'static Device> {
    const DEFAULT: i64 = -1;
    if count() == 0 {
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
        .then(|| get(number).unwrap_or_else(|failure| fatal(Some(site), &failure)))?
}

#[cold]
fn check_host_fallback(site: &Site<'_>, number: i64) {
    // A program that names the host itself asks for no offloading.
    if libomp::policy() == Policy::Mandatory && number != 0 {
        let reasons: String = PROBLEMS
            .lock()
            .iter()
            .map(|it| format!("; {}", it.0))
            .collect();
        fatal(Some(site), &fail!("no device can run the program{reasons}"));
    }
}
