//! The simulators' own tests.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::Context;
use super::outcome::{Line, Outcome};
use crate::compile::{self, Compiler};
use crate::install::Library;
use crate::nvidia::{self, Nvptx};
use crate::process::CommandExt;
use crate::project::{Project, files, stem};
use crate::{cuda_simulator, hsa_simulator};

pub fn all(context: &Context, outcome: &mut Outcome) -> Result<()> {
    interpreter(context.project, outcome)?;
    rules(context.project, outcome)?;
    cuda_rules(context.project, outcome)
}

fn interpreter(project: &Project, outcome: &mut Outcome) -> Result<()> {
    let tests = "conformance/hsa-sim/gfx90a/tests";
    let dir = project.output_dir("hsa-sim-tests/interpreter")?;
    let images = kernels(tests, &dir, &["O0", "O2"])?;
    let objects = Compiler::host().objects(&hsa_simulator::interpreter_sources()?, &dir)?;
    let program = |name: &str| {
        let main = Compiler::host().objects(&[format!("{tests}/{name}.c").into()], &dir)?;
        let objects = [main, objects.clone()].concat();
        let program = Compiler::host().link_objects(objects, dir.join(name), &["-lm", "-lpthread"]);
        program.map(Command::new)
    };
    outcome.program(
        "differential",
        program("differential")?.arg(&dir),
        Line::of_c_program,
    )?;
    outcome.program(
        "decoder",
        program("decoder")?.args(images),
        Line::of_c_program,
    )
}

fn rules(project: &Project, outcome: &mut Outcome) -> Result<()> {
    let tests = "conformance/hsa-sim/tests";
    let dir = project.output_dir("hsa-sim-tests/rules")?;
    kernels(tests, &dir, &["O2"])?;
    let driver_dir = hsa_simulator::build(project)?;
    let program = Compiler::host().library_dir(&driver_dir).link(
        &with_harness(tests)?,
        dir.join("rules"),
        &["-lhsa-runtime64", "-lpthread", "-ldl", "-lm"],
    )?;
    let mut command = Command::new(program);
    outcome.program(
        "rules",
        command.arg(dir).load_from(&[driver_dir]),
        Line::of_c_program,
    )
}

/// Some of the cases drive the simulator through LLVM 22's library.
fn cuda_rules(project: &Project, outcome: &mut Outcome) -> Result<()> {
    let tests = "conformance/cuda-sim/tests";
    let dir = project.output_dir("cuda-sim-tests")?;
    cuda_kernels(project, tests, &dir)?;
    let (driver_dir, llvm) = (cuda_simulator::build(project)?, Library::llvm());
    let compiler = llvm.compiler().include(nvidia::include_dir(project)?);
    let program = compiler.library_dir(&driver_dir).link(
        &with_harness(tests)?,
        dir.join("rules"),
        &["-lcuda", "-lLLVMOffload", "-lpthread", "-lm"],
    )?;
    let mut command = Command::new(program);
    command.arg(dir).load_from(&[driver_dir, llvm.dir]);
    outcome.program("CUDA rules", &mut command, Line::of_c_program)
}

fn cuda_kernels(project: &Project, tests: &str, dir: &Path) -> Result<Vec<PathBuf>> {
    let include = ["-I", "include/offload"];
    let nvptx = |processor| Ok::<_, anyhow::Error>(Nvptx::new(project, processor)?.flags(&include));
    let (usual, host) = (
        nvptx(cuda_simulator::PROCESSOR)?,
        Compiler::host().shared().flags(include),
    );
    let source = PathBuf::from(format!("{tests}/kernels/probes.c"));
    let image = |kind: &str| dir.join(format!("probes.{kind}"));
    let mut steps = vec![
        host.step(&source, image("host"), &[]),
        usual.ptx(&source, image("ptx")),
        usual.cubin(&source, image("cubin")),
        usual.fatbin(&source, image("fatbin")),
    ];
    // These differ in how they count shared memory, and in the layout of the ELF header's flags.
    for processor in ["sm_80", "sm_100"] {
        steps.push(nvptx(processor)?.cubin(&source, image(processor)));
    }
    compile::build(steps)
}

fn with_harness(tests: &str) -> Result<Vec<PathBuf>> {
    let harness = files(&format!("{}/tests/*.c", hsa_simulator::COMMON))?;
    Ok([harness, files(&format!("{tests}/*.c"))?].concat())
}

/// Builds each of `tests/kernels/NAME.c` as `dir/NAME.LEVEL.hsaco`.
fn kernels(tests: &str, dir: &Path, levels: &[&str]) -> Result<Vec<PathBuf>> {
    let mut steps = Vec::new();
    for source in files(&format!("{tests}/kernels/*.c"))? {
        for level in levels {
            let compiler = Compiler::amdgpu(hsa_simulator::PROCESSOR).flags([format!("-{level}")]);
            let image = dir.join(format!("{}.{level}.hsaco", stem(&source)));
            steps.push(compiler.step(&source, image, &[]));
        }
    }
    compile::build(steps)
}
