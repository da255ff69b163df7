//! The environment variables, read once.

use std::sync::LazyLock;

use offload::environment;

use crate::report::warn;

pub struct Settings {
    pub info: u32,
    pub min_threads_for_low_trip_count: u32,
    pub reuse_teams: bool,
    pub dynamic_memory: u32,
    pub largest_pooled_block: Option<u64>,
    pub always_attach: bool,
    pub device_debug: u32,
    pub tracks_allocations: bool,
    pub tracks_launches: bool,
    pub compares_copies: bool,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    info: number("LIBOMPTARGET_INFO").unwrap_or(0),
    min_threads_for_low_trip_count: positive("LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT")
        .unwrap_or(32),
    reuse_teams: number("LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT") != Some(0),
    dynamic_memory: number("LIBOMPTARGET_SHARED_MEMORY_SIZE").unwrap_or(0),
    largest_pooled_block: read("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", |text| {
        environment::number(text).or_else(|| parse(text).map(u64::from))
    }),
    always_attach: positive("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS").is_some(),
    device_debug: number("LIBOMPTARGET_DEVICE_RTL_DEBUG").unwrap_or(0),
    tracks_allocations: positive("OFFLOAD_TRACK_ALLOCATION_TRACES").is_some(),
    tracks_launches: positive("OFFLOAD_TRACK_NUM_KERNEL_LAUNCH_TRACES").is_some(),
    compares_copies: positive("OFFLOAD_PROFILE_ADVICE").is_some(),
});

/// One of OpenMP's variables, in the most specific form that is set for a device.
pub fn for_device(name: &str, device: usize) -> Option<u32> {
    let suffixes = [&format!("_DEV_{device}"), "_DEV", "_ALL", ""];
    (suffixes.iter()).find_map(|suffix| positive(&format!("{name}{suffix}")))
}

fn positive(name: &str) -> Option<u32> {
    number(name).filter(|&number| number > 0)
}

fn number(name: &str) -> Option<u32> {
    read(name, parse)
}

fn read<T>(name: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
    let value = environment::variable(name)?;
    let number = value.to_str().and_then(parse);
    if number.is_none() {
        warn(format_args!(
            "ignoring {name}={value:?}: expected a number, on or off"
        ));
    }
    number
}

fn parse(text: &str) -> Option<u32> {
    match environment::number(text) {
        Some(number) => number.try_into().ok(),
        None if text == "-1" => Some(u32::MAX),
        None => environment::switch(text).map(u32::from),
    }
}
