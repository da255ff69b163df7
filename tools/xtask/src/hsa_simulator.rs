//! Building the simulated HSA runtime.

use std::path::PathBuf;

use anyhow::Result;

use crate::compile::Compiler;
use crate::project::{Project, files};

pub const COMMON: &str = "conformance/sim/common";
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
    let sources = [
        files("conformance/sim/hsa/runtime/*.c")?,
        interpreter_sources()?,
    ];
    let dir = project.output_dir("hsa-sim")?;
    build_driver(Compiler::host(), sources.concat(), dir, [SONAME, LINK_NAME])
}

/// Links a simulator's own sources with those that all of them share.
pub fn build_driver(
    compiler: Compiler,
    mut sources: Vec<PathBuf>,
    dir: PathBuf,
    [soname, link_name]: [&str; 2],
) -> Result<PathBuf> {
    sources.extend(files(&format!("{COMMON}/*.c"))?);
    let soname_flag = format!("-Wl,-soname,{soname}");
    let link_flags = [&soname_flag, "-Wl,-z,nodelete", "-lm", "-lpthread", "-ldl"];
    let flags = ["-fvisibility=hidden", "-iquote", COMMON];
    let compiler = compiler.shared().flags(flags);
    compiler.link(&sources, dir.join(soname), &link_flags)?;
    crate::install::link(soname, &dir.join(link_name))?;
    Ok(dir)
}
