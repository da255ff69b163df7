//! Building the conformance suite and its kernels.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::compile::{self, Compiler, Step};
use crate::gpu::{Gpu, only_drivers};
use crate::install::Library;
use crate::nvidia::Nvptx;
use crate::openmp::toolchain;
use crate::packages::{CLANG, LLD, LLVM_TOOLS, OFFLOAD_LINKER, Package};
use crate::process::{CommandExt, wrapped};
use crate::project::{Project, files, stem};
use crate::{offload_bundles, special_kernels};

/// What building the kernels for AMD GPUs, and packing them, takes.
pub const NEEDS: &[Package] = &[CLANG, LLD, LLVM_TOOLS, OFFLOAD_LINKER];

const KERNELS: &str = "conformance/kernels";
const HEADERS: &str = "include/offload";
/// The simulated CUDA driver runs the host builds of the GPUs' kernels.
const HOST_SOURCES: &[&str] = &["host", "gpu"];
const AMD_SOURCES: &[&str] = &["gpu"];
const NVIDIA_SOURCES: &[&str] = &["gpu", "cuda"];

/// The suite, built against one library.
pub struct Suite {
    pub program: PathBuf,
    pub kernels: PathBuf,
    pub search_path: Vec<PathBuf>,
}

impl Suite {
    /// With the kernels for the host and `gpu`, and those that its tests expect to be refused.
    pub fn build(project: &Project, library: &Library, gpu: &Gpu) -> Result<Self> {
        let suite = Self::build_for_host(project, library)?;
        compile::build(all_amd_steps(&suite.kernels)?)?;
        compile::build(special_kernels::steps(project, &suite.kernels))?;
        add_kernels(project, gpu)?;
        Ok(Self {
            search_path: gpu.search_path(library),
            ..suite
        })
    }

    /// This takes only a C compiler.
    pub fn build_for_host(project: &Project, library: &Library) -> Result<Self> {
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

        let kernels = project.output_dir("kernels")?;
        compile::build(host_steps(&kernels)?)?;
        Ok(Self {
            program,
            kernels,
            search_path: vec![only_drivers(project, "none", &[])?, library.dir.clone()],
        })
    }

    /// Holds the program, and the libraries that it loads.
    pub fn dir(&self) -> &Path {
        self.program.parent().unwrap_or(&self.program)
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
    let mut steps = host_steps(&dir)?;
    steps.extend(all_amd_steps(&dir)?);
    steps.extend(nvidia_steps(project, &dir)?);
    steps.extend(special_kernels::steps(project, &dir));
    let mut images = compile::build(steps)?;
    images.extend(offload_bundles::build(&dir)?);
    Ok(images)
}

/// Builds each kernel file into `dir`, for a GPU that is not simulated.
pub fn build_for_real_amdgpu(dir: &Path, processor: &str) -> Result<Vec<PathBuf>> {
    compile::build(amd_steps(dir, processor, Compiler::real_amdgpu(processor))?)
}

pub const CLANG_23_VARIANT: &str = "gfx90a-clang-23";

/// Builds each kernel file as that variant.
pub fn build_with_clang_23(project: &Project) -> Result<()> {
    let compiler = Compiler::amdgpu_with(toolchain::clang_23(project)?, "gfx90a");
    let (dir, compiler) = (
        project.output_dir("kernels")?,
        compiler.flags(["--ld-path=ld.lld-22"]),
    );
    compile::build(amd_steps(&dir, CLANG_23_VARIANT, compiler)?).map(drop)
}

/// Builds the variants that only `gpu` needs. A real AMD GPU's replace any of the same name.
pub fn add_kernels(project: &Project, gpu: &Gpu) -> Result<()> {
    let dir = project.output_dir("kernels")?;
    let steps = match gpu {
        Gpu::RealAmd { processor, .. } => amd_steps(&dir, processor, gpu.compiler())?,
        Gpu::RealNvidia { .. } | Gpu::SimulatedNvidia { .. } => nvidia_steps(project, &dir)?,
        Gpu::SimulatedAmd { .. } => Vec::new(),
    };
    compile::build(steps)?;
    offload_bundles::build(&dir).map(drop)
}

fn host_steps(dir: &Path) -> Result<Vec<Step>> {
    let host = Compiler::host().shared().include(HEADERS);
    variant_steps(dir, "host", HOST_SOURCES, |source, image| {
        host.step(source, image, &[])
    })
}

fn all_amd_steps(dir: &Path) -> Result<Vec<Step>> {
    let (gfx90a, mut steps) = (|| Compiler::amdgpu("gfx90a"), Vec::new());
    for (variant, compiler) in [
        ("gfx90a", gfx90a()),
        ("gfx90a-O0", gfx90a().flags(["-O0"])),
        ("gfx90a-v4", gfx90a().flags(["-mcode-object-version=4"])),
        (
            "gfx90a-llvm",
            gfx90a().flags(["--target=amdgcn-amd-amdhsa-llvm"]),
        ),
        ("gfx90a-v5", gfx90a().flags(["-mcode-object-version=5"])),
        ("gfx90a-xnack", Compiler::amdgpu("gfx90a:xnack+")),
        ("gfx906", Compiler::amdgpu("gfx906")),
        ("gfx9-4-generic", Compiler::amdgpu("gfx9-4-generic")),
    ] {
        steps.extend(amd_steps(dir, variant, compiler)?);
    }
    let assembly = Path::new(KERNELS).join("assembly/handwritten.S");
    let assembler = gfx90a().flags(["-Wno-unused-command-line-argument"]);
    steps.push(assembler.step(&assembly, dir.join("handwritten.gfx90a"), &[]));
    Ok(steps)
}

fn amd_steps(dir: &Path, variant: &str, compiler: Compiler) -> Result<Vec<Step>> {
    let compiler = compiler.include(HEADERS);
    variant_steps(dir, variant, AMD_SOURCES, |source, image| {
        compiler.step(source, image, &[])
    })
}

fn nvidia_steps(project: &Project, dir: &Path) -> Result<Vec<Step>> {
    type Kind = fn(&Nvptx, &Path, PathBuf) -> Step;
    let mut steps = Vec::new();
    for (prefix, kind, processors) in [
        (
            "",
            Nvptx::cubin as Kind,
            &["sm_70", "sm_80", "sm_90", "sm_100"][..],
        ),
        ("ptx-", Nvptx::ptx, &["sm_70", "sm_90"]),
        ("fatbin-", Nvptx::fatbin, &["sm_70", "sm_90"]),
    ] {
        for processor in processors {
            let tools = Nvptx::new(project, processor)?.flags(&["-I", HEADERS]);
            let step = |source: &Path, image| kind(&tools, source, image);
            let variant = format!("{prefix}{processor}");
            steps.extend(variant_steps(dir, &variant, NVIDIA_SOURCES, step)?);
        }
    }
    Ok(steps)
}

/// The steps for the portable kernels, and for those in `subdirs`.
fn variant_steps(
    dir: &Path,
    variant: &str,
    subdirs: &[&str],
    step: impl Fn(&Path, PathBuf) -> Step,
) -> Result<Vec<Step>> {
    let mut sources = files(&format!("{KERNELS}/*.c"))?;
    for subdir in subdirs {
        sources.extend(files(&format!("{KERNELS}/{subdir}/*.c"))?);
    }
    let step = |source: &PathBuf| step(source, dir.join(format!("{}.{variant}", stem(source))));
    Ok(sources.iter().map(step).collect())
}
