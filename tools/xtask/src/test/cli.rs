//! The installed `offload` command, with real programs, Open MPI and Chromium.
//! Its reports on given files are tested in its own package.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::Context;
use super::checks::Checks;
use crate::compile::Compiler;
use crate::hsa_simulator;
use crate::install::{self, Abi, Library};
use crate::process::CommandExt;
use crate::project::read_text;

const TESTS: &str = "crates/cli/tests";
pub const MPIRUN: [&str; 5] = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "-n",
    "2",
];
/// How often the program launches each of its kernels.
const LAUNCHES: u64 = 4;

struct Setup {
    offload: PathBuf,
    /// A program and its argument.
    pipeline: [PathBuf; 2],
}

/// A check, which gets an empty directory to work in.
type Check = fn(&Setup, &Path) -> Result<()>;

const CHECKS: &[(&str, Check)] = &[
    ("devices lists GPUs, or says why there are none", devices),
    ("run gives a program our library", run),
    ("run --sim honours HSA_XNACK", xnack),
    ("a missing library or simulator is explained", not_installed),
    ("run and profile end as the program does", endings),
    ("run and profile pass signals on", signals),
    ("profile reports on this run alone, on stderr", profile),
    ("profile keeps the user's granularity", granularity),
    ("profile reports on both ranks of mpirun", around_mpirun),
    ("mpirun runs a profile for each rank", under_mpirun),
];

pub fn all(context: &Context, checks: &mut Checks) -> Result<()> {
    let dir = context.project.output_dir("cli")?;
    let prefix = install::install(context.project, dir.join("prefix"), true)?;
    let setup = Setup {
        offload: prefix.command(),
        pipeline: pipeline(&prefix.library(Abi::V23), &dir)?,
    };
    for (name, check) in CHECKS {
        let scratch = tempfile::Builder::new().prefix("100%p ").tempdir()?;
        checks.check(name, check(&setup, scratch.path()));
    }
    page(&setup, checks)
}

/// Builds a program with two queues, and the image that is its argument.
pub fn pipeline(library: &Library, dir: &Path) -> Result<[PathBuf; 2]> {
    let source = |name| Path::new(TESTS).join("programs").join(name);
    let program = library.compiler().include("examples");
    let program = program.step(&source("pipeline.c"), dir.join("pipeline"), &["-loffload"]);
    let image = Compiler::amdgpu(hsa_simulator::PROCESSOR).include(&library.headers);
    let image = image.step(&source("kernels.c"), dir.join("kernels.hsaco"), &[]);
    Ok([program.build()?, image.build()?])
}

impl Setup {
    fn offload(&self, dir: &Path, words: &[&str]) -> Command {
        let mut command = Command::new(&self.offload);
        command.current_dir(dir).args(words);
        command
    }

    /// Profiles the program behind `launcher`, and returns its output and the report.
    fn profile(&self, dir: &Path, launcher: &[&str]) -> Result<(String, Value)> {
        let mut command = self.offload(dir, &["profile", "--sim", "--json", "-o", "out", "--"]);
        let printed = command.args(launcher).args(&self.pipeline).read()?;
        Ok((printed, read_json(&dir.join("out"))?))
    }
}

fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_str(&read_text(path)?)?)
}

/// Checks that a report has all the work of `ranks`, and no other.
fn covers(report: &Value, ranks: &[&str]) -> Result<()> {
    let processes = report["processes"].as_array().context("no processes")?;
    let label = |process: &Value| process["process"].as_str().unwrap_or("").to_owned();
    let mut labels = processes.iter().map(label).zip(ranks);
    let has_ranks = processes.len() == ranks.len() && labels.all(|(l, r)| l.starts_with(r));
    let has_kernels = report["kernels"][1]["count"] == LAUNCHES * ranks.len() as u64;
    ensure!(has_ranks && has_kernels, "the report is {report:#}");
    Ok(())
}

fn devices(setup: &Setup, dir: &Path) -> Result<()> {
    let list = |variable: &str, gpus: &str| -> Result<Value> {
        let mut command = setup.offload(dir, &["run", "--sim"]);
        command.arg(&setup.offload).args(["devices", "--json"]);
        let listing = command.env(variable, gpus).read()?;
        Ok(serde_json::from_str(&listing)?)
    };
    let two = list("HSA_SIM_GPUS", "gfx90a,gfx90a")?;
    let names = [0, 1, 2].map(|index| &two["devices"][index]["device"]);
    ensure!(
        json!(names) == json!(["AMDGPU 0", "AMDGPU 1", "Host 0"]),
        "{two:#}"
    );
    let mixed = list("CUDA_SIM_GPUS", "sm_80")?;
    ensure!(mixed["devices"][1]["device"] == "CUDA 0", "{mixed:#}");
    let none = list("HSA_SIM_GPUS", "no-driver")?;
    let missing = &none["unavailable"][0];
    let reason = missing["reason"].as_str().unwrap_or("");
    ensure!(
        missing["platform"] == "AMDGPU" && reason.contains("no usable GPU driver"),
        "{none:#}"
    );
    Ok(())
}

fn run(setup: &Setup, dir: &Path) -> Result<()> {
    let mut command = setup.offload(dir, &["run", "--sim", "--"]);
    command.env("LD_LIBRARY_PATH", "/theirs");
    let printed = command.args(&setup.pipeline).read()?;
    ensure!(printed == "12\n", "it printed {printed}");
    let mut command = setup.offload(dir, &["run", "printenv", "LD_LIBRARY_PATH"]);
    let path = command.env("LD_LIBRARY_PATH", "/theirs").read()?;
    let is_right = path.ends_with("/prefix/lib:/theirs\n") && !path.contains("offload-sim");
    ensure!(is_right, "the search path is {path}");
    Ok(())
}

fn xnack(setup: &Setup, dir: &Path) -> Result<()> {
    let compiler = Compiler::amdgpu("gfx90a:xnack+").include("include/offload");
    let source = Path::new(TESTS).join("programs/kernels.c");
    // Not in `dir`, whose name has a percent sign that the linker would replace.
    let image = setup.pipeline[1].with_extension("xnack");
    let image = compiler.step(&source, image, &[]).build()?;
    let runs_with = |value| {
        let mut command = setup.offload(dir, &["run", "--sim", "--"]);
        command.env("HSA_XNACK", value).arg(&setup.pipeline[0]);
        command.arg(&image).read().is_ok()
    };
    ensure!(runs_with("1"), "code for xnack+ does not run with it");
    ensure!(!runs_with("0"), "code for xnack+ runs without it");
    Ok(())
}

fn not_installed(setup: &Setup, dir: &Path) -> Result<()> {
    let (bin, lib) = (dir.join("bin"), dir.join("lib"));
    fs::create_dir(&bin)?;
    fs::create_dir(&lib)?;
    fs::copy(&setup.offload, bin.join("offload"))?;
    let advises = |advice: &str| {
        let mut command = Command::new(bin.join("offload"));
        let output = command.args(["run", "--sim", "true"]).output()?;
        let message = String::from_utf8_lossy(&output.stderr);
        ensure!(
            !output.status.success() && message.contains(advice),
            "{output:?}"
        );
        Ok(())
    };
    advises("cargo xtask install --prefix")?;
    for abi in Abi::ALL {
        fs::write(lib.join(abi.soname()), "")?;
    }
    advises("cargo xtask install --with-sim")
}

fn endings(setup: &Setup, dir: &Path) -> Result<()> {
    let cases: [(&[&str], _); 5] = [
        (&["true"], (Some(0), None)),
        (&["sh", "-c", "exit 42"], (Some(42), None)),
        (&["sh", "-c", "kill -SEGV $$"], (None, Some(11))),
        (&["sh", "-c", "kill -KILL $$"], (None, Some(9))),
        (&["./absent"], (Some(127), None)),
    ];
    for action in ["run", "profile"] {
        for (words, expected) in cases {
            let status = setup.offload(dir, &[action]).args(words).output()?.status;
            let ending = (status.code(), status.signal());
            ensure!(ending == expected, "{action} {words:?} gave {status}");
        }
    }
    Ok(())
}

fn signals(setup: &Setup, dir: &Path) -> Result<()> {
    // Ends by itself, with another status, if no signal comes.
    let script = "trap 'exit 7' TERM USR1; echo ready; for i in $(seq 200); do sleep .05; done";
    for action in ["run", "profile"] {
        for signal in [Signal::TERM, Signal::USR1] {
            let mut command = setup.offload(dir, &[action, "sh", "-c", script]);
            let mut child = command
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()?;
            let output = child.stdout.take().context("no pipe")?;
            BufReader::new(output).read_line(&mut String::new())?;
            kill_process(Pid::from_child(&child), signal)?;
            let status = child.wait()?;
            ensure!(status.code() == Some(7), "{action}, {signal:?}: {status}");
        }
    }
    Ok(())
}

fn profile(setup: &Setup, dir: &Path) -> Result<()> {
    let mut command = setup.offload(dir, &["profile", "--sim"]);
    let output = command.args(&setup.pipeline).output()?;
    let has_report = String::from_utf8_lossy(&output.stderr).contains("Copy host to device");
    ensure!(output.stdout == b"12\n" && has_report, "{output:?}");
    let (_, report) = setup.profile(dir, &["sh", "-c", "cd / && \"$@\" && \"$@\"", "sh"])?;
    covers(&report, &["pipeline", "pipeline"])
}

fn granularity(setup: &Setup, dir: &Path) -> Result<()> {
    const NAME: &str = "LIBOMPTARGET_PROFILE_GRANULARITY";
    let mut command = setup.offload(dir, &["profile", "printenv", NAME]);
    let values = [
        command.env_remove(NAME).read()?,
        command.env(NAME, "50").read()?,
    ];
    ensure!(values == ["0\n", "50\n"], "it was {values:?}");
    Ok(())
}

fn around_mpirun(setup: &Setup, dir: &Path) -> Result<()> {
    let (printed, report) = setup.profile(dir, &MPIRUN)?;
    ensure!(printed == "12\n12\n", "it printed {printed}");
    ensure!(fs::read_dir(dir.join("offload-traces"))?.count() == 2);
    covers(&report, &["rank 0", "rank 1"])
}

fn under_mpirun(setup: &Setup, dir: &Path) -> Result<()> {
    let mut command = Command::new(MPIRUN[0]);
    command
        .current_dir(dir)
        .args(&MPIRUN[1..])
        .arg(&setup.offload);
    command.args(["profile", "--sim", "--json", "-o", "out.json", "--"]);
    command.args(&setup.pipeline).read()?;
    covers(&read_json(&dir.join("out.json"))?, &["rank 0"])?;
    covers(&read_json(&dir.join("out.rank1.json"))?, &["rank 1"])?;
    let mut both = setup.offload(dir, &["report", "--json", "offload-traces"]);
    covers(&serde_json::from_str(&both.read()?)?, &["rank 0", "rank 1"])
}

fn page(setup: &Setup, checks: &mut Checks) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let dir = scratch.path();
    let trace = read_text(format!("{TESTS}/traces/version-1.json"))?;
    let mark = |phase, time| json!({"tid": 1, "ph": phase, "cat": "range", "name": "step", "id": 1, "ts": time});
    let ranges = format!("\"traceEvents\":[{},{},", mark("b", 0), mark("e", 9000));
    let trace = trace.replace("\"traceEvents\":[", &ranges);
    fs::write(
        dir.join("trace.json"),
        trace.replace("square", "</script><img src=x>"),
    )?;
    let page = setup
        .offload(dir, &["report", "--html", "trace.json"])
        .read()?;
    let script = read_text(format!("{TESTS}/page.js"))?;
    let file = dir.join("page.html");
    fs::write(
        &file,
        format!("{page}<script type=module>{script}</script>"),
    )?;

    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--window-size=1200,800",
        "--dump-dom",
    ]);
    chromium.args(["--disable-background-networking", "--no-proxy-server"]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND");
    chromium.arg(format!("--user-data-dir={}", dir.join("user").display()));
    let document = chromium.arg(file).read()?;
    for line in document.lines() {
        match line.split_once(' ') {
            Some(("ok", name)) => checks.check(name, Ok(())),
            Some(("FAILED", name)) => checks.check(name, Err(anyhow!("not so in Chromium"))),
            _ => {}
        }
    }
    ensure!(document.contains("\nok "), "the page's checks did not run");
    Ok(())
}
