//! `cargo xtask bundle`: a folder that tests and measures a GPU on a machine with only its driver.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use runner::layout::Layout;

use crate::compile::Compiler;
use crate::gpu::Gpu;
use crate::install::{self, Abi, Library, Prefix, copy};
use crate::nvidia::{self, Nvptx};
use crate::openmp::programs::{self, Build, Device, Optimisation};
use crate::packages::{self, CLANG, HSA_HEADERS, LLD, Package};
use crate::process::{CommandExt, cargo};
use crate::project::{Project, create_dir};
use crate::suite::{self, Suite};
use crate::{bench, cuda_simulator, hsa_simulator};

pub const NEEDS: &[&[Package]] = &[&[CLANG, LLD, HSA_HEADERS], programs::NEEDS];

const LARGEST_BYTES: u64 = 60_000_000;
const OPENMP_RUNTIME: &str = "libomp.so.5";

#[derive(clap::Args)]
pub struct Options {
    /// The GPUs to build for. A cubin also runs on later GPUs with the same first digits
    #[arg(long, value_name = "GPU", value_delimiter = ',', value_parser = processor)]
    #[arg(default_value = "sm_75,sm_80,sm_90,gfx90a,gfx942")]
    gpus: Vec<String>,
    /// The folder to make. An earlier bundle there is replaced [default: target/bundle]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

fn processor(name: &str) -> Result<String> {
    let number = name.strip_prefix("sm_").or(name.strip_prefix("gfx"));
    ensure!(
        number.is_some_and(|it| !it.is_empty() && it.chars().all(char::is_alphanumeric)),
        "expected a name such as sm_90 or gfx90a"
    );
    Ok(name.into())
}

pub fn run(project: &Project, options: &Options, invoked_in: &Path) -> Result<()> {
    packages::require(&NEEDS.concat())?;
    let dir = options.output.as_ref().map(|dir| invoked_in.join(dir));
    let layout = Layout(dir.unwrap_or(project.target().join("bundle")));
    let gpus: Vec<_> = options.gpus.iter().map(String::as_str).collect();
    let megabytes = make(project, &gpus, &layout)? as f64 / 1e6;
    println!("{} holds {megabytes:.0} MB.", layout.0.display());
    println!("Copy it to a machine with a GPU, and start `run` in it.");
    Ok(())
}

/// Returns its size in bytes.
pub fn make(project: &Project, gpus: &[&str], layout: &Layout) -> Result<u64> {
    start_afresh(layout, gpus)?;
    let prefix = Prefix::stage(project)?;
    let (nvidia, amd): (Vec<_>, Vec<_>) = gpus.iter().partition(|gpu| gpu.starts_with("sm_"));
    add_runner(project, &prefix, layout)?;
    add_libraries(project, &prefix, layout)?;
    add_conformance(project, &prefix, &amd, layout)?;
    add_benchmark(project, &prefix, &nvidia, &amd, layout)?;
    add_openmp(project, Device::Host, &[], layout)?;
    for (device, processors) in [(Device::Cuda, nvidia), (Device::Amdgpu, amd)] {
        if !processors.is_empty() {
            add_openmp(project, device, &processors, layout)?;
            let steps = bench::steps::build(project, device, &processors, &["steps_timed"])?;
            strip(&steps, &layout.steps(device.name()))?;
        }
    }
    let bytes = size_of_tree(&layout.0)?;
    ensure!(
        bytes < LARGEST_BYTES,
        "the bundle has {bytes} bytes, and must stay under {LARGEST_BYTES}; name fewer --gpus"
    );
    Ok(bytes)
}

fn start_afresh(layout: &Layout, gpus: &[&str]) -> Result<()> {
    let dir = &layout.0;
    let title = "liboffload bundle";
    if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
        ensure!(
            fs::read_to_string(layout.version()).is_ok_and(|text| text.starts_with(title)),
            "{} holds something other than a bundle",
            dir.display()
        );
        fs::remove_dir_all(dir)?;
    }
    create_dir(dir)?;
    // A source archive has no revision.
    let revision = Command::new("git")
        .args(["describe", "--always", "--dirty"])
        .read();
    let revision = revision.map_or(String::new(), |name| format!(" ({})", name.trim()));
    let (version, gpus) = (env!("CARGO_PKG_VERSION"), gpus.join(", "));
    fs::write(
        layout.version(),
        format!("{title} {version}{revision} for {gpus}\n"),
    )?;
    copy("docs/bundle.md".as_ref(), &dir.join("README.md"))?;
    copy("LICENSE".as_ref(), &dir.join("LICENSE"))
}

fn add_runner(project: &Project, prefix: &Prefix, layout: &Layout) -> Result<()> {
    // Unoptimised and with this program's features, so that nothing is compiled a second time.
    let packages = ["--package", "xtask", "--package", "runner"];
    cargo()
        .args(["build", "--quiet", "--bin", "run-bundle"])
        .args(packages)
        .run()?;
    let command = project.target().join("debug/run-bundle");
    strip(&command, &layout.command())?;
    let output = project.output_dir("bundle")?.join("survey");
    let compiler = prefix.library(Abi::V23).compiler();
    let libraries = ["-lLLVMOffload", "-ldl"];
    let survey = compiler.step("tools/runner/survey.c".as_ref(), output, &libraries);
    strip(&survey.build()?, &layout.survey())
}

fn add_libraries(project: &Project, prefix: &Prefix, layout: &Layout) -> Result<()> {
    let (v22, v23) = (prefix.library(Abi::V22), prefix.library(Abi::V23));
    let openmp_runtime = Library::llvm().dir.join(OPENMP_RUNTIME);
    for library in [v22.file(), v23.file(), v22.openmp_file(), openmp_runtime] {
        strip(&library, &inside(&layout.libraries(), &library))?;
    }
    let hsa = (
        hsa_simulator::build(project)?,
        hsa_simulator::SONAME,
        hsa_simulator::LINK_NAME,
    );
    let cuda = (
        cuda_simulator::build(project)?,
        cuda_simulator::SONAME,
        cuda_simulator::LINK_NAME,
    );
    for (backend, (built, soname, link_name)) in [("amdgpu", hsa), ("cuda", cuda)] {
        let dir = layout.simulator(backend);
        strip(&built.join(soname), &dir.join(soname))?;
        install::link(soname, &dir.join(link_name))?;
    }
    Ok(())
}

fn add_conformance(
    project: &Project,
    prefix: &Prefix,
    amd: &[&str],
    layout: &Layout,
) -> Result<()> {
    for abi in Abi::ALL {
        let suite = Suite::build(project, &prefix.library(abi), &Gpu::simulated_amd(project)?)?;
        add_programs(suite.dir(), |_| true, &layout.suite(abi.number()))?;
    }
    let mut images = suite::build_kernels(project)?;
    for processor in amd {
        // They replace a variant of the same name.
        images.extend(suite::build_for_real_amdgpu(
            &project.output_dir("bundle/kernels")?,
            processor,
        )?);
    }
    let dir = layout.suite_kernels();
    images
        .iter()
        .try_for_each(|image| copy(image, &inside(&dir, image)))
}

fn add_benchmark(
    project: &Project,
    prefix: &Prefix,
    nvidia: &[&str],
    amd: &[&str],
    layout: &Layout,
) -> Result<()> {
    let dir = project.output_dir("bundle")?;
    for abi in Abi::ALL {
        let compiler = prefix
            .library(abi)
            .compiler()
            .include(nvidia::include_dir(project)?);
        let sources = bench::sources(&["compare", "bare_cuda", "cases", "lane"]);
        let output = dir.join(format!("compare-{}", abi.number()));
        let program = compiler.link(&sources, output, &["-lLLVMOffload", "-lpthread", "-ldl"])?;
        strip(&program, &layout.benchmark(abi.number()))?;
    }
    let (source, headers) = (bench::KERNEL.as_ref(), ["-I", "include/offload"]);
    let mut steps = Vec::new();
    for processor in nvidia {
        let tools = Nvptx::new(project, processor)?.flags(&headers);
        steps.push(tools.cubin(source, dir.join(processor)));
    }
    for processor in amd {
        let compiler = Compiler::real_amdgpu(processor).flags(headers);
        steps.push(compiler.step(source, dir.join(processor), &[]));
    }
    let (images, dir) = (crate::compile::build(steps)?, layout.benchmark_kernels());
    images
        .iter()
        .try_for_each(|image| copy(image, &inside(&dir, image)))
}

/// They are linked with LLVM's library, as a user's programs are.
fn add_openmp(
    project: &Project,
    device: Device,
    processors: &[&str],
    layout: &Layout,
) -> Result<()> {
    let build = Build {
        project,
        clang: Abi::V22,
        optimisation: Optimisation::Full,
        device,
        processors,
        linked_with: &Library::llvm(),
    };
    let programs = build.portable_programs()?;
    let is_wanted =
        |file: &PathBuf| programs.contains(file) || file.extension() == Some("so".as_ref());
    add_programs(&build.dir()?, is_wanted, &layout.openmp(device.name()))
}

fn add_programs(from: &Path, is_wanted: impl Fn(&PathBuf) -> bool, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let file = entry?.path();
        let is_executable = file.metadata()?.permissions().mode() & 0o100 != 0;
        if file.is_file() && is_executable && is_wanted(&file) {
            strip(&file, &inside(to, &file))?;
        }
    }
    Ok(())
}

fn inside(dir: &Path, file: &Path) -> PathBuf {
    dir.join(file.file_name().unwrap_or_default())
}

/// Copies without debug information. The symbols stay, so that a crash can be read.
fn strip(from: &Path, to: &Path) -> Result<()> {
    create_dir(to.parent().unwrap_or(to))?;
    Command::new("strip")
        .args(["--strip-debug", "-o"])
        .args([to, from])
        .run()
}

fn size_of_tree(path: &Path) -> Result<u64> {
    let metadata = path.symlink_metadata()?;
    if !metadata.is_dir() {
        return Ok(metadata.len());
    }
    fs::read_dir(path)?
        .map(|entry| size_of_tree(&entry?.path()))
        .sum()
}
