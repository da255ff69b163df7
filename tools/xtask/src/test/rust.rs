//! The stages that are written in Rust.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::Context;
use super::outcome::{Line, Outcome};
use crate::compile::Compiler;
use crate::fuzz::fuzzer;
use crate::process::{CommandExt, cargo};
use crate::project::Project;
use crate::{cuda_simulator, hsa_simulator, nvidia};

const FUZZ_SECONDS: u32 = 20;
const EXAMPLE_KERNEL: &str = "examples/saxpy.c";

pub fn workspace(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let mut command = cargo();
    command.args(["test", "--workspace", "--no-fail-fast"]);
    command.env("CUDA_INCLUDE_DIR", nvidia::include_dir(context.project)?);
    outcome.program("cargo test", &mut command, Line::of_cargo_test)?;
    api_on_every_platform(context.project, outcome)
}

/// Both simulators are loaded each time, with two GPUs each, for copies between all of them.
fn api_on_every_platform(project: &Project, outcome: &mut Outcome) -> Result<()> {
    let dir = project.output_dir("rust-api")?;
    let image = |compiler: Compiler, source: &str, name: &str| {
        let compiler = compiler.include("include/offload");
        compiler.step(source.as_ref(), dir.join(name), &[]).build()
    };
    // The simulated CUDA driver runs a kernel's host build in its place.
    let host = || Compiler::host().shared();
    image(host(), "tests/api/kernels.c", "kernels.host")?;
    let drivers = [
        hsa_simulator::build(project)?,
        cuda_simulator::build(project)?,
    ];
    let (amd, nvidia) = (hsa_simulator::PROCESSOR, cuda_simulator::PROCESSOR);
    let simulated = |program: &Path| {
        let mut command = Command::new(program);
        command.load_from(&drivers);
        command.envs(runner::STRICT);
        command.env("HSA_SIM_GPUS", [amd; 2].join(","));
        command.env("CUDA_SIM_GPUS", [nvidia; 2].join(","));
        command.env("CUDA_SIM_KERNELS", dir.join("*.host"));
        command
    };

    let (tests, example) = (built("--test", "api")?, built("--example", "time_kernel")?);
    for (platform, compiler, name) in [
        ("Host", host(), "saxpy.host"),
        ("AMDGPU", Compiler::amdgpu(amd), "saxpy.hsaco"),
        ("CUDA", Compiler::nvptx(nvidia), "saxpy.ptx"),
    ] {
        let mut command = simulated(&tests);
        command.env("OFFLOAD_TEST_PLATFORM", platform);
        let title = format!("the Rust API on {platform}");
        outcome.program(&title, &mut command, Line::of_cargo_test)?;

        let image = image(compiler, EXAMPLE_KERNEL, name)?;
        let result = example_runs(simulated(&example).arg(image), platform);
        outcome.check(&format!("the Rust example on {platform}"), result);
    }
    Ok(())
}

/// Builds one program of the workspace, with the features that `cargo test` has just used.
fn built(kind: &str, name: &str) -> Result<PathBuf> {
    let mut command = cargo();
    command.args(["build", "--workspace", "--message-format=json", kind, name]);
    let messages = command.read()?;
    let found =
        cargo_metadata::Message::parse_stream(messages.as_bytes()).find_map(
            |message| match message.ok()? {
                cargo_metadata::Message::CompilerArtifact(it) if it.target.name == name => {
                    it.executable
                }
                _ => None,
            },
        );
    found
        .map(PathBuf::from)
        .ok_or_else(|| anyhow::anyhow!("cargo built no program {name}"))
}

fn example_runs(example: &mut Command, platform: &str) -> Result<()> {
    let printed = example.read()?;
    let is_right = printed.starts_with(&format!("Running on {platform}:"))
        && printed.contains("results are correct");
    ensure!(is_right, "it printed: {printed}");
    Ok(())
}

pub fn fuzz(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let result = fuzzer(context.project, FUZZ_SECONDS)?.read().map(drop);
    outcome.check(&format!("{FUZZ_SECONDS} seconds of fuzzing images"), result);
    Ok(())
}
