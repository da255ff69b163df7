//! The Rust API's tests and example, on the simulated GPUs too.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use testing::Trial;

use super::{Context, Group, SIMULATED_GPU};
use crate::compile::Compiler;
use crate::process::{CommandExt, cargo};
use crate::{cuda_simulator, hsa_simulator, packages};

const EXAMPLE_KERNEL: &str = "examples/saxpy.c";
const AMD: &str = hsa_simulator::PROCESSOR;
const NVIDIA: &str = cuda_simulator::PROCESSOR;

pub fn groups() -> Vec<Group> {
    let group = |(platform, compiler, image): (&'static str, Compiler, &'static str)| {
        let name = format!("rust_api::{}", platform.to_lowercase());
        Group::new(name, move |context, prefix| {
            on_platform(context, prefix, platform, compiler, image)
        })
    };
    let platforms = [
        ("Host", Compiler::host().shared(), "saxpy.host"),
        ("AMDGPU", Compiler::amdgpu(AMD), "saxpy.hsaco"),
        ("CUDA", Compiler::nvptx(NVIDIA), "saxpy.ptx"),
    ];
    platforms.map(group).into()
}

/// Both simulators are loaded each time, with two GPUs each, for copies between all of them.
fn on_platform(
    context: &Context,
    prefix: &str,
    platform: &'static str,
    compiler: Compiler,
    example_image: &str,
) -> Result<Vec<Trial>> {
    packages::need(SIMULATED_GPU)?;
    let (project, host) = (context.project, || Compiler::host().shared());
    let dir = project.output_dir("rust-api")?;
    let image = |compiler: Compiler, source: &str, name: &str| {
        let compiler = compiler.include("include/offload");
        compiler.step(source.as_ref(), dir.join(name), &[]).build()
    };
    // The simulated CUDA driver runs a kernel's host build in its place.
    image(host(), "tests/api/kernels.c", "kernels.host")?;
    image(host(), EXAMPLE_KERNEL, "saxpy.host")?;
    let drivers = [
        hsa_simulator::build(project)?,
        cuda_simulator::build(project)?,
    ];
    let simulated = |program: &Path| {
        let mut command = Command::new(program);
        command.load_from(&drivers).envs(runner::STRICT);
        command.env("HSA_SIM_GPUS", [AMD; 2].join(","));
        command.env("CUDA_SIM_GPUS", [NVIDIA; 2].join(","));
        command.env("CUDA_SIM_KERNELS", dir.join("*.host"));
        command.env("OFFLOAD_TEST_PLATFORM", platform);
        command
    };

    let mut example = simulated(&built("--example", "time_kernel")?);
    example.arg(image(compiler, EXAMPLE_KERNEL, example_image)?);
    let run_example = move || example_runs(&mut example, platform);
    let mut trials = vec![testing::test(format!("{prefix}example"), run_example)];
    let tests = built("--test", "api")?;
    let listing = simulated(&tests).arg("--list").read()?;
    for name in listing.lines().filter_map(|it| it.strip_suffix(": test")) {
        let mut test = simulated(&tests);
        test.args(["--exact", name]);
        let name = format!("{prefix}{}", name.replace("::", "."));
        trials.push(testing::test(name, move || test.read().map(drop)));
    }
    ensure!(trials.len() > 1, "it lists {listing:?}");
    Ok(trials)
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
