//! The stages that run the conformance suite, always over the simulator.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Context;
use super::outcome::{Line, Outcome};
use crate::gpu::Gpu;
use crate::install::{Abi, Library};
use crate::project::read_text;
use crate::simulator::STRICT;
use crate::suite::Suite;

const DEVICES: [&str; 2] = ["amdgpu", "host"];
/// The groups that are about what kernels compute.
const KERNEL_GROUPS: &str = "grid.,launch.,program.";
/// The groups that are about when work happens.
const ORDERING_GROUPS: &str = "event.,timing.,queue.";
const LLVM_FAILURES: &str = "conformance/suite/llvm-22-failures.txt";
const DIFFERENCES: &str = "docs/compatibility.md";
const VALGRIND_ERROR: &str = "valgrind-error";

pub fn configurations(context: &Context, outcome: &mut Outcome) -> Result<()> {
    for abi in Abi::ALL {
        let suite = ours(context, abi)?;
        for device in DEVICES {
            let name = format!("ABI {} on {device}", abi.number());
            run(outcome, &name, &mut strict(&suite, &[], device))?;
        }
    }
    Ok(())
}

pub fn variants(context: &Context, outcome: &mut Outcome) -> Result<()> {
    for abi in Abi::ALL {
        let suite = ours(context, abi)?;
        for variant in ["gfx90a-O0", "gfx90a-v5"] {
            let mut command = strict(&suite, &[], "amdgpu");
            command.args(["--light", "--variant", variant, "--filter", KERNEL_GROUPS]);
            run(
                outcome,
                &format!("ABI {} with {variant}", abi.number()),
                &mut command,
            )?;
        }
    }
    Ok(())
}

pub fn seeds(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let suite = ours(context, Abi::V23)?;
    for seed in 1..=context.seeds {
        let mut command = strict(&suite, &[], "amdgpu");
        command.args(["--light", "--filter", ORDERING_GROUPS]);
        command.env("HSA_SIM_SEED", seed.to_string());
        run(outcome, &format!("seed {seed}"), &mut command)?;
    }
    Ok(())
}

pub fn llvm(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let project = context.project;
    let suite = Suite::build(project, &Library::llvm(), &Gpu::simulated(project)?)?;
    // Not in strict mode: what LLVM leaks is not ours to test.
    let mut command = suite.command(&[]);
    command.args(["--device", "amdgpu", "--known-failures", LLVM_FAILURES]);
    run(outcome, "LLVM 22 on amdgpu", &mut command)?;
    outcome.check(
        "each of LLVM's failures is documented",
        failures_are_documented(),
    );
    Ok(())
}

pub fn valgrind(context: &Context, outcome: &mut Outcome) -> Result<()> {
    for (abi, device) in [(Abi::V23, "amdgpu"), (Abi::V22, "host")] {
        // Reports go to files, since not every process that a test starts has its status checked.
        let reports = context
            .project
            .output_dir(&format!("logs/valgrind-{device}"))?;
        fs::remove_dir_all(&reports)?;
        fs::create_dir(&reports)?;
        let valgrind = [
            "valgrind",
            "--quiet",
            "--fair-sched=yes",
            "--trace-children=yes",
            "--read-inline-info=no",
            "--leak-check=full",
            "--show-leak-kinds=definite,indirect",
            "--errors-for-leak-kinds=definite,indirect",
            "--error-exitcode=99",
            &format!("--error-markers={VALGRIND_ERROR}"),
            &format!("--log-file={}/%p", reports.display()),
        ];
        let mut command = strict(&ours(context, abi)?, &valgrind, device);
        command.args(["--light", "--time-scale", "20"]);
        let name = format!("ABI {} on {device}", abi.number());
        run(outcome, &name, &mut command)?;
        outcome.check(&format!("{name} has no error or leak"), are_clean(&reports));
    }
    Ok(())
}

fn ours(context: &Context, abi: Abi) -> Result<Suite> {
    let project = context.project;
    Suite::build(project, &context.library(abi)?, &Gpu::simulated(project)?)
}

fn strict(suite: &Suite, wrapper: &[&str], device: &str) -> Command {
    let mut command = suite.command(wrapper);
    command.args(["--device", device]).envs([STRICT]);
    command
}

fn run(outcome: &mut Outcome, name: &str, command: &mut Command) -> Result<()> {
    outcome.program(name, command, Line::of_c_program)
}

fn failures_are_documented() -> Result<()> {
    let (failures, manual) = (read_text(LLVM_FAILURES)?, read_text(DIFFERENCES)?);
    let undocumented: Vec<_> = failures
        .lines()
        .filter_map(|line| line.split([' ', '\t', ':']).next())
        .filter(|name| !name.is_empty() && !name.starts_with('#'))
        .filter(|name| !manual.contains(&format!("`{name}`")))
        .collect();
    ensure!(
        undocumented.is_empty(),
        "{DIFFERENCES} does not name {undocumented:?}"
    );
    Ok(())
}

fn are_clean(dir: &Path) -> Result<()> {
    let reports = fs::read_dir(dir)?.map(|entry| read_text(entry?.path()));
    let reports = reports.collect::<Result<Vec<_>>>()?;
    ensure!(!reports.is_empty(), "Valgrind saw no process");
    let errors: Vec<_> = reports
        .iter()
        .flat_map(|report| report.split(VALGRIND_ERROR).skip(1))
        .collect();
    ensure!(
        errors.is_empty(),
        "{} errors are in {}. The first:{}",
        errors.len(),
        dir.display(),
        errors[0]
    );
    Ok(())
}
