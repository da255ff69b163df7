//! The simulator's own tests.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::Context;
use super::outcome::{Line, Outcome};
use crate::compile::{self, Compiler};
use crate::process::CommandExt;
use crate::project::{Project, files, stem};
use crate::simulator;

pub fn all(context: &Context, outcome: &mut Outcome) -> Result<()> {
    interpreter(context.project, outcome)?;
    rules(context.project, outcome)
}

fn interpreter(project: &Project, outcome: &mut Outcome) -> Result<()> {
    let tests = "conformance/hsa-sim/gfx90a/tests";
    let dir = project.output_dir("hsa-sim-tests/interpreter")?;
    let images = kernels(tests, &dir, &["O0", "O2"])?;
    let objects = Compiler::host().objects(&simulator::interpreter_sources()?, &dir)?;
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
    let driver_dir = simulator::build(project)?;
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

fn with_harness(tests: &str) -> Result<Vec<PathBuf>> {
    let harness = files(&format!("{}/tests/*.c", simulator::COMMON))?;
    Ok([harness, files(&format!("{tests}/*.c"))?].concat())
}

/// Builds each of `tests/kernels/NAME.c` as `dir/NAME.LEVEL.hsaco`.
fn kernels(tests: &str, dir: &Path, levels: &[&str]) -> Result<Vec<PathBuf>> {
    let mut steps = Vec::new();
    for source in files(&format!("{tests}/kernels/*.c"))? {
        for level in levels {
            let compiler = Compiler::amdgpu(simulator::PROCESSOR).flags([format!("-{level}")]);
            let image = dir.join(format!("{}.{level}.hsaco", stem(&source)));
            steps.push(compiler.step(&source, image, &[]));
        }
    }
    compile::build(steps)
}
