//! The simulators' own tests.

use std::path::{Path, PathBuf};

use anyhow::Result;
use runner::cases::Runner;

use super::cases::{self, Expectations};
use super::{Group, SIMULATED_GPU};
use crate::compile::{self, Compiler};
use crate::install::Library;
use crate::nvidia::{self, Nvptx};
use crate::packages::{self, LLVM_OFFLOAD};
use crate::project::{Project, files, stem};
use crate::{cuda_simulator, hsa_simulator};

const HARNESS: &str = "conformance/harness/*.c";
const SECONDS: u32 = 60;

/// Test programs, and where they find their libraries.
type Built = (Vec<PathBuf>, Vec<PathBuf>);

pub fn groups() -> Vec<Group> {
    let group = |name, build: fn(&Project) -> Result<Built>| {
        Group::new(format!("simulator::{name}"), move |context, prefix| {
            packages::need(SIMULATED_GPU)?;
            let (programs, search_path) = build(context.project)?;
            let mut runner = Runner::new(search_path, false);
            runner.seconds = SECONDS;
            cases::trials(prefix, runner, &programs, Expectations::default(), |_| true)
        })
    };
    vec![
        group("gfx90a", interpreter),
        group("hsa", hsa_rules),
        group("cuda", cuda_rules),
    ]
}

fn interpreter(project: &Project) -> Result<Built> {
    let tests = "conformance/sim/gfx90a/tests";
    let dir = project.output_dir("hsa-sim-tests/interpreter")?;
    kernels(tests, &dir, &["O0", "O2"])?;
    let sources = [hsa_simulator::interpreter_sources()?, files(HARNESS)?].concat();
    let objects = Compiler::host().objects(&sources, &dir)?;
    let program = |name: &str| {
        let main = Compiler::host().objects(&[format!("{tests}/{name}.c").into()], &dir)?;
        let objects = [main, objects.clone()].concat();
        Compiler::host().link_objects(objects, dir.join(name), &["-lm", "-lpthread"])
    };
    Ok((
        vec![program("differential")?, program("decoder")?],
        Vec::new(),
    ))
}

fn hsa_rules(project: &Project) -> Result<Built> {
    let tests = "conformance/sim/hsa/tests";
    let dir = project.output_dir("hsa-sim-tests/rules")?;
    kernels(tests, &dir, &["O2"])?;
    let driver_dir = hsa_simulator::build(project)?;
    let program = Compiler::host().library_dir(&driver_dir).link(
        &with_harness(tests)?,
        dir.join("rules"),
        &["-lhsa-runtime64", "-lpthread", "-ldl", "-lm"],
    )?;
    Ok((vec![program], vec![driver_dir]))
}

/// Some of the cases drive the simulator through LLVM 22's library.
fn cuda_rules(project: &Project) -> Result<Built> {
    packages::need(&[LLVM_OFFLOAD])?;
    let tests = "conformance/sim/cuda/tests";
    let dir = project.output_dir("cuda-sim-tests")?;
    cuda_kernels(project, tests, &dir)?;
    let (driver_dir, llvm) = (cuda_simulator::build(project)?, Library::llvm());
    let compiler = llvm.compiler().include(nvidia::include_dir(project)?);
    let program = compiler.library_dir(&driver_dir).link(
        &with_harness(tests)?,
        dir.join("rules"),
        &["-lcuda", "-lLLVMOffload", "-lpthread", "-lm"],
    )?;
    Ok((vec![program], vec![driver_dir, llvm.dir]))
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
    Ok([files(HARNESS)?, files(&format!("{tests}/*.c"))?].concat())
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
