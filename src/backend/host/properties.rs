//! What Linux says about the CPU.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use super::MAX_GROUP_SIZE;
use crate::backend::Properties;

/// As on a GPU, so that a kernel tried here fits there.
const GROUP_MEMORY_SIZE: u64 = 64 << 10;

/// Only the first core's entry: the kernel takes a while to produce each.
fn first_core() -> HashMap<String, String> {
    let file = File::open("/proc/cpuinfo").into_iter();
    file.flat_map(|file| BufReader::new(file).lines())
        .map_while(|line| {
            let line = line.ok()?;
            let (key, value) = line.split_once(':')?;
            Some((key.trim().to_owned(), value.trim().to_owned()))
        })
        .collect()
}

fn clock_mhz(core: &HashMap<String, String>) -> Option<u32> {
    // Virtual machines have no frequency scaling, and a constant clock.
    match fs::read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq") {
        Ok(khz) => khz.trim().parse().ok().map(|khz: u32| khz / 1000),
        Err(_) => core.get("cpu MHz")?.parse().ok().map(|mhz: f32| mhz as u32),
    }
}

fn memory_size() -> u64 {
    // SAFETY: `sysconf` only reads its argument.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

pub fn read() -> Properties {
    let core = first_core();
    let (vendor, vendor_id) = match core.get("vendor_id").map(String::as_str) {
        Some("GenuineIntel") => ("Intel", 0x8086),
        Some("AuthenticAMD") => ("AMD", 0x1022),
        other => (other.unwrap_or("Unknown"), 0),
    };
    let product_name = core.get("model name").map(String::as_str);
    Properties {
        name: "Host Offload Device".to_owned(),
        product_name: product_name.unwrap_or(std::env::consts::ARCH).to_owned(),
        uid: "HOST".to_owned(),
        vendor: vendor.to_owned(),
        driver_version: env!("CARGO_PKG_VERSION").to_owned(),
        vendor_id,
        max_group_size: MAX_GROUP_SIZE,
        max_group_dimensions: [MAX_GROUP_SIZE; 3],
        max_grid_size: u32::MAX,
        max_grid_dimensions: [u32::MAX; 3],
        compute_units: std::thread::available_parallelism().map_or(1, |n| n.get() as u32),
        wave_size: 1,
        waves_per_unit: 1,
        kernel_clock_hz: 1_000_000_000,
        clock_mhz: clock_mhz(&core).unwrap_or(0),
        memory_clock_mhz: 0,
        address_bits: usize::BITS,
        memory_size: memory_size(),
        group_memory_size: GROUP_MEMORY_SIZE,
        cooperative_launch: false,
    }
}
