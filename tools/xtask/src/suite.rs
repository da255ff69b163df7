//! Building the conformance suite and its kernels.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::compile::{self, Compiler, Step};
use crate::gpu::Gpu;
use crate::install::Library;
use crate::process::{CommandExt, wrapped};
use crate::project::{Project, files, stem};

const KERNELS: &str = "conformance/kernels";

/// The suite, built against one library.
pub struct Suite {
    program: PathBuf,
    kernels: PathBuf,
    search_path: Vec<PathBuf>,
}

impl Suite {
    pub fn build(project: &Project, library: &Library, gpu: &Gpu) -> Result<Self> {
        let dir = project.output_dir(&format!("suite/{}", library.name))?;
        let libraries = ["-lLLVMOffload", "-lpthread", "-ldl", "-lm"];
        let sources = files("conformance/suite/*.c")?;
        let program = library
            .compiler()
            .link(&sources, dir.join("conformance"), &libraries)?;

        let shared = library.compiler().shared();
        let helper = |source: &PathBuf| {
            shared.step(
                source,
                dir.join(format!("lib{}.so", stem(source))),
                &libraries,
            )
        };
        compile::build(
            files("conformance/suite/libraries/*.c")?
                .iter()
                .map(helper)
                .collect(),
        )?;

        build_kernels(project)?;
        let kernels = project.output_dir("kernels")?;
        if let Gpu::Real { processor, .. } = gpu {
            // Built last, since it replaces a variant of the same name.
            compile::build(variant_steps(
                &kernels,
                processor,
                gpu.compiler(),
                "amdgpu",
            )?)?;
        }
        Ok(Self {
            program,
            kernels,
            search_path: gpu.search_path(library),
        })
    }

    /// The command that runs the suite, under `wrapper` unless that is empty.
    pub fn command(&self, wrapper: &[&str]) -> Command {
        let mut command = wrapped(wrapper, &self.program);
        command.arg("--kernels").arg(&self.kernels);
        command.load_from(&self.search_path);
        command
    }
}

/// Builds each kernel file as `NAME.VARIANT`, and returns these images.
pub fn build_kernels(project: &Project) -> Result<Vec<PathBuf>> {
    let dir = project.output_dir("kernels")?;
    let gfx90a = || Compiler::amdgpu("gfx90a");
    let mut steps = variant_steps(&dir, "host", Compiler::host().shared(), "host")?;
    for (variant, compiler) in [
        ("gfx90a", gfx90a()),
        ("gfx90a-O0", gfx90a().flags(["-O0"])),
        ("gfx90a-v5", gfx90a().flags(["-mcode-object-version=5"])),
        ("gfx90a-xnack", Compiler::amdgpu("gfx90a:xnack+")),
        ("gfx906", Compiler::amdgpu("gfx906")),
        ("gfx9-4-generic", Compiler::amdgpu("gfx9-4-generic")),
    ] {
        steps.extend(variant_steps(&dir, variant, compiler, "amdgpu")?);
    }
    compile::build(steps)
}

/// The steps for the portable kernels, and for those of one backend.
fn variant_steps(
    dir: &Path,
    variant: &str,
    compiler: Compiler,
    backend: &str,
) -> Result<Vec<Step>> {
    let compiler = compiler.include("include/offload");
    let portable = files(&format!("{KERNELS}/*.c"))?;
    let specific = files(&format!("{KERNELS}/{backend}/*.c"))?;
    let step = |source: &PathBuf| {
        compiler.step(source, dir.join(format!("{}.{variant}", stem(source))), &[])
    };
    Ok(portable.iter().chain(&specific).map(step).collect())
}
