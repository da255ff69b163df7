//! Building the simulated HSA runtime.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::compile::Compiler;
use crate::project::{Project, files};

pub const COMMON: &str = "conformance/sim/common";
/// What it shares with the simulated kernel driver.
const AMD: &str = "conformance/sim/amd";
pub const SONAME: &str = "libhsa-runtime64.so.1";
/// The only name under which LLVM 22 looks for the runtime.
pub const LINK_NAME: &str = "libhsa-runtime64.so";
/// The GPU whose machine code the simulator executes.
pub const PROCESSOR: &str = "gfx90a";
/// With this in its environment, a process fails if it leaks anything of the driver's.
pub const STRICT: (&str, &str) = ("HSA_SIM_STRICT", "1");

pub fn interpreter_sources() -> Result<Vec<PathBuf>> {
    files("conformance/sim/gfx90a/*.c")
}

/// Builds the library, and returns the directory that holds it under both names.
pub fn build(project: &Project) -> Result<PathBuf> {
    let mut sources = files("conformance/sim/hsa/runtime/*.c")?;
    sources.extend(gpu_sources()?);
    let dir = project.output_dir("hsa-sim")?;
    build_driver(gpu_compiler(), sources, dir, [SONAME, LINK_NAME])
}

/// The GPU that both simulators of AMD's stack have.
pub fn gpu_sources() -> Result<Vec<PathBuf>> {
    Ok([files(&format!("{AMD}/*.c"))?, interpreter_sources()?].concat())
}

pub fn gpu_compiler() -> Compiler {
    Compiler::host().flags(["-iquote", AMD])
}

/// Returns the directory, which holds the library under both names.
pub fn build_driver(
    compiler: Compiler,
    sources: Vec<PathBuf>,
    dir: PathBuf,
    [soname, link_name]: [&str; 2],
) -> Result<PathBuf> {
    link_simulator(compiler, sources, &dir, soname)?;
    crate::install::link(soname, &dir.join(link_name))?;
    Ok(dir)
}

/// Links a simulator's own sources with those that all of them share.
pub fn link_simulator(
    compiler: Compiler,
    mut sources: Vec<PathBuf>,
    dir: &Path,
    soname: &str,
) -> Result<PathBuf> {
    sources.extend(files(&format!("{COMMON}/*.c"))?);
    let soname_flag = format!("-Wl,-soname,{soname}");
    let link_flags = [&soname_flag, "-Wl,-z,nodelete", "-lm", "-lpthread", "-ldl"];
    let flags = ["-fvisibility=hidden", "-iquote", COMMON];
    let compiler = compiler.shared().flags(flags);
    compiler.link(&sources, dir.join(soname), &link_flags)
}
