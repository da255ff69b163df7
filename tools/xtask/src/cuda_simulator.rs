//! Building the simulated CUDA driver.

use std::path::PathBuf;

use anyhow::Result;

use crate::compile::Compiler;
use crate::project::{Project, files};
use crate::{hsa_simulator, nvidia};

pub const SONAME: &str = "libcuda.so.1";
/// The only name under which LLVM 22 looks for the driver.
pub const LINK_NAME: &str = "libcuda.so";
/// The GPU that the simulator has by default.
pub const PROCESSOR: &str = "sm_90";

/// Builds the library, and returns the directory that holds it under both names.
pub fn build(project: &Project) -> Result<PathBuf> {
    let compiler = Compiler::host().include(nvidia::include_dir(project)?);
    // One of its functions must call another, even where a client defines the same name.
    let compiler = compiler.flags(["-Wl,-Bsymbolic"]);
    let sources = files("conformance/sim/cuda/driver/*.c")?;
    let dir = project.output_dir("cuda-sim")?;
    hsa_simulator::build_driver(compiler, sources, dir, [SONAME, LINK_NAME])
}
