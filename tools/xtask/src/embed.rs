//! Compiles the GPU kernels that the library carries, so that building it needs no clang.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::compile::{self, Compiler, Step};
use crate::packages::{self, CLANG, LLD, OFFLOAD_LINKER, Package};
use crate::project::{Project, read_text};

pub const NEEDS: &[Package] = &[CLANG, LLD, OFFLOAD_LINKER];

const SOURCE: &str = "src/backend/amdgpu/transfer_kernels/kernels.c";
const PROCESSORS: &str = "src/backend/amdgpu/transfer_kernels/processors.txt";
const BUNDLE: &str = "src/backend/amdgpu/transfer_kernels/kernels.bundle";

/// Leaves out the compiler's version and the local symbols, which would vary or take room.
const FLAGS: [&str; 4] = [
    "-fno-ident",
    "-Wl,--discard-all",
    "-Wl,--build-id=none",
    "-Wl,--script=src/backend/amdgpu/transfer_kernels/kernels.ld",
];

fn build(project: &Project) -> Result<PathBuf> {
    let dir = project.output_dir("embedded")?;
    let (processors, output) = (read_text(PROCESSORS)?, dir.join("kernels.bundle"));
    let mut bundler = Command::new("clang-offload-bundler-22");
    bundler.args([
        "--type=bc",
        "--compress",
        "--compression-level=19",
        "--output",
    ]);
    bundler.arg(&output);
    let mut steps = Vec::new();
    for processor in processors.split_whitespace() {
        let (compiler, image) = (Compiler::real_amdgpu(processor), dir.join(processor));
        bundler.arg(format!("--targets=hipv4-amdgcn-amd-amdhsa--{processor}"));
        bundler.arg("--input").arg(&image);
        steps.push(compiler.flags(FLAGS).step(SOURCE.as_ref(), image, &[]));
    }
    Step::reading(compile::build(steps)?, bundler, output).build()
}

pub fn run(project: &Project) -> Result<()> {
    packages::require(NEEDS)?;
    Ok(fs::copy(build(project)?, BUNDLE).map(drop)?)
}

pub fn check(project: &Project) -> Result<()> {
    ensure!(
        fs::read(build(project)?)? == fs::read(BUNDLE)?,
        "{BUNDLE} is not what {SOURCE} compiles to; run `cargo xtask embed`"
    );
    Ok(())
}
