//! What `offload profile` and `offload diff` say of OpenMP programs.

mod advice;
mod ranges;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Context;
use super::checks::Checks;
use crate::compile::Compiler;
use crate::install::{self, Abi, Prefix};
use crate::openmp::programs::{Build, Device, Optimisation};
use crate::process::CommandExt;
use crate::project::{Project, read_text};

const TUNED: &str = "conformance/openmp/standalone/tuned.c";

struct Setup {
    project: &'static Project,
    prefix: Prefix,
    /// For the simulated AMD GPU.
    tuned: PathBuf,
    advised: PathBuf,
}

/// A check, which gets an empty directory to work in.
type Check = fn(&Setup, &Path) -> Result<()>;

const CHECKS: &[(&str, Check)] = &[
    ("an abrupt end loses no kernel, or is said to", endings),
    ("a kernel that never finished is shown", stuck),
    ("a fallback to the host is said", fallback),
    ("kernels have their names, shapes and remarks", kernels),
    ("thirty kernels fit a screen", first_screen),
    ("diff follows moved lines and gates a regression", diff),
    (
        "following all advice keeps the result and saves what it says",
        advice::applied,
    ),
    ("a GPU gets the same advice", advice::on_a_gpu),
    ("ROCTx ranges are recorded and passed on", ranges::roctx),
    ("NVTX ranges are recorded and passed on", ranges::nvtx),
];

pub fn all(context: &Context, checks: &mut Checks) -> Result<()> {
    let project = context.project;
    let prefix = install::install(project, project.output_dir("tuning")?.join("prefix"), true)?;
    let build = Build {
        project,
        clang: Abi::V22,
        optimisation: Optimisation::Full,
        device: Device::Amdgpu,
        processors: Device::Amdgpu.simulated(),
        linked_with: &prefix.library(Abi::V22),
    };
    let standalone = |name| build.standalone(name, "", [&[], &[]]);
    let (tuned, advised) = rayon::join(|| standalone("tuned"), || standalone("advised"));
    let setup = Setup {
        project,
        tuned: tuned?,
        advised: advised?,
        prefix,
    };
    for (name, check) in CHECKS {
        checks.check(name, check(&setup, tempfile::tempdir()?.path()));
    }
    Ok(())
}

/// The given fields of each row of a table, in the order of their text.
fn fields(table: &Value, keys: &[&str]) -> Value {
    let pick = |row: &Value| keys.iter().map(|&key| row[key].clone()).collect();
    let mut rows: Vec<Value> = table.as_array().into_iter().flatten().map(pick).collect();
    rows.sort_by_key(Value::to_string);
    rows.into()
}

fn same(found: Value, expected: Value) -> Result<()> {
    ensure!(found == expected, "found {found}, expected {expected}");
    Ok(())
}

fn launches(report: &Value) -> u64 {
    let kernels = report["kernels"].as_array().into_iter().flatten();
    kernels.filter_map(|kernel| kernel["count"].as_u64()).sum()
}

fn build_for_host(dir: &Path, name: &str, text: &str) -> Result<PathBuf> {
    fs::create_dir_all(dir.join(name))?;
    let source = dir.join(name).join("program.c");
    fs::write(&source, text)?;
    Compiler::openmp_on_host().link(&[source], dir.join(name).join("program"), &[])
}

impl Setup {
    fn offload(&self, dir: &Path, words: &[&str]) -> Command {
        let mut command = Command::new(self.prefix.command());
        command.current_dir(dir).args(words);
        command
    }

    /// `finish` adds options and the program.
    fn profile(
        &self,
        dir: &Path,
        finish: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<(Output, Value)> {
        let output =
            finish(&mut self.offload(dir, &["profile", "--json", "-o", "report"])).output()?;
        Ok((
            output,
            serde_json::from_str(&read_text(dir.join("report"))?)?,
        ))
    }

    fn tuned(&self, dir: &Path, then: &str) -> Result<Value> {
        Ok(self
            .profile(dir, |it| it.arg("--sim").arg(&self.tuned).arg(then))?
            .1)
    }
}

/// The name of the kernel in a function of `tuned.c`.
fn kernel_in(function: &str) -> Result<String> {
    let text = read_text(TUNED)?;
    let lines = (1..).zip(text.lines());
    let mut body = lines.skip_while(|(_, line)| !line.contains(&format!("void {function}(")));
    let number = body
        .find(|(_, line)| line.starts_with("#pragma"))
        .map_or(0, |it| it.0);
    Ok(format!("{function} (tuned.c:{number})"))
}

fn endings(setup: &Setup, dir: &Path) -> Result<()> {
    for (then, expected, cause) in [
        ("", Some(10), None),
        ("exec", Some(20), None),
        ("failed exec", Some(10), None),
        ("abort", Some(10), Some("aborted")),
        ("assert", Some(10), Some("aborted")),
        ("_exit", Some(10), Some("_exit")),
        ("kill", None, Some("killed")),
    ] {
        let report = setup.tuned(dir, then)?;
        let (notes, found) = (report["notes"].to_string(), launches(&report));
        let says_it = cause.map_or(!notes.contains("incomplete"), |cause| notes.contains(cause));
        ensure!(
            says_it && expected.is_none_or(|it| it == found),
            "{then}: {found} kernels, {notes}"
        );
    }
    Ok(())
}

fn stuck(setup: &Setup, dir: &Path) -> Result<()> {
    let unfinished = |then| {
        anyhow::Ok(fields(
            &setup.tuned(dir, then)?["unfinished_kernels"],
            &["name", "count"],
        ))
    };
    same(unfinished("")?, json!([]))?;
    same(unfinished("stuck")?, json!([[kernel_in("stuck")?, 1]]))
}

fn fallback(setup: &Setup, dir: &Path) -> Result<()> {
    let (_, report) = setup.profile(dir, |it| {
        it.env("HSA_SIM_GPUS", "none")
            .arg("--sim")
            .arg(&setup.tuned)
    })?;
    let notes = report["notes"].to_string();
    ensure!(
        notes.contains("10 target regions fell back to the host, at tuned.c:"),
        "{notes}"
    );
    Ok(())
}

fn kernels(setup: &Setup, dir: &Path) -> Result<()> {
    let report = setup.tuned(dir, "serial")?;
    let table = &report["kernel_resources"];
    let expected = json!([
        [kernel_in("advance")?, 4, 4096],
        [kernel_in("serial")?, 1, null]
    ]);
    same(fields(table, &["name", "teams", "trip_count"]), expected)?;
    for row in table.as_array().into_iter().flatten() {
        let is_remarked = row["remark"]
            .as_str()
            .is_some_and(|it| it.starts_with("one team"));
        let is_known = |key| row[key].as_f64() > Some(0.0);
        ensure!(
            is_remarked == (row["teams"] == 1)
                && ["threads", "registers", "occupancy_percent"]
                    .into_iter()
                    .all(is_known),
            "{row}"
        );
    }
    let symbol = &report["kernels"][0]["symbol"];
    ensure!(
        symbol
            .as_str()
            .is_some_and(|it| it.starts_with("__omp_offloading_")),
        "the symbol is {symbol}"
    );
    Ok(())
}

fn first_screen(setup: &Setup, dir: &Path) -> Result<()> {
    let report = setup.tuned(dir, "many")?;
    let rows = |table: &str| report[table].as_array().map_or(0, Vec::len);
    same(json!([rows("kernels"), rows("variables")]), json!([31, 91]))?;
    let text = setup.offload(dir, &["report", "offload-traces"]).read()?;
    let start = text.lines().take(10).collect::<String>();
    let answers = [
        "Kernels",
        "Transfers",
        "Runtime",
        "Host",
        "Peak device memory",
    ]
    .map(|it| start.contains(it));
    ensure!(text.lines().count() <= 60 && answers == [true; 5], "{text}");
    Ok(())
}

fn diff(setup: &Setup, dir: &Path) -> Result<()> {
    let text = read_text("examples/needless_copy.c")?;
    let worse = text.replace(" map(to : weights[0 : COUNT])\n  for", "\n  for");
    let worse = worse.replace(
        "parallel for\n",
        "parallel for map(to : weights[0 : COUNT])\n",
    );
    for (name, text) in [
        ("old", &text),
        ("moved", &format!("\n\n{text}")),
        ("worse", &format!("\n{worse}")),
    ] {
        let program = build_for_host(dir, name, text)?;
        setup
            .offload(dir, &["profile", "--dir", name])
            .arg(program)
            .read()?;
    }
    let compare = |after| {
        let limits = "bytes=0%,launches=0%,allocations=0%";
        let output = setup
            .offload(dir, &["diff", "--json", "--limit", limits, "old", after])
            .output()?;
        let comparison: Value = serde_json::from_slice(&output.stdout)?;
        let kernels = fields(&comparison["kernels"], &["count_change"]);
        anyhow::Ok(json!([
            output.status.code(),
            kernels,
            comparison["variables"][0]["bytes_change"]
        ]))
    };
    same(compare("moved")?, json!([0, [[0], [0]], 0]))?;
    same(compare("worse")?, json!([66, [[0], [0]], 9 * 4 * 65536]))
}
