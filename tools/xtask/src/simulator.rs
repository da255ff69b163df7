//! Building the simulated HSA runtime.

use std::path::PathBuf;

use anyhow::Result;

use crate::compile::Compiler;
use crate::project::{Project, files};

pub const SONAME: &str = "libhsa-runtime64.so.1";
/// The only name under which LLVM 22 looks for the runtime.
pub const LINK_NAME: &str = "libhsa-runtime64.so";
/// The GPU whose machine code the simulator executes.
pub const PROCESSOR: &str = "gfx90a";
/// With this in its environment, a process fails if it leaks anything of the driver's.
pub const STRICT: (&str, &str) = ("HSA_SIM_STRICT", "1");

pub fn interpreter_sources() -> Result<Vec<PathBuf>> {
    files("conformance/hsa-sim/gfx90a/*.c")
}

/// Builds the library, and returns the directory that holds it under both names.
pub fn build(project: &Project) -> Result<PathBuf> {
    let dir = project.output_dir("hsa-sim")?;
    let sources = [
        files("conformance/hsa-sim/runtime/*.c")?,
        interpreter_sources()?,
    ]
    .concat();
    let soname = format!("-Wl,-soname,{SONAME}");
    let link_flags = [&soname, "-Wl,-z,nodelete", "-lm", "-lpthread"];
    let compiler = Compiler::host().shared().flags(["-fvisibility=hidden"]);
    compiler.link(&sources, dir.join(SONAME), &link_flags)?;
    crate::install::link(SONAME, &dir.join(LINK_NAME))?;
    Ok(dir)
}
