//! The environment variables, read once.

use std::sync::LazyLock;

use crate::report::warn;

pub struct Settings {
    pub info: u32,
    pub max_teams: Option<u32>,
    pub max_threads: Option<u32>,
    pub min_threads_for_low_trip_count: u32,
    pub reuse_teams: bool,
    pub teams_per_compute_unit: u32,
    pub dynamic_memory: u32,
    pub largest_pooled_block: Option<u32>,
    pub always_attach: bool,
    pub device_debug: u32,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let positive = |name| number(name).filter(|&number| number > 0);
    Settings {
        info: number("LIBOMPTARGET_INFO").unwrap_or(0),
        max_teams: positive("OMP_NUM_TEAMS"),
        max_threads: positive("OMP_TEAMS_THREAD_LIMIT"),
        min_threads_for_low_trip_count: positive("LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT")
            .unwrap_or(32),
        reuse_teams: number("LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT") != Some(0),
        teams_per_compute_unit: positive("LIBOMPTARGET_AMDGPU_TEAMS_PER_CU").unwrap_or(4),
        dynamic_memory: number("LIBOMPTARGET_SHARED_MEMORY_SIZE").unwrap_or(0),
        largest_pooled_block: number("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD"),
        always_attach: positive("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS").is_some(),
        device_debug: number("LIBOMPTARGET_DEVICE_RTL_DEBUG").unwrap_or(0),
    }
});

fn number(name: &str) -> Option<u32> {
    let value = std::env::var_os(name)?;
    let text = value.to_string_lossy().trim().to_ascii_lowercase();
    let number = parse(&text);
    if number.is_none() && !text.is_empty() {
        warn(format_args!(
            "ignoring {name}={value:?}: expected a number, on or off"
        ));
    }
    number
}

fn parse(text: &str) -> Option<u32> {
    match text {
        "true" | "on" | "yes" => Some(1),
        "false" | "off" | "no" => Some(0),
        "-1" => Some(u32::MAX),
        _ => match text.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        },
    }
}
