//! Steps of whole programs, on AMD's own runtime.

use std::path::PathBuf;

use anyhow::Result;
use runner::steps::WORKLOADS;

use super::driver::Driver;
use super::program::{EXECUTE_NOTHING, SIMULATOR_HEADERS, read_figures};
use super::{Subjects, callgrind, compared, listed, sources};
use crate::install::{Abi, Library};
use crate::openmp::programs::{self, Build, Device, Optimisation};
use crate::packages;
use crate::process::{CommandExt, wrapped};
use crate::project::Project;

/// Both libraries cache large blocks on such a GPU.
const GPU_BYTES: u64 = 64 << 30;

pub struct Step {
    pub instructions: f64,
    /// AQL packets, SDMA packets, ioctls, and bytes copied by the CPU.
    pub requests: [f64; 4],
}

/// The workloads, with these sources of `tools/bench/` around them.
pub fn build(
    project: &Project,
    device: Device,
    processors: &[&str],
    others: &[&str],
) -> Result<PathBuf> {
    let llvm = &Library::llvm();
    let build = Build {
        project,
        clang: Abi::V22,
        optimisation: Optimisation::Full,
        device,
        processors,
        linked_with: llvm,
    };
    let dir = project.output_dir(&format!("bench/{}/{}", others[0], processors.join("-")))?;
    let compiler = llvm
        .compiler()
        .include(SIMULATOR_HEADERS)
        .flags(["-fno-builtin"]);
    let objects = compiler.objects(&sources(&[others, &["lane"]].concat()), &dir)?;
    build.with_offload_api(&sources(&["steps"]), objects, dir.join("bench-steps"))
}

pub fn count(project: &Project, library: &Library, workload: &str) -> Result<Step> {
    packages::require(programs::NEEDS)?;
    let others = ["steps_counted", "simulator", "waits"];
    let program = build(project, Device::Amdgpu, Device::Amdgpu.simulated(), &others)?;
    let (stack, profile) = (
        Driver::Rocr.build(project)?,
        program.with_extension(workload),
    );
    let (totals, [requests @ .., steps]) = callgrind::count(&profile, Driver::Rocr, |wrapper| {
        let mut command = wrapped(wrapper, &program);
        command.load_from(&stack.gpu().search_path(library));
        command.envs(stack.settings).envs(EXECUTE_NOTHING);
        command.env("HSA_SIM_MEMORY", GPU_BYTES.to_string());
        // libomp's idle threads would take most of Valgrind's time.
        command.envs([("OMP_TARGET_OFFLOAD", "mandatory"), ("KMP_BLOCKTIME", "0")]);
        read_figures::<5>(command.arg(workload))
    })?;
    Ok(Step {
        instructions: totals.instructions as f64 / steps,
        requests,
    })
}

pub(super) fn print(subjects: &Subjects) -> Result<()> {
    println!(
        "\n| Step | Instructions | AQL packets | SDMA packets | Ioctls | Bytes copied by the CPU |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (workload, about) in WORKLOADS {
        let llvm = count(subjects.project, &Library::llvm(), workload)?;
        let ours = count(subjects.project, &subjects.library, workload)?;
        let requests = [0, 1, 2, 3].map(|it| listed(&[llvm.requests[it], ours.requests[it]], 0));
        let instructions = compared(&[llvm.instructions, ours.instructions], 0);
        println!("| {about} | {instructions} | {} |", requests.join(" | "));
    }
    Ok(())
}
