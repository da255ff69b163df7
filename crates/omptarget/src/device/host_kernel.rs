//! Runs a region's kernel on a host device, as a direct call on the calling thread.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use offload::profile::{KernelName, Kind};
use offload::runtime::LaunchSize;

use super::environment::{LaunchEnvironment, Mode};
use super::kernel::{Parameters, add_environment};
use super::{Device, Session, host_call};
use crate::abi::{Convention, KernelArgs};
use crate::registry::{self, HOST_DEVICES};
use crate::report::{Result, Topic, fail};

/// How many host kernels each thread remembers.
const REMEMBERED: usize = 64;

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

impl Device {
    /// The address of this host device's own `omp_get_device_num`. libomp's knows only the host,
    /// and a region's threads are libomp's, so each device's copy of an image gets its own.
    pub(super) fn own_number_routine(&self) -> usize {
        static NUMBERS: [AtomicI32; HOST_DEVICES] = [const { AtomicI32::new(0) }; _];
        extern "C" fn number<const ORDINAL: usize>() -> c_int {
            NUMBERS[ORDINAL].load(Relaxed)
        }
        let routines: [extern "C" fn() -> c_int; HOST_DEVICES] =
            [number::<0>, number::<1>, number::<2>, number::<3>];
        NUMBERS[self.ordinal].store(self.number as c_int, Relaxed);
        routines[self.ordinal] as usize
    }
}

impl Session {
    #[inline]
    pub(super) fn run_on_host(
        &self,
        key: usize,
        args: &KernelArgs,
        parameters: &mut Parameters,
    ) -> Result {
        let kernel = host_kernel(self.device, key)?;
        if Topic::Launches.is_wanted() {
            let kernel = self.device.kernel(key)?;
            self.device
                .tell_launch(&kernel, Mode::Generic, &LaunchSize::ONE, 0, 0);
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
}
