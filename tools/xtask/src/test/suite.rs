//! The stages that run the conformance suite, always over the simulators. CUDA comes last in each,
//! since a machine that cannot fetch its tools skips the rest of the stage.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use runner::STRICT;

use super::Context;
use super::outcome::{Line, Outcome, Passes};
use crate::gpu::Gpu;
use crate::install::{Abi, Library};
use crate::project::{Project, read_text};
use crate::suite::{self, Suite};

/// The groups that are about what kernels compute.
const KERNEL_GROUPS: &str = "grid.,launch.,program.,libc.output";
/// The groups that are about when work happens.
const ORDERING_GROUPS: &str = "event.,timing.,queue.,vendors";
/// The tests that use both vendors' GPUs at once. Beside each other, the rest run only light.
const MIXED_GROUPS: &str = "vendors,sweep.";
/// The groups that reach most of the CUDA backend.
const CUDA_VALGRIND_GROUPS: &str = "context.none,cubin.,fault.,program.,property.,rpc.serves";
const LLVM_FAILURES: [(&str, &str); 2] = [
    ("amdgpu", "conformance/suite/llvm-22-failures.txt"),
    ("cuda", "conformance/suite/llvm-22-cuda-failures.txt"),
];
const DIFFERENCES: &str = "docs/compatibility.md";
const VALGRIND_ERROR: &str = "valgrind-error";

pub fn configurations(context: &Context, outcome: &mut Outcome) -> Result<()> {
    for device in ["amdgpu", "host", "cuda"] {
        for abi in Abi::ALL {
            configuration(context, outcome, abi, device)?;
        }
    }
    Ok(())
}

/// Returns the tests that passed. Only the first call runs them.
fn configuration(
    context: &Context,
    outcome: &mut Outcome,
    abi: Abi,
    device: &str,
) -> Result<Passes> {
    let name = format!("ABI {} on {device}", abi.number());
    context.passes(&name, || {
        run(
            outcome,
            &name,
            &mut strict(&ours(context, abi, device)?, &[], device),
        )
    })
}

pub fn mixed(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let (project, pair) = (context.project, Gpu::simulated_pair(context.project)?);
    for abi in Abi::ALL {
        let suite = Suite::build(project, &context.library(abi)?, &pair)?;
        for device in ["amdgpu", "cuda"] {
            for part in [&["--light"][..], &["--filter", MIXED_GROUPS]] {
                let name = format!("ABI {} on {device}, {}", abi.number(), part.join(" "));
                run(outcome, &name, strict(&suite, &[], device).args(part))?;
            }
        }
    }
    Ok(())
}

pub fn variants(context: &Context, outcome: &mut Outcome) -> Result<()> {
    for (device, variant) in [
        ("amdgpu", "gfx90a-O0"),
        ("amdgpu", "gfx90a-v4"),
        ("amdgpu", "gfx90a-v5"),
        ("amdgpu", suite::CLANG_23_VARIANT),
        ("cuda", "ptx-sm_70"),
        ("cuda", "fatbin-sm_90"),
    ] {
        if variant == suite::CLANG_23_VARIANT {
            suite::build_with_clang_23(context.project)?;
        }
        for abi in Abi::ALL {
            let mut command = strict(&ours(context, abi, device)?, &[], device);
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
    let (project, library) = (context.project, context.library(Abi::V23)?);
    let suite = Suite::build(project, &library, &Gpu::simulated_pair(project)?)?;
    for seed in 1..=context.seeds {
        for device in ["amdgpu", "cuda"] {
            let mut command = strict(&suite, &[], device);
            command.args(["--light", "--filter", ORDERING_GROUPS]);
            command.envs(["HSA_SIM_SEED", "CUDA_SIM_SEED"].map(|name| (name, seed.to_string())));
            run(outcome, &format!("seed {seed} on {device}"), &mut command)?;
        }
    }
    Ok(())
}

pub fn llvm(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let project = context.project;
    for (device, failures) in LLVM_FAILURES {
        let suite = Suite::build(project, &Library::llvm(), &simulated(project, device)?)?;
        // Not in strict mode: what LLVM leaks is not ours to test.
        let mut command = suite.command(&[]);
        command.args(["--device", device, "--known-failures", failures]);
        if device == "cuda" {
            // LLVM passes these, but they take a minute.
            command.args(["--exclude", "32_bits"]);
        }
        let name = format!("LLVM 22 on {device}");
        let passes = run(outcome, &name, &mut command)?;
        let ours = configuration(context, outcome, Abi::V22, device)?;
        outcome.check_covers(&name, &ours, &passes);
        let name = format!("each of LLVM's failures on {device} is documented");
        outcome.check(&name, are_documented(failures));
    }
    Ok(())
}

pub fn valgrind(context: &Context, outcome: &mut Outcome) -> Result<()> {
    for (abi, device) in [(Abi::V23, "amdgpu"), (Abi::V22, "host"), (Abi::V23, "cuda")] {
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
        let mut command = strict(&ours(context, abi, device)?, &valgrind, device);
        command.args(["--light", "--time-scale", "20"]);
        if device == "cuda" {
            command.args(["--filter", CUDA_VALGRIND_GROUPS]);
        }
        let name = format!("ABI {} on {device}", abi.number());
        run(outcome, &name, &mut command)?;
        outcome.check(&format!("{name} has no error or leak"), are_clean(&reports));
    }
    Ok(())
}

fn simulated(project: &Project, device: &str) -> Result<Gpu> {
    match device {
        "cuda" => Gpu::simulated_nvidia(project),
        _ => Gpu::simulated_amd(project),
    }
}

fn ours(context: &Context, abi: Abi, device: &str) -> Result<Suite> {
    let project = context.project;
    Suite::build(
        project,
        &context.library(abi)?,
        &simulated(project, device)?,
    )
}

fn strict(suite: &Suite, wrapper: &[&str], device: &str) -> Command {
    let mut command = suite.command(wrapper);
    command.args(["--device", device]).envs(STRICT);
    command
}

fn run(outcome: &mut Outcome, name: &str, command: &mut Command) -> Result<Passes> {
    let mut passes = Passes::new();
    outcome.program(name, command, |line| {
        passes.extend(line.strip_prefix("ok ").map(str::to_owned));
        Line::of_c_program(line)
    })?;
    Ok(passes)
}

fn are_documented(failures: &str) -> Result<()> {
    let (failures, manual) = (read_text(failures)?, read_text(DIFFERENCES)?);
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
