//! The command's options, the C API, MPI, and a kernel that has no code.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::super::cli::{self, MPIRUN};
use super::{Checked, Checks, Device, Optimisation, Setup, findings, read_report};
use crate::compile::Compiler;
use crate::cuda_simulator;
use crate::hsa_simulator::PROCESSOR;
use crate::install::Abi;

const OVERRUN: &str = "int main(void) {
  int a[9];
  for (int step = 0; step < 3; step++) {
#pragma omp target map(from : a[0 : 8])
    for (int i = 0; i < 9; i++)
      a[i] = i;
  }
  return a[3];
}";

fn is(checked: &Checked, keys: &[&str], status: i32, expected: Value) -> Result<()> {
    let pick = |finding: &Value| {
        keys.iter()
            .map(|&key| finding[key].clone())
            .collect::<Value>()
    };
    let found: Value = findings(&checked.report).map(pick).collect();
    ensure!(
        found == expected && checked.output.status.code() == Some(status),
        "{found}, {:?}",
        checked.output
    );
    Ok(())
}

fn warn(setup: &Setup, program: &Path) -> Result<()> {
    let checked = setup.check(|it| it.args(["--warn", "Overrun"]).arg(program))?;
    is(
        &checked,
        &["severity", "count", "offset"],
        3,
        json!([["warning", 3, 35]]),
    )
}

fn mpi(setup: &Setup, program: &Path) -> Result<()> {
    // It would stop the other rank for a status of 3.
    let quietly = ["sh", "-c", "\"$@\" || true", "sh"];
    is(
        &setup.check(|it| it.args(MPIRUN).args(quietly).arg(program))?,
        &["count"],
        66,
        json!([[6]]),
    )?;
    let dir = tempfile::tempdir()?;
    let mut launcher = Command::new(MPIRUN[0]);
    launcher
        .current_dir(&dir)
        .args(&MPIRUN[1..])
        .args(quietly)
        .arg(setup.prefix.command());
    launcher
        .args(["check", "--json", "-o", "out.json"])
        .arg(program)
        .output()?;
    for file in ["out.json", "out.rank1.json"] {
        ensure!(
            read_report(&dir.path().join(file))?["errors"] == 1,
            "{file} lacks the error"
        );
    }
    Ok(())
}

fn without_names(setup: &Setup, program: &Path) -> Result<()> {
    let compiler = Compiler::openmp_on_host().flags(["-g0"]);
    let program = compiler.link(
        &[program.with_extension("c")],
        setup.dir.join("nameless"),
        &[],
    )?;
    let checked = setup.check(|it| it.arg(program))?;
    ensure!(
        checked.report["notes"].to_string().contains("-g"),
        "{:#}",
        checked.report
    );
    is(
        &checked,
        &["rule", "variable"],
        66,
        json!([["overrun", null]]),
    )
}

fn c_api(setup: &Setup) -> Result<()> {
    let library = setup.prefix.library(Abi::V23);
    let [_, image] = cli::pipeline(&library, &setup.dir)?;
    let source = Path::new("crates/cli/tests/programs/misuse.c");
    let program = library
        .compiler()
        .include("examples")
        .step(source, setup.dir.join("misuse"), &["-loffload"])
        .build()?;
    for (mistake, status, expected) in [
        ("none", 0, json!([])),
        ("read", 66, json!([["overrun", 239]])),
        ("write", 66, json!([["overrun", 239]])),
        ("write,swap", 66, json!([["overrun", 239]])),
        ("free", 66, json!([["use-after-free", 0]])),
        ("free,swap", 66, json!([["use-after-free", 0]])),
    ] {
        is(
            &setup.check(|it| it.arg("--sim").args([&program, &image]).arg(mistake))?,
            &["rule", "offset"],
            status,
            expected,
        )?;
    }
    Ok(())
}

/// Follows [`c_api`], which builds the program. The simulated CUDA driver runs the host's build.
fn red_zones(setup: &Setup) -> Result<()> {
    let build = |compiler: Compiler, name| {
        let source = Path::new("crates/cli/tests/programs/kernels.c");
        compiler
            .include("include/offload")
            .step(source, setup.dir.join(name), &[])
            .build()
    };
    let on_host = build(Compiler::host().shared(), "kernels.so")?;
    let on_nvidia = build(Compiler::nvptx(cuda_simulator::PROCESSOR), "kernels.ptx")?;
    for (image, options) in [(&on_host, &[][..]), (&on_nvidia, &["--sim"])] {
        for mistakes in [
            "none",
            "write",
            "write,swap",
            "write,swap,tidy",
            "write,swap,shut",
        ] {
            let checked = setup.check(|it| {
                it.env("CUDA_SIM_KERNELS", &on_host).args(options);
                it.arg(setup.dir.join("misuse")).arg(image).arg(mistakes)
            })?;
            match mistakes {
                "none" => is(&checked, &[], 0, json!([]))?,
                _ => is(&checked, &["rule", "offset"], 66, json!([["overrun", 239]]))?,
            }
            ensure!(
                checked.report["rules"] == json!(["overrun"]),
                "{:#}",
                checked.report
            );
        }
    }
    Ok(())
}

/// Likewise.
fn no_code(setup: &Setup) -> Result<()> {
    const EMPTY: &str = "OL_KERNEL(square, (float *, x), (float *, y)) { (void)x, (void)y; __builtin_unreachable(); }";
    const OTHER: &str = "OL_KERNEL(other, (float *, x)) { *x = 1; }";
    for (index, kernels) in [[EMPTY, ""], [EMPTY, OTHER], [OTHER, EMPTY]]
        .into_iter()
        .enumerate()
    {
        let source = setup.dir.join(format!("empty{index}.c"));
        fs::write(
            &source,
            format!("#include <kernel.h>\n{}\n", kernels.concat()),
        )?;
        let compiler = Compiler::amdgpu(PROCESSOR).include("include/offload");
        let image = compiler
            .step(&source, source.with_extension("hsaco"), &[])
            .build()?;
        let checked = setup.check(|it| {
            it.arg("--sim")
                .arg(setup.dir.join("misuse"))
                .arg(image)
                .arg("none")
        })?;
        let said = String::from_utf8(checked.output.stderr)?;
        ensure!(
            said.contains("square has no code"),
            "for {kernels:?} it said: {said}"
        );
    }
    Ok(())
}

fn no_library(setup: &Setup) -> Result<()> {
    let checked = setup.check(|it| it.arg("false"))?;
    ensure!(checked.report["rules"] == json!([]), "{:#}", checked.report);
    is(&checked, &[], 1, json!([]))
}

fn no_device(setup: &Setup, program: &Path) -> Result<()> {
    let report = setup
        .check(|it| it.env("OMP_TARGET_OFFLOAD", "disabled").arg(program))?
        .report;
    ensure!(
        report["rules"] == json!([]) && report["notes"].to_string().contains("No kernel ran"),
        "{report:#}"
    );
    Ok(())
}

pub fn all(setup: &Setup, checks: &mut Checks) -> Result<()> {
    let program = setup.compile("overrun-thrice", OVERRUN, Device::Host, Optimisation::Full)?;
    checks.check(
        "--warn keeps the status, and a finding is counted",
        warn(setup, &program),
    );
    checks.check("it works around and under mpirun", mpi(setup, &program));
    checks.check("it says what -g would add", without_names(setup, &program));
    checks.check("the C API's overruns and frees are checked", c_api(setup));
    checks.check("red zones guard the C API's blocks", red_zones(setup));
    checks.check("a kernel with no code is called that", no_code(setup));
    checks.check(
        "no rule is said to run in another program",
        no_library(setup),
    );
    checks.check(
        "nor where regions stay on the host",
        no_device(setup, &program),
    );
    Ok(())
}
