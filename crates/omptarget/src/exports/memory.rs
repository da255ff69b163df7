//! Routines that allocate, and that ask about or change what is mapped.

use std::ffi::c_int;
use std::sync::Arc;

use offload::observe::openmp::Action;
use offload::observe::red_zone;
use offload::runtime::{self, Address, MemoryKind};

use super::{device_in_use, device_of, status};
use crate::construct::publish_lookup;
use crate::device::{self, Device};
use crate::mapping::{Mapping, Origin, Owner, Phase};
use crate::report::{self, Described, Result, fail, traced};

fn allocate(routine: &'static str, kind: MemoryKind, size: usize, number: c_int) -> usize {
    let allocate = || match device_in_use(routine, number) {
        _ if size == 0 => 0,
        Some(device) => match device.allocating(
            (0, size, false),
            || {
                device
                    .hardware
                    .allocate(kind, size.saturating_add(red_zone()), 1)
                    .map(Address::get)
            },
            |&it| it,
        ) {
            Ok(block) => {
                (device.history.iter())
                    .for_each(|it| it.note_allocation(routine, block..block + size));
                block
            }
            Err(error) => {
                report::error(routine, &error.into());
                0
            }
        },
        // SAFETY: any size may be asked for.
        None => unsafe { libc::malloc(size) }.expose_provenance(),
    };
    traced(
        routine,
        || format!("dst_dev={number};size={size}"),
        allocate,
    )
}

/// # Safety
/// `block` is null, or was allocated for that device.
unsafe fn free(routine: &'static str, block: usize, number: c_int) {
    let address = Address::new(block);
    let free = || match device_in_use(routine, number) {
        _ if block == 0 => {}
        // SAFETY: the caller's promise.
        None if runtime::find_allocation(address).is_err() => unsafe {
            libc::free(address.as_ptr())
        },
        device => {
            let _started = device.and_then(|it| it.start(|| Action::Free { address: block }));
            device
                .and_then(|it| it.history.as_ref())
                .inspect(|it| it.note_free(block));
            status(routine, runtime::free(address).map_err(Into::into));
        }
    };
    traced(routine, String::new, free);
}

macro_rules! export_allocators {
    ($($allocate:ident, $free:ident: $kind:ident;)*) => {$(
        export! {
            fn $allocate(size: usize, device: c_int) -> usize {
                allocate(stringify!($allocate), MemoryKind::$kind, size, device)
            }

            fn $free(block: usize, device: c_int) {
                // SAFETY: OpenMP requires it of the program.
                unsafe { free(stringify!($free), block, device) }
            }
        }
    )*};
}

export_allocators! {
    omp_target_alloc, omp_target_free: Device;
    llvm_omp_target_alloc_device, llvm_omp_target_free_device: Device;
    llvm_omp_target_alloc_host, llvm_omp_target_free_host: Host;
    llvm_omp_target_alloc_shared, llvm_omp_target_free_shared: Managed;
}

/// The device's address for a host byte that is mapped.
fn mapped(device: &Device, host: usize) -> Option<usize> {
    let range = host..host.checked_add(1)?;
    let mapping = device.table.find(&range)?;
    publish_lookup(device, &mapping, &range);
    let is_leaving = matches!(mapping.state.lock().phase, Phase::Leaving(_));
    (!is_leaving).then(|| mapping.translate(host))
}

/// # Safety
/// Both ranges stay valid while they are associated.
unsafe fn associate(
    device: Option<&Device>,
    host: usize,
    on_device: usize,
    size: usize,
    offset: usize,
) -> Result {
    let device = device.ok_or_else(|| fail!("memory cannot be associated on the host itself"))?;
    let end = host
        .checked_add(size)
        .filter(|_| host != 0 && on_device != 0 && size > 0);
    let range = host..end
        .ok_or_else(|| fail!("a pointer is null, or the size of {size} bytes is impossible"))?;
    let on_device = on_device.wrapping_add(offset);
    let _started = device.start(|| Action::Associate {
        host,
        address: on_device,
        size,
    });
    // SAFETY: the caller's promise.
    let mapping = unsafe { Mapping::new(range.clone(), on_device, Origin::Associated, None) };
    match device.table.insert(&Arc::new(mapping)) {
        Err(other) if other.host != range || other.translate(host) != on_device => Err(fail!(
            "{} overlaps {}, which is mapped already",
            Described(None, &range),
            other.describe()
        )),
        _ => Ok(()),
    }
}

fn disassociate(device: Option<&Device>, host: usize) -> Result {
    let found = device.and_then(|device| Some((device, device.table.find(&(host..host))?)));
    let found = found
        .filter(|(_, mapping)| mapping.origin == Origin::Associated && mapping.host.start == host);
    let (device, mapping) = found
        .ok_or_else(|| fail!("{host:#x} has not been associated with memory of that device"))?;
    let _started = device.start(|| Action::Disassociate { host });
    let mut state = mapping.state.lock();
    if state.held.total() > 0 {
        return Err(fail!("{} is held by 'ompx_hold'", mapping.describe()));
    }
    state.phase = Phase::Leaving(Owner::current());
    drop(state);
    device.table.remove(&mapping);
    Ok(())
}

export!(
    fn omp_target_is_present(host: usize, device: c_int) -> c_int {
        let device = device_of("omp_target_is_present", device);
        (host != 0 && device.is_none_or(|device| mapped(device, host).is_some())).into()
    }

    fn omp_get_mapped_ptr(host: usize, number: c_int) -> usize {
        if !(-1..=device::count() as c_int).contains(&number) {
            return 0;
        }
        device_of("omp_get_mapped_ptr", number).map_or(host, |device| {
            mapped(device, host).unwrap_or(if device.shares_memory() { host } else { 0 })
        })
    }

    fn omp_target_is_accessible(host: usize, size: usize, device: c_int) -> c_int {
        let device = device_of("omp_target_is_accessible", device);
        let ends = [host, host.saturating_add(size.saturating_sub(1))];
        (host != 0
            && device.is_none_or(|device| {
                ends.iter()
                    .all(|&end| device.hardware.can_access(Address::new(end)))
            }))
        .into()
    }

    fn omp_target_associate_ptr(
        host: usize,
        on_device: usize,
        size: usize,
        offset: usize,
        device: c_int,
    ) -> c_int {
        const ROUTINE: &str = "omp_target_associate_ptr";
        let device = device_of(ROUTINE, device);
        // SAFETY: OpenMP requires it of the program.
        status(ROUTINE, unsafe {
            associate(device, host, on_device, size, offset)
        })
    }

    fn omp_target_disassociate_ptr(host: usize, device: c_int) -> c_int {
        const ROUTINE: &str = "omp_target_disassociate_ptr";
        status(ROUTINE, disassociate(device_of(ROUTINE, device), host))
    }

    fn llvm_omp_target_lock_mem(host: usize, size: usize, device: c_int) -> usize {
        const ROUTINE: &str = "llvm_omp_target_lock_mem";
        let Some(device) = device_in_use(ROUTINE, device) else {
            return host;
        };
        let pinned = device.hardware.register(Address::new(host), size, true);
        let pinned = pinned
            .map_err(|error| report::error(ROUTINE, &error.into()))
            .ok()
            .flatten();
        pinned.map_or(0, |pinned| pinned.get())
    }

    fn llvm_omp_target_unlock_mem(host: usize, device: c_int) {
        const ROUTINE: &str = "llvm_omp_target_unlock_mem";
        if let Some(device) = device_in_use(ROUTINE, device) {
            status(
                ROUTINE,
                device
                    .hardware
                    .unregister(Address::new(host), true)
                    .map_err(Into::into),
            );
        }
    }

    /// Only a GPU's own runtime has such memory to give.
    fn llvm_omp_target_dynamic_shared_alloc() -> usize {
        0
    }
);
