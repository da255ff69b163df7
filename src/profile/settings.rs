//! The environment variables of the profiler.

use std::ffi::OsString;

use crate::environment::{parse, switch, variable};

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

/// Slurm's comes last: under `mpirun` inside a job it numbers the nodes, not the ranks.
pub fn rank() -> Option<u32> {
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
