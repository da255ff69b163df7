//! The programs in `examples/`, on the host and on the simulated GPUs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use runner::STRICT;
use serde_json::Value;

use super::Context;
use super::checks::Checks;
use crate::compile::{self, Compiler, Step};
use crate::cuda_simulator::PROCESSOR as NVIDIA;
use crate::hsa_simulator::PROCESSOR as AMD;
use crate::install::{self, Abi, Library, Prefix};
use crate::openmp::programs::{Build, Device, Optimisation};
use crate::packages::{GXX, OFFLOAD_LINKER, OPENMP, PIP, Package, UNZIP};
use crate::process::CommandExt;
use crate::project::read_text;
use crate::{cuda_simulator, nvidia};

pub const NEEDS: &[Package] = &[GXX, OFFLOAD_LINKER, OPENMP, PIP, UNZIP];

const HOST: &str = "Host Offload Device";
const AS_CPP: [&str; 2] = ["-x", "c++"];

struct Examples {
    prefix: Prefix,
    library: Library,
    dir: PathBuf,
}

pub fn all(context: &Context, checks: &mut Checks) -> Result<()> {
    let dir = context.project.output_dir("example-tests")?;
    let prefix = install::install(context.project, dir.join("prefix"), true)?;
    let library = prefix.library(Abi::V23);
    let examples = Examples {
        prefix,
        library,
        dir,
    };
    checks.check(
        "every_device gets one result from one source, however built",
        examples.every_device(),
    );
    for (device, image) in examples.saxpy_images()? {
        let result = examples.is_correct("two_queues", device, &image);
        checks.check(&format!("two_queues is correct on {device}"), result);
        if device != HOST {
            let result = examples.is_correct("time_kernel", device, &image);
            checks.check(&format!("time_kernel is correct on {device}"), result);
        }
    }
    checks.check(
        "the profiler exposes needless_copy's wasteful loop alone",
        examples.needless_copy(),
    );
    let listed = examples.read_checked(&mut examples.command("list_devices")?);
    checks.check("list_devices is clean", listed.map(drop));
    checks.check("trace_tool sums up needless_copy", examples.trace_tool());
    checks.check("interop is correct", examples.interop(context));
    Ok(())
}

fn source(name: &str) -> PathBuf {
    Path::new("examples").join(name).with_extension("c")
}

impl Examples {
    fn image(&self, kernel: &str, variant: &str, compiler: Compiler) -> Step {
        let output = self.dir.join(kernel).with_extension(variant);
        let compiler = compiler.include(&self.library.headers);
        compiler.step(&source(kernel), output, &[])
    }

    /// Builds an example, and returns the command that runs it with the simulated GPUs.
    fn command(&self, name: &str) -> Result<Command> {
        let compiler = self.library.compiler();
        let program = compiler.step(&source(name), self.dir.join(name), &["-loffload"]);
        let mut command = Command::new(program.build()?);
        command.load_from(&[self.prefix.simulator_dir(), self.library.dir.clone()]);
        command.envs(STRICT);
        // The simulated CUDA driver runs these builds in place of the PTX.
        command
            .env("CUDA_SIM_KERNELS", "*.gcc")
            .current_dir(&self.dir);
        Ok(command)
    }

    /// Returns what an example prints. It must be clean under the checker too.
    fn read_checked(&self, example: &mut Command) -> Result<String> {
        let mut checked = Command::new(self.prefix.command());
        checked
            .arg("check")
            .arg(example.get_program())
            .args(example.get_args());
        checked.envs(
            example
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        let output = checked.current_dir(&self.dir).output()?;
        let said = String::from_utf8(output.stderr)?;
        ensure!(
            output.status.success() && said.contains(": 0 errors, 0 warnings."),
            "under the checker: {said}"
        );
        example.read()
    }

    fn every_device(&self) -> Result<()> {
        let host = |compiler| Compiler::new(compiler).flags(["-O2"]).shared();
        let (amdgpu, nvptx) = (Compiler::amdgpu(AMD), Compiler::nvptx(NVIDIA));
        let dot = |variant, compiler| self.image("dot", variant, compiler);
        let builds = [
            (HOST, dot("gcc", host("gcc"))),
            (HOST, dot("clang", host("clang-22"))),
            (HOST, dot("gcc-cpp", host("g++").flags(AS_CPP))),
            (HOST, dot("clang-cpp", host("clang++-22").flags(AS_CPP))),
            (AMD, dot("amdgpu", amdgpu.clone())),
            (AMD, dot("amdgpu-cpp", amdgpu.flags(AS_CPP))),
            (NVIDIA, dot("ptx", nvptx.clone())),
            (NVIDIA, dot("ptx-cpp", nvptx.flags(AS_CPP))),
        ];
        let (devices, steps): (Vec<_>, Vec<_>) = builds.into_iter().unzip();
        let images = compile::build(steps)?;
        let printed = self.read_checked(self.command("every_device")?.args(&images))?;

        let total: i64 = (0..100_000).map(|i| i * (i % 1000 - 300)).sum();
        for (device, image) in devices.iter().zip(&images) {
            let result = format!("{} gives {total},", image.display());
            let is_it = |line: &str| {
                line.split_once(&result)
                    .is_some_and(|(name, _)| name.contains(device))
            };
            ensure!(
                printed.lines().any(is_it),
                "no `{result}` for {device} in\n{printed}"
            );
        }
        Ok(())
    }

    fn saxpy_images(&self) -> Result<Vec<(&'static str, PathBuf)>> {
        let saxpy = |variant, compiler| self.image("saxpy", variant, compiler).build();
        Ok(vec![
            (HOST, saxpy("gcc", Compiler::host().shared())?),
            (AMD, saxpy("amdgpu", Compiler::amdgpu(AMD))?),
            (NVIDIA, saxpy("ptx", Compiler::nvptx(NVIDIA))?),
        ])
    }

    fn is_correct(&self, name: &str, device: &str, image: &Path) -> Result<()> {
        // `time_kernel` takes the first GPU, so the other vendor has none.
        let others = if device == NVIDIA {
            "HSA_SIM_GPUS"
        } else {
            "CUDA_SIM_GPUS"
        };
        says_correct(&self.read_checked(self.command(name)?.env(others, "none").arg(image))?)
    }

    fn needless_copy(&self) -> Result<()> {
        let (name, scratch) = ("needless_copy", tempfile::tempdir()?);
        let compiler = Compiler::openmp_on_host();
        let program = compiler.link(&[source(name)], self.dir.join(name), &[])?;
        let mut profile = Command::new(self.prefix.command());
        profile.args(["profile", "--json", "-o", "report", "--"]);
        says_correct(&profile.arg(program).current_dir(&scratch).read()?)?;

        let report: Value = serde_json::from_slice(&fs::read(scratch.path().join("report"))?)?;
        let repeated = &report["repeated_copies"];
        let text = read_text(source(name))?;
        let before_loop = text.lines().take_while(|line| !line.contains("for map(to"));
        let location = format!("needless_copy.c:{} (wasteful)", before_loop.count() + 1);
        let is_the_loop = |row: &Value| {
            row["variable"] == "weights[0:COUNT]"
                && row["count"] == 10
                && (row["location"].as_str()).is_some_and(|text| text.ends_with(&location))
        };
        ensure!(
            matches!(repeated.as_array().map(Vec::as_slice), Some([row]) if is_the_loop(row)),
            "the repeated copies are {repeated}, not ten at {location}"
        );
        Ok(())
    }

    /// Follows [`Examples::needless_copy`], which builds that program.
    fn trace_tool(&self) -> Result<()> {
        let tool = Compiler::new("clang-22").shared();
        let tool = tool.step(&source("trace_tool"), self.dir.join("trace_tool.so"), &[]);
        let mut program = Command::new(self.dir.join("needless_copy"));
        program.load_from(std::slice::from_ref(&self.library.dir));
        let output = program.env("OMP_TOOL_LIBRARIES", tool.build()?).output()?;
        let said = String::from_utf8(output.stderr)?;
        ensure!(
            said.starts_with("device 0: 20 kernels in "),
            "it said: {said}"
        );
        Ok(())
    }

    fn interop(&self, context: &Context) -> Result<()> {
        let build = Build {
            project: context.project,
            clang: Abi::V22,
            optimisation: Optimisation::Full,
            device: Device::Cuda,
            processors: Device::Cuda.simulated(),
            linked_with: &self.library,
        };
        let simulators = self.prefix.simulator_dir();
        let header = format!(
            "-isystem{}",
            nvidia::include_dir(context.project)?.display()
        );
        let driver = simulators
            .join(cuda_simulator::SONAME)
            .display()
            .to_string();
        let mut program = Command::new(build.example("interop", [&[&header], &[&driver]])?);
        program
            .load_from(&[simulators, self.library.dir.clone()])
            .envs(STRICT);
        says_correct(&self.read_checked(&mut program)?)
    }
}

fn says_correct(printed: &str) -> Result<()> {
    ensure!(
        printed.contains("results are correct"),
        "it printed: {printed}"
    );
    Ok(())
}
