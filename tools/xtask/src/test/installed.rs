//! The library as its users meet it: installed, under the example and under LLVM's own tool.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use super::Context;
use super::checks::Checks;
use crate::gpu::Gpu;
use crate::hsa_simulator::{self, STRICT};
use crate::install::{self, Abi, Library};
use crate::process::{CommandExt, cargo};

const DEVICE_INFO: &str = "../bin/llvm-offload-device-info";

pub fn demo(context: &Context, checks: &mut Checks) -> Result<()> {
    let (project, library) = (context.project, context.library(Abi::V23)?);
    let gpu = Gpu::choose(project, &library)?;
    println!("{gpu}");
    let result = example_runs(&library, &gpu, &project.output_dir("examples")?);
    checks.check("the demo checks its results and prints a time", result);
    Ok(())
}

pub fn install(context: &Context, checks: &mut Checks) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (scratch, dir) = (scratch.path(), scratch.path().join("a prefix"));

    let prefix = install::install(context.project, dir.clone(), false)?;
    let simulator_is_absent = || {
        let pattern = format!("{}/**/*hsa*", glob::Pattern::escape(&dir.to_string_lossy()));
        let found: Vec<_> = glob::glob(&pattern)?.collect();
        ensure!(found.is_empty(), "found {found:?}");
        Ok(())
    };
    checks.check(
        "no simulator is installed unless asked for",
        simulator_is_absent(),
    );
    for abi in Abi::ALL {
        let library = prefix.library(abi);
        let name = format!("-lLLVMOffload and the headers give {}", library.name);
        checks.check(&name, link_name_works(&library, scratch));
    }

    let prefix = install::install(context.project, dir, true)?;
    let gpu = Gpu::SimulatedAmd {
        driver_dir: prefix.simulator_dir(),
    };
    let result = example_runs(&prefix.library(Abi::V23), &gpu, scratch);
    checks.check("the example runs on the installed simulator", result);
    checks.check(
        "LLVM 22 finds the installed CUDA simulator",
        llvm_lists_cuda(prefix.simulator_dir()),
    );
    checks.check("DESTDIR goes before the prefix", destdir(scratch));
    checks.check("a tilde in the prefix is the home", tilde(scratch));
    Ok(())
}

fn destdir(scratch: &Path) -> Result<()> {
    let (root, prefix) = (scratch.join("a root"), scratch.join("final place"));
    let mut xtask = cargo();
    xtask.args(["xtask", "install", "--prefix"]).arg(&prefix);
    xtask.env("DESTDIR", &root).read()?;
    ensure!(!prefix.exists(), "it wrote to the prefix itself");
    let staged = root.join(prefix.strip_prefix("/")?);
    Command::new(staged.join("bin/offload"))
        .args(["run", "true"])
        .run()
}

fn tilde(scratch: &Path) -> Result<()> {
    let mut xtask = cargo();
    xtask.args(["xtask", "install", "--prefix=~/offload"]);
    xtask.env("CARGO_HOME", home::cargo_home()?);
    xtask.env("RUSTUP_HOME", home::rustup_home()?);
    // With both, a fault writes to neither the real home nor the checkout.
    xtask.env("HOME", scratch).env("DESTDIR", scratch).read()?;
    let command = scratch.join(scratch.strip_prefix("/")?.join("offload/bin/offload"));
    ensure!(command.exists(), "there is no {}", command.display());
    Ok(())
}

fn llvm_lists_cuda(simulator_dir: PathBuf) -> Result<()> {
    let mut tool = Command::new(Library::llvm().dir.join(DEVICE_INFO));
    let listing = tool.load_from(&[simulator_dir]).read()?;
    ensure!(
        listing.contains("Simulated NVIDIA GPU"),
        "it lists\n{listing}"
    );
    Ok(())
}

pub fn device_info(context: &Context, checks: &mut Checks) -> Result<()> {
    let library = context.library(Abi::V22)?;
    let search_path = Gpu::simulated_amd(context.project)?.search_path(&library);
    let tool = || {
        let mut command = Command::new(Library::llvm().dir.join(DEVICE_INFO));
        command.load_from(&search_path).envs([STRICT]);
        command
    };
    checks.check("the tool loads our library", loads(tool(), &library.file()));

    let listing = tool().read()?;
    for (device, property) in [
        ("GPU", ["Name:", hsa_simulator::PROCESSOR]),
        ("host", ["Type:", "HOST"]),
    ] {
        let line = listing
            .lines()
            .find(|line| line.split_whitespace().eq(property));
        let result = line
            .map(drop)
            .with_context(|| format!("no {property:?} in\n{listing}"));
        checks.check(&format!("the tool lists the {device}"), result);
    }
    Ok(())
}

fn example_runs(library: &Library, gpu: &Gpu, dir: &Path) -> Result<()> {
    let output = crate::demo::example(library, gpu, dir)?
        .envs([STRICT])
        .read()?;
    reports_a_time(&output)
}

/// Checks what `examples/time_kernel.c` printed.
pub fn reports_a_time(output: &str) -> Result<()> {
    let time = output
        .lines()
        .find_map(|line| line.strip_suffix(" ms")?.rsplit_once(' '));
    let time = time.and_then(|(_, milliseconds)| milliseconds.parse::<f32>().ok());
    let is_right = output.contains("results are correct") && time.is_some_and(|time| time > 0.0);
    ensure!(is_right, "it printed: {output}");
    Ok(())
}

fn link_name_works(library: &Library, dir: &Path) -> Result<()> {
    // `olInit` differs between the ABIs, so the other one's header would not compile.
    let arguments = if library.abi == Abi::V22 { "" } else { "NULL" };
    let source = dir.join(&library.name).with_extension("c");
    let includes = "#include <OffloadAPI.h>\n#include <kernel.h>";
    let main = format!("int main(void) {{ return olInit({arguments}) || olShutDown(); }}");
    std::fs::write(&source, format!("{includes}\n{main}\n"))?;
    let step = library
        .compiler()
        .step(&source, dir.join(&library.name), &["-lLLVMOffload"]);

    let mut program = Command::new(step.build()?);
    program
        .load_from(std::slice::from_ref(&library.dir))
        .read()?;
    loads(program, &library.file())
}

/// LLVM's library has the same soname, and is what a program gets if it misses ours.
pub fn loads(mut program: Command, library: &Path) -> Result<()> {
    let loaded = program.env("LD_TRACE_LOADED_OBJECTS", "1").read()?;
    ensure!(
        loaded.contains(&*library.to_string_lossy()),
        "it loads\n{loaded}"
    );
    Ok(())
}
