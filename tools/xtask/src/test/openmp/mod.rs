//! The stages that run the OpenMP suite, on the host device and the simulated GPUs.

pub mod heap_checks;
pub mod matrix;
mod messages;

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context as _, Result, anyhow, ensure};
use rayon::prelude::*;
use runner::openmp::{Case, Runner, Verdict};

use super::Context;
use super::installed::loads;
use super::outcome::{Outcome, Passes};
use crate::install::{Abi, Library};
pub use crate::openmp::programs::NEEDS;
use crate::openmp::programs::{Build, Device, Optimisation};
use crate::openmp::toolchain::{LIBOMP_SONAME, Libomp};
use crate::process::CommandExt;
use crate::project::read_text;
use crate::{cuda_simulator, hsa_simulator};

const DEVICES: [Device; 3] = [Device::Host, Device::Amdgpu, Device::Cuda];
const LLVM_FAILURES: &str = "conformance/openmp/llvm-22-failures.txt";
/// The only reasons not to run a case that the simulators allow. `drivers.c` and `shared_memory.c`
/// give them.
const BEYOND_THE_CUDA_SIMULATOR: [&str; 2] = [
    "the simulated CUDA driver cannot run an OpenMP kernel",
    "the GPU cannot reach pageable memory",
];
/// LLVM breaks this rule of the simulated CUDA driver in whichever case a thread starts with a launch.
const LLVM_LACKS_CONTEXT: &str = "launch_kernel needs a current context";
const DIFFERENCES: &str = "docs/compatibility-openmp.md";
/// Runs only the cases whose name contains this variable's value.
const FILTER: &str = "OPENMP_CASES";

/// Programs that were linked with LLVM's library run on ours as they are.
pub fn ours(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let v23 = context.library(Abi::V23)?;
    let programs = build(context, Abi::V22, Device::Host, &v23).programs()?;
    let name = "clang 22, soname 23, host";
    run_ours(context, outcome, name, &programs, &v23, Libomp::V19)?;
    DEVICES
        .into_iter()
        .try_for_each(|device| in_llvms_place(context, outcome, device).map(drop))
}

/// Returns the cases that passed. Only the first call runs them.
fn in_llvms_place(context: &Context, outcome: &mut Outcome, device: Device) -> Result<Passes> {
    let name = format!("clang 22, soname 22, {}", device.name());
    context.passes(&name, || {
        let (v22, v23) = (context.library(Abi::V22)?, context.library(Abi::V23)?);
        let mut programs = build(context, Abi::V22, device, &Library::llvm()).programs()?;
        programs.extend(build(context, Abi::V22, device, &v23).plugin()?);
        run_ours(context, outcome, &name, &programs, &v22, Libomp::V19)
    })
}

pub fn clang_23(context: &Context, outcome: &mut Outcome) -> Result<()> {
    for abi in Abi::ALL {
        let library = context.library(abi)?;
        let programs = build(context, Abi::V23, Device::Host, &library).programs()?;
        let name = format!("clang 23, soname {}, host", abi.number());
        run_ours(context, outcome, &name, &programs, &library, Libomp::V19)?;
    }
    Ok(())
}

pub fn llvm(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let (llvm, list) = (Library::llvm(), read_text(LLVM_FAILURES)?);
    let listed = known_failures(&list)?;
    let mut names = BTreeSet::new();
    for device in DEVICES {
        let programs = build(context, Abi::V22, device, &llvm).programs()?;
        // Not in strict mode: what LLVM leaks is not ours to test.
        let runner = runner(context, &llvm, false)?;
        let known: Vec<_> = listed.iter().filter(|it| it.is_on(device)).collect();
        let name = format!("LLVM 22, {}", device.name());
        for program in &programs {
            names.extend(runner.cases(program)?.into_iter().map(|case| case.name));
        }
        let passes = run(outcome, &name, &runner, &programs, &known)?;
        let ours = in_llvms_place(context, outcome, device)?;
        outcome.check_covers(&name, &ours, &passes);
        if device != Device::Cuda {
            messages::compare(context, outcome, device)?;
        }
    }
    let manual = read_text(DIFFERENCES)?;
    let are_documented = listed.iter().try_for_each(|Known { name, .. }| {
        ensure!(names.contains(*name), "no case is named {name}");
        let is_named = manual.contains(&format!("`{name}`"));
        ensure!(is_named, "{DIFFERENCES} does not name {name}");
        Ok(())
    });
    outcome.check("each of LLVM's failures is documented", are_documented);
    Ok(())
}

fn build<'a>(context: &Context<'a>, clang: Abi, device: Device, with: &'a Library) -> Build<'a> {
    Build {
        project: context.project,
        clang,
        optimisation: Optimisation::Full,
        device,
        processors: device.simulated(),
        linked_with: with,
    }
}

fn runner(context: &Context, library: &Library, is_strict: bool) -> Result<Runner> {
    Ok(Runner {
        search_path: vec![
            hsa_simulator::build(context.project)?,
            cuda_simulator::build(context.project)?,
            library.dir.clone(),
        ],
        is_strict,
        settings: Vec::new(),
    })
}

fn run_ours(
    context: &Context,
    outcome: &mut Outcome,
    name: &str,
    programs: &[PathBuf],
    library: &Library,
    libomp: Libomp,
) -> Result<Passes> {
    let (mut runner, libomp) = (
        runner(context, library, true)?,
        libomp.dir(context.project)?,
    );
    runner.search_path.insert(0, libomp.clone());
    // The plugin has no OpenMP in it.
    for program in programs.iter().filter(|it| !it.ends_with("plugin")) {
        for wanted in [library.openmp_file(), libomp.join(LIBOMP_SONAME)] {
            let mut program = Command::new(program);
            program.load_from(&runner.search_path);
            loads(program, &wanted)?;
        }
    }
    run(outcome, name, &runner, programs, &[])
}

fn is_filtered() -> bool {
    env::var_os(FILTER).is_some()
}

/// Returns the cases that passed.
fn run(
    outcome: &mut Outcome,
    name: &str,
    runner: &Runner,
    programs: &[PathBuf],
    known: &[&Known],
) -> Result<Passes> {
    let (started, before) = (Instant::now(), outcome.tally());
    let mut cases = Vec::new();
    for program in programs {
        cases.extend(runner.cases(program)?);
    }
    let filter = env::var(FILTER).unwrap_or_default();
    let chosen = cases.par_iter().filter(|case| case.name.contains(&filter));
    let results: Vec<_> = chosen.map(|case| (case, runner.run(case))).collect();

    let passed = results
        .iter()
        .filter(|(_, result)| matches!(result, Ok(Verdict::Passed)));
    let passes = passed.map(|(case, _)| case.name.clone()).collect();
    let is_llvms_habit =
        |error: &anyhow::Error| !known.is_empty() && error.to_string().contains(LLVM_LACKS_CONTEXT);
    let (mut expected, mut not_run) = (0, 0);
    for (Case { name: case, .. }, result) in results {
        let label = format!("{case} ({name})");
        match (known.iter().find(|known| known.name == case), result) {
            (listed, Err(error)) if listed.is_some() || is_llvms_habit(&error) => {
                expected += 1;
                outcome.log(&format!("known {label}: {error:#}"))?;
            }
            (_, Ok(Verdict::NotRun(why))) if BEYOND_THE_CUDA_SIMULATOR.contains(&&*why) => {
                not_run += 1;
                outcome.log(&format!("not run {label}: {why}"))?;
            }
            (_, Ok(Verdict::NotRun(why))) => {
                outcome.check_quietly(&label, Err(anyhow!("not run: {why}")))?;
            }
            (Some(known), Ok(_)) if !known.depends_on_timing => {
                let error = anyhow!("passes, but {LLVM_FAILURES} lists it");
                outcome.check_quietly(&label, Err(error))?;
            }
            (_, result) => outcome.check_quietly(&label, result.map(drop))?,
        }
    }
    let (after, seconds) = (outcome.tally(), started.elapsed().as_secs_f32());
    let (passed, failed) = (after.passed - before.passed, after.failed - before.failed);
    println!(
        "{name} ({passed} passed, {failed} failed, {expected} known, {not_run} not run, {seconds:.0} s)"
    );
    Ok(passes)
}

/// A line of the list of LLVM's failures.
struct Known<'a> {
    name: &'a str,
    devices: &'a str,
    depends_on_timing: bool,
}

impl Known<'_> {
    fn is_on(&self, device: Device) -> bool {
        self.devices
            .split(',')
            .any(|name| ["all", device.name()].contains(&name))
    }
}

fn known_failures(list: &str) -> Result<Vec<Known<'_>>> {
    let read = |line| {
        let (name, rest) = str::split_once(line, ' ')?;
        let (devices, reason) = rest.split_once(' ')?;
        let known = Known {
            name,
            devices,
            depends_on_timing: reason.starts_with("[timing]"),
        };
        DEVICES.iter().any(|&it| known.is_on(it)).then_some(known)
    };
    let lines = list.lines().filter(|line| !line.starts_with('#'));
    lines
        .map(|line| read(line).with_context(|| format!("{LLVM_FAILURES}: cannot read {line:?}")))
        .collect()
}
