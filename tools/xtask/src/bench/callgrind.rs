//! Reading the instructions that belong to an Offload library out of a callgrind profile.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::driver::Driver;
use crate::project::read_text;

/// The options under which callgrind writes what [`read_totals`] reads.
const OPTIONS: [&str; 6] = [
    "--tool=callgrind",
    "--quiet",
    "--fair-sched=yes",
    "--instr-atstart=no",
    "--compress-strings=no",
    "--compress-pos=no",
];

/// Counting stops inside the functions in which AMD's runtime waits.
const WITHOUT_WAITING: [&str; 3] = [
    "--toggle-collect=rocr::core::*Signal::WaitRelaxed*",
    "--toggle-collect=rocr::core::Signal::WaitAny*",
    "--collect-atstart=yes",
];

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Library,
    Driver,
    Benchmark,
    /// libc and the like, whose work belongs to whoever called them.
    Caller,
}

impl Owner {
    fn of(object: &str, driver: Driver) -> Self {
        let name = object.rsplit('/').next().unwrap_or(object);
        let is_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        if is_any(&["liboffload", "libLLVM", "libomptarget", "libamdhip64"])
            || (driver == Driver::Rocr && is_any(&["libhsa-runtime64"]))
        {
            Self::Library
        } else if is_any(&["libhsa-runtime64", "libcuda", "libkfd-sim"]) {
            Self::Driver
        } else if is_any(&[super::program::NAME, "libomp.so"]) {
            Self::Benchmark
        } else {
            Self::Caller
        }
    }
}

/// What the library did, on all threads.
#[derive(Debug, Default, PartialEq)]
pub struct Totals {
    /// Its own, plus those of its calls into system libraries.
    pub instructions: u64,
    pub driver_calls: u64,
}

/// Counts in the process that `run` starts under the given wrapper.
pub fn count<T>(
    profile: &Path,
    driver: Driver,
    run: impl FnOnce(&[&str]) -> Result<T>,
) -> Result<(Totals, T)> {
    let output = format!("--callgrind-out-file={}", profile.display());
    let result = run(&[&["valgrind", &output][..], &OPTIONS, &WITHOUT_WAITING].concat())?;
    let totals = read_totals(&read_text(profile)?, driver)?;
    ensure!(
        totals.instructions > 0,
        "{} has nothing from the library",
        profile.display()
    );
    Ok((totals, result))
}

fn read_totals(profile: &str, driver: Driver) -> Result<Totals> {
    let mut totals = Totals::default();
    let mut object = Owner::Caller;
    // A call that names no object stays within the current one.
    let mut callee = None;
    let mut is_call = false;
    for line in profile.lines() {
        if let Some(name) = line.strip_prefix("ob=") {
            object = Owner::of(name, driver);
        } else if let Some(name) = line.strip_prefix("cob=") {
            callee = Some(Owner::of(name, driver));
        } else if let Some(rest) = line.strip_prefix("calls=") {
            if object == Owner::Library && callee == Some(Owner::Driver) {
                totals.driver_calls += rest.split(' ').next().unwrap_or(rest).parse::<u64>()?;
            }
            is_call = true;
        } else if line.starts_with(|first: char| first.is_ascii_digit()) {
            let cost = line.split(' ').nth(1).unwrap_or("0").parse::<u64>();
            let cost = cost.with_context(|| format!("cannot read the profile line `{line}`"))?;
            if object == Owner::Library && (!is_call || callee == Some(Owner::Caller)) {
                totals.instructions += cost;
            }
            (callee, is_call) = (None, false);
        }
    }
    Ok(totals)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each cost is its own power of ten, so the sum shows which ones were counted.
    const PROFILE: &str = "\
events: Ir
ob=/x/bench
fn=main
1 1
ob=/x/liboffload.so
fn=olLaunchKernel
1 10
cob=/lib/libc.so.6
cfn=memcpy
calls=1 1
2 100
cfn=helper
calls=1 1
3 1000
cob=/x/libhsa-runtime64.so.1
cfn=hsa_signal_store_relaxed
calls=7 1
4 10000
5 100000
cob=/x/bench
cfn=do_nothing
calls=1 1
6 1000000
ob=/x/libhsa-runtime64.so.1
fn=hsa_signal_store_relaxed
cob=/lib/libc.so.6
cfn=syscall
calls=1 1
1 10000000
ob=/lib/libc.so.6
fn=memcpy
1 100000000
";

    #[test]
    fn counts_the_library_and_only_its_own_calls_into_libc() {
        let totals = read_totals(PROFILE, Driver::Hsa).unwrap();
        assert_eq!((totals.instructions, totals.driver_calls), (100_110, 7));
    }

    #[test]
    fn amds_own_runtime_counts_as_part_of_the_library() {
        let totals = read_totals(PROFILE, Driver::Rocr).unwrap();
        assert_eq!(totals.instructions, 10_100_110);
    }
}
