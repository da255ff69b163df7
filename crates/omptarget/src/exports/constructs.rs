//! What clang's code calls.
//!
//! For `nowait` and `depend`, clang makes the call from a task on one of libomp's helper threads.
//! So the work may finish inside the call, and still overlaps with the program.

use std::ffi::{c_char, c_int, c_void};

use offload::observe::openmp::Directive;

use super::{FAILURE, SUCCESS};
use crate::abi::{Descriptor, Ident, KernelArgs, MapArrays, MapType, Mapper};
use crate::construct::nowait::{self, Suspended};
use crate::construct::{self, Components, give_up, location};
use crate::report::{Site, traced};
use crate::{advice, device, devices, hardware, info, ompt};

/// `action` also says whether the construct has `nowait`.
///
/// # Safety
/// The arrays have `count` entries, as clang makes them.
#[inline]
pub(super) unsafe fn data(
    action: (Directive, bool),
    ident: Option<&Ident>,
    device: i64,
    count: i32,
    maps: MapArrays,
) {
    let entries = count.max(0) as usize;
    // SAFETY: the caller's promise.
    let site = unsafe { Site::new(ident, &maps, entries) };
    let Some(device) = devices::of_construct(&site, device) else {
        return;
    };
    let detail = || format!("{}NumArgs={count}", location(device, &site, None));
    // SAFETY: the caller's promise.
    let run = || unsafe { construct::run_data(site, device, action, &maps, entries) };
    traced("Runtime: Data Copy", detail, run)
        .unwrap_or_else(|failure| give_up(device, &site, None, &failure));
}

/// Failure means that the caller is to run the region on the host.
///
/// # Safety
/// `args` is as clang makes it.
#[inline]
pub(super) unsafe fn region(
    ident: Option<&'static Ident>,
    device: i64,
    teams: i32,
    key: usize,
    args: &KernelArgs,
) -> c_int {
    const NO_TEAMS: i32 = -1;
    // SAFETY: the caller's promise.
    let site = unsafe { Site::new(ident, &args.maps, args.map_count as usize) };
    let Some(device) = devices::of_construct(&site, device) else {
        // A program that has a device has asked for the host.
        if device::count() == 0 {
            traced("Fallback to host", || Ident::text(ident).into(), || ());
        }
        return FAILURE;
    };
    let has_teams = teams != NO_TEAMS;
    let detail = || {
        format!(
            "{}NumTeams={};NumArgs={}",
            location(device, &site, Some(key)),
            if has_teams { teams } else { 1 },
            args.map_count
        )
    };
    // SAFETY: the caller's promise.
    let run = || unsafe { construct::run_region(site, device, key, args, has_teams) };
    traced("Runtime: target exe", detail, run)
        .unwrap_or_else(|failure| give_up(device, &site, Some(key), &failure));
    SUCCESS
}

/// The `nowait` forms add dependences, which clang has already handed to libomp.
macro_rules! export_data {
    ($($name:ident: $action:ident, $is_nowait:literal;)*) => {$(
        export! {
            fn $name(
                ident: Option<&Ident>, device: i64, count: i32, bases: *mut usize,
                begins: *const usize, sizes: *const i64, kinds: *const MapType,
                names: *const *const c_char, mappers: *const Option<Mapper>,
            ) {
                let maps = MapArrays { bases, begins, sizes, kinds, names, mappers };
                // SAFETY: clang makes the arrays.
                unsafe { data((Directive::$action, $is_nowait), ident, device, count, maps) }
            }
        }
    )*};
}

export_data! {
    __tgt_target_data_begin_mapper: EnterData, false;
    __tgt_target_data_begin_nowait_mapper: EnterData, true;
    __tgt_target_data_end_mapper: ExitData, false;
    __tgt_target_data_end_nowait_mapper: ExitData, true;
    __tgt_target_data_update_mapper: Update, false;
    __tgt_target_data_update_nowait_mapper: Update, true;
}

export!(
    fn __tgt_register_lib(descriptor: &'static Descriptor) {
        hardware::start();
        advice::start();
        offload::relay::start(offload::relay::Interface::OpenMp(transfer_for_tool));
        info::start();
        ompt::start();
        devices::register(descriptor);
    }

    fn __tgt_unregister_lib(descriptor: &Descriptor) {
        devices::unregister(descriptor);
    }

    fn __tgt_target_kernel(
        ident: Option<&'static Ident>,
        device: i64,
        teams: i32,
        _: i32,
        key: usize,
        args: &KernelArgs,
    ) -> c_int {
        // SAFETY: clang makes the arguments.
        unsafe { region(ident, device, teams, key, args) }
    }

    /// libomp calls it for a task whose work is unfinished.
    fn __tgt_target_nowait_query(handle: Option<&mut Option<Box<Suspended>>>) {
        handle.into_iter().for_each(nowait::poll);
    }

    fn __tgt_mapper_num_components(handle: &Components) -> i64 {
        handle.len() as i64
    }

    fn __tgt_push_mapper_component(
        handle: *mut c_void,
        base: usize,
        begin: usize,
        size: i64,
        kind: MapType,
        name: *const c_char,
    ) {
        // SAFETY: a mapper passes on the handle that it was given.
        unsafe { construct::push_component(handle, base, begin, size, kind, name) }
    }
);

/// # Safety
/// Both ranges are valid.
unsafe extern "C" fn transfer_for_tool(
    number: usize,
    host: *mut u8,
    address: usize,
    size: usize,
    is_upload: bool,
) -> bool {
    // SAFETY: the caller's promise.
    crate::devices::all()
        .nth(number)
        .is_some_and(|it| unsafe { it.copy_unobserved(host, address, size, is_upload) }.is_ok())
}
