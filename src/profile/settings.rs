//! The environment variables of the profiler.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::say;

const DEFAULT_GRANULARITY_MICROSECONDS: u64 = 500;

pub struct Settings {
    pub prints_kernels: bool,
    pub trace: Option<TraceSettings>,
}

#[derive(Clone)]
pub struct TraceSettings {
    /// The file's name, before `%p` and `%r` are replaced.
    pub pattern: OsString,
    /// Shorter calls are only counted.
    pub granularity_microseconds: u64,
    pub rank: Option<u32>,
}

impl Settings {
    pub fn read() -> Self {
        let trace = variable("LIBOMPTARGET_PROFILE").map(|pattern| TraceSettings {
            pattern,
            granularity_microseconds: parse(
                "LIBOMPTARGET_PROFILE_GRANULARITY",
                "whole microseconds",
                |text| text.parse().ok(),
            )
            .unwrap_or(DEFAULT_GRANULARITY_MICROSECONDS),
            rank: rank(),
        });
        let prints_kernels = parse("LIBOMPTARGET_KERNEL_EXE_TIME", "1 or 0", switch);
        Self {
            prints_kernels: prints_kernels.unwrap_or(false),
            trace,
        }
    }
}

/// A variable's value without the space around it, unless that is empty.
fn variable(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    let value = value.as_bytes().trim_ascii();
    (!value.is_empty()).then(|| OsStr::from_bytes(value).to_owned())
}

fn parse<T>(name: &str, expected: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    let value = variable(name)?;
    value.to_str().and_then(read).or_else(|| {
        say(format_args!(
            "offload: ignoring {name}={value:?}: expected {expected}"
        ));
        None
    })
}

fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" => Some(true),
        "false" | "off" | "no" => Some(false),
        number => number.parse::<u32>().ok().map(|number| number != 0),
    }
}

/// Slurm's comes last: under `mpirun` inside a job it numbers the nodes, not the ranks.
fn rank() -> Option<u32> {
    [
        "OMPI_COMM_WORLD_RANK",
        "PMIX_RANK",
        "PMI_RANK",
        "PALS_RANKID",
        "SLURM_PROCID",
    ]
    .into_iter()
    .find_map(|name| variable(name)?.to_str()?.parse().ok())
}
