//! Building and running the libFuzzer target in `fuzz/`, on stable Rust.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::packages::{self, CLANG, GXX, LLD, LLVM_TOOLS, OFFLOAD_LINKER, Package};
use crate::process::{CommandExt, cargo};
use crate::project::Project;
use crate::suite;

pub const NEEDS: &[Package] = &[CLANG, LLD, LLVM_TOOLS, OFFLOAD_LINKER, GXX];

const RUSTFLAGS: [&str; 8] = [
    "--cfg=fuzzing",
    "-Cdebug-assertions",
    "-Coverflow-checks",
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
];

pub fn run(project: &Project, seconds: u32) -> Result<()> {
    packages::require(NEEDS)?;
    fuzzer(project, seconds)?.run()
}

/// Builds the fuzzer, seeds its corpus, and returns the command that runs it.
pub fn fuzzer(project: &Project, seconds: u32) -> Result<Command> {
    let target_dir = project.output_dir("fuzz/build")?;
    let host = Command::new("rustc")
        .args(["--print", "host-tuple"])
        .read()?;
    let host = host.trim();
    // Naming the target keeps the instrumentation out of build scripts, which could not link it.
    cargo()
        .args([
            "build",
            "--release",
            "--quiet",
            "--manifest-path",
            "fuzz/Cargo.toml",
        ])
        .args(["--bin", "image", "--target", host, "--target-dir"])
        .arg(&target_dir)
        .env("RUSTFLAGS", RUSTFLAGS.join(" "))
        .run()?;

    let corpus = project.output_dir("fuzz/corpus")?;
    for image in suite::build_kernels(project)? {
        fs::copy(&image, corpus.join(image.file_name().unwrap_or_default()))?;
    }
    let findings = project.output_dir("fuzz/findings")?;
    let mut command = Command::new(target_dir.join(host).join("release/image"));
    command
        .arg(format!("-max_total_time={seconds}"))
        .arg(format!("-artifact_prefix={}/", findings.display()))
        .arg("-timeout=20")
        .arg(corpus);
    Ok(command)
}
