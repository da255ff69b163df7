//! The stages that are written in Rust.

use anyhow::Result;

use super::Context;
use super::outcome::{Line, Outcome};
use crate::fuzz::fuzzer;
use crate::nvidia;
use crate::process::{CommandExt, cargo};

const FUZZ_SECONDS: u32 = 20;

pub fn workspace(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let mut command = cargo();
    command.args(["test", "--workspace", "--no-fail-fast"]);
    command.env("CUDA_INCLUDE_DIR", nvidia::include_dir(context.project)?);
    outcome.program("cargo test", &mut command, Line::of_cargo_test)
}

pub fn fuzz(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let result = fuzzer(context.project, FUZZ_SECONDS)?.read().map(drop);
    outcome.check(&format!("{FUZZ_SECONDS} seconds of fuzzing images"), result);
    Ok(())
}
