//! The stage that makes a bundle, and runs a copy of it outside the checkout.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use runner::layout::Layout;

use super::Context;
use super::checks::Checks;
use crate::process::CommandExt;
use crate::project::{files_in, read_text};

/// What any machine with glibc has.
const SYSTEM_LIBRARIES: [&str; 4] = [
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libgcc_s.so.1",
    "libm.so.6",
];
const SIMULATED: &str = "This ran on a simulator, not on a GPU.";

pub fn all(context: &Context, checks: &mut Checks) -> Result<()> {
    let made = Layout(context.project.output_dir("bundle/made")?);
    let bytes = crate::bundle::make(context.project, &["sm_90", "gfx90a"], &made)?;
    let outside = tempfile::Builder::new().prefix("a bundle").tempdir()?;
    let copy = outside.path().join("copy");
    Command::new("cp").arg("-a").args([&made.0, &copy]).run()?;
    let run = |args: &[&str], settings: &[(&str, &str)], status| run(&copy, args, settings, status);

    let name = format!("its {} MB need only glibc", bytes / 1_000_000);
    checks.check(&name, needs_only_glibc(&copy));

    let report = run(&["--quick", "--simulate", "cuda"], &[], 0);
    let wanted = [
        SIMULATED,
        "sm_90, simulated",
        "| launch-sync | Launch and sync | ",
        "| Benchmark | 2 | 0 | 0 |",
        "| Whole programs | 7 | 0 | 0 |",
        "| Conformance, ABI 23 | ",
        "| Conformance, ABI 22 | ",
        "ok kernels.num_teams_is_obeyed",
        "not run kernels.num_teams_is_obeyed: the simulated CUDA driver cannot run",
        "| OpenMP, cuda | ",
    ];
    checks.check(
        "a quick run on the simulated CUDA driver",
        says(report, &wanted),
    );

    let filter = "launch-sync,reductions.,fill.";
    let report = run(
        &["--quick", "--simulate", "amdgpu", "--filter", filter],
        &[],
        0,
    );
    let wanted = [
        SIMULATED,
        "| Conformance, ABI 23 | ",
        "| OpenMP, amdgpu | 4 | 0 | 0 |",
    ];
    checks.check("some tests on the simulated AMD GPU", says(report, &wanted));

    let hidden = [
        ("CUDA_VISIBLE_DEVICES", "-1"),
        ("ROCR_VISIBLE_DEVICES", "-1"),
    ];
    checks.check(
        "with no GPU it says so",
        says(run(&[], &hidden, 2), &["No GPU was found"]),
    );

    let report = run(
        &["benchmark", "--simulate", "cuda"],
        &[("CUDA_SIM_GPUS", "sm_86")],
        1,
    );
    checks.check(
        "a GPU without an image is named",
        says(report, &["--gpus sm_86"]),
    );

    let args = ["conformance", "--simulate", "cuda", "--filter", "fill."];
    let report = run(&args, &[("CUDA_SIM_MEMORY", "1")], 1);
    checks.check(
        "failures are listed",
        says(report, &["FAILED fill.", "Failed:\n\n- fill."]),
    );
    Ok(())
}

/// Returns the report.
fn run(bundle: &Path, args: &[&str], settings: &[(&str, &str)], status: i32) -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let mut command = Command::new(Layout(bundle.into()).command());
    command.args(args).current_dir(&scratch).env_clear();
    let output = command.envs(settings.iter().copied()).output()?;
    ensure!(
        output.status.code() == Some(status),
        "`{}` ended with {}\n{}{}",
        command.shell_line(),
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    read_text(scratch.path().join("report.md"))
}

fn says(report: Result<String>, texts: &[&str]) -> Result<()> {
    let report = report?;
    let missing: Vec<_> = texts
        .iter()
        .filter(|text| !report.contains(*text))
        .collect();
    ensure!(
        missing.is_empty(),
        "the report lacks {missing:?}:\n{report}"
    );
    Ok(())
}

fn needs_only_glibc(bundle: &Path) -> Result<()> {
    let all = files_in(bundle, "**/*")?;
    let is_elf = |file: &&PathBuf| fs::read(file).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF"));
    let mut readelf = Command::new("readelf");
    let listing = readelf
        .arg("--dynamic")
        .args(all.iter().filter(is_elf))
        .read()?;
    let needed: BTreeSet<_> = listing
        .lines()
        .filter(|line| line.contains("(NEEDED)"))
        .filter_map(|line| line.split(['[', ']']).nth(1))
        .filter(|name| !all.iter().any(|file| file.ends_with(name)))
        .collect();
    ensure!(needed == SYSTEM_LIBRARIES.into(), "it needs {needed:?}");
    Ok(())
}
