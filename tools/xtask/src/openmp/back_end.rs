//! Stands in for the linker of AMD images, so that clang 23's back end writes their code.
//!
//! An OpenMP image gets its machine code as it is linked, and no package has LLVM 23's linker. So
//! LLVM 22's stops at optimised bitcode, and clang 23 compiles that.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::CommandExt;

/// This program acts as that linker when it is run under this name, from beside clang 23.
pub const LINKER_NAME: &str = "ld.back-end-23";
/// How only clang 23 starts the target in an image's metadata.
pub const MARK: &str = "amdgcn-amd-amdhsa-unknown-gfx";

pub fn link(own_path: &Path, arguments: &[String]) -> Result<()> {
    // An image for the JIT stays bitcode.
    if arguments.iter().any(|it| it == "--lto-emit-llvm") {
        return Command::new("ld.lld-22").args(arguments).run();
    }
    let option = |name| arguments.iter().find_map(|it| it.strip_prefix(name));
    let processor = option("-plugin-opt=mcpu=").context("the link names no processor")?;
    let level = option("-plugin-opt=O").unwrap_or("2");
    let output = arguments
        .iter()
        .skip_while(|&it| it != "-o")
        .nth(1)
        .context("the link has no output")?;
    let (bitcode, object) = (format!("{output}.bc"), format!("{output}.o"));
    Command::new("ld.lld-22")
        .args(arguments)
        .args(["--lto-emit-llvm", "-o", &bitcode])
        .run()?;
    Command::new(own_path.with_file_name("clang-23"))
        .args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "-Wno-override-module",
        ])
        .args([format!("-mcpu={processor}"), format!("-O{level}")])
        .args([
            "-Xclang",
            "-disable-llvm-passes",
            "-c",
            &bitcode,
            "-o",
            &object,
        ])
        .run()?;
    Command::new("ld.lld-22")
        .args(["-shared", "--no-undefined", &object, "-o", output])
        .run()?;
    Ok([bitcode, object]
        .into_iter()
        .try_for_each(std::fs::remove_file)?)
}
