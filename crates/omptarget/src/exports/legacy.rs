//! What older compilers call. A `nowait` form has further parameters, which need not be read.

use std::ffi::{c_char, c_int};
use std::ptr::null;

use offload::observe::openmp::Directive;

use super::constructs::{data, region};
use crate::abi::{Ident, KernelArgs, MapArrays, MapType, Mapper};
use crate::programs;

/// # Safety
/// The arrays have `count` entries, as clang makes them.
unsafe fn old_region(
    ident: Option<&'static Ident>,
    device: i64,
    key: usize,
    count: u32,
    maps: MapArrays,
    teams: i32,
    threads: i32,
) -> c_int {
    let [team_counts, threads] = [teams, threads].map(|number| [number.max(0) as u32, 0, 0]);
    let trip_count = TRIP_COUNT.take();
    let args = KernelArgs {
        version: 1,
        map_count: count,
        maps,
        trip_count,
        flags: 0,
        teams: team_counts,
        threads,
        dynamic_memory: 0,
    };
    // SAFETY: the caller's promise.
    unsafe { region(ident, device, teams, key, &args) }
}

thread_local! {
    /// For this thread's next region.
    static TRIP_COUNT: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

macro_rules! export_data {
    ($($name:ident: $action:ident, $is_nowait:literal;)*) => {$(
        export! {
            fn $name(
                device: i64, count: i32, bases: *mut usize, begins: *const usize,
                sizes: *const i64, kinds: *const MapType,
            ) {
                let (names, mappers) = (null(), null());
                let maps = MapArrays { bases, begins, sizes, kinds, names, mappers };
                // SAFETY: the compiler makes the arrays.
                unsafe { data((Directive::$action, $is_nowait), None, device, count, maps) }
            }
        }
    )*};
}

export_data! {
    __tgt_target_data_begin: EnterData, false;
    __tgt_target_data_begin_nowait: EnterData, true;
    __tgt_target_data_end: ExitData, false;
    __tgt_target_data_end_nowait: ExitData, true;
    __tgt_target_data_update: Update, false;
    __tgt_target_data_update_nowait: Update, true;
}

macro_rules! export_regions {
    ($(
        $plain:ident, $with_mappers:ident ($($extra:ident),*) => $teams:expr, $threads:expr;
    )*) => {$(
        export! {
            fn $plain(
                device: i64, key: usize, count: u32, bases: *mut usize, begins: *const usize,
                sizes: *const i64, kinds: *const MapType, $($extra: i32),*
            ) -> c_int {
                let (names, mappers) = (null(), null());
                let maps = MapArrays { bases, begins, sizes, kinds, names, mappers };
                // SAFETY: the compiler makes the arrays.
                unsafe { old_region(None, device, key, count, maps, $teams, $threads) }
            }

            fn $with_mappers(
                ident: Option<&'static Ident>, device: i64, key: usize, count: u32,
                bases: *mut usize, begins: *const usize, sizes: *const i64, kinds: *const MapType,
                names: *const *const c_char, mappers: *const Option<Mapper>, $($extra: i32),*
            ) -> c_int {
                let maps = MapArrays { bases, begins, sizes, kinds, names, mappers };
                // SAFETY: the compiler makes the arrays.
                unsafe { old_region(ident, device, key, count, maps, $teams, $threads) }
            }
        }
    )*};
}

export_regions! {
    __tgt_target, __tgt_target_mapper () => -1, 0;
    __tgt_target_nowait, __tgt_target_nowait_mapper () => -1, 0;
    __tgt_target_teams, __tgt_target_teams_mapper (teams, threads) => teams, threads;
    __tgt_target_teams_nowait, __tgt_target_teams_nowait_mapper (teams, threads) => teams, threads;
}

export!(
    fn __tgt_target_kernel_nowait(
        ident: Option<&'static Ident>,
        device: i64,
        teams: i32,
        _: i32,
        key: usize,
        args: &KernelArgs,
    ) -> c_int {
        // SAFETY: the compiler makes the arguments.
        unsafe { region(ident, device, teams, key, args) }
    }

    fn __kmpc_push_target_tripcount(_: i64, trip_count: u64) {
        TRIP_COUNT.set(trip_count);
    }

    fn __kmpc_push_target_tripcount_mapper(_: Option<&Ident>, _: i64, trip_count: u64) {
        TRIP_COUNT.set(trip_count);
    }

    fn __tgt_register_requires(flags: i64) {
        const UNIFIED_SHARED_MEMORY: i64 = 8;
        programs::require(flags & UNIFIED_SHARED_MEMORY != 0);
    }
);
