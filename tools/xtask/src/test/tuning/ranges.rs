//! ROCTx, through a stand-in for its library, and NVTX, through NVIDIA's own header.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Setup, fields, launches, same};
use crate::compile::Compiler;
use crate::nvidia;
use crate::process::CommandExt;

const SOURCE: &str = "crates/cli/tests/programs/ranges.c";
const STEP: &str = "step <\"1\">";

fn build(
    compiler: Compiler,
    flags: &[String],
    output: PathBuf,
    libraries: &[&str],
) -> Result<PathBuf> {
    compiler
        .flags(flags)
        .link(&[SOURCE.into()], output, libraries)
}

/// Returns what the tool printed.
fn check(setup: &Setup, dir: &Path, program: &Path, tool: &Path) -> Result<String> {
    let traces = tempfile::tempdir_in(dir)?;
    let (output, report) = setup.profile(dir, |it| {
        it.env("NVTX_INJECTION64_PATH", tool)
            .arg("--dir")
            .arg(traces.path())
            .arg(program)
    })?;
    let expected = json!([["never ended", 1], ["ready", 1], [STEP, 2], ["warm-up", 1]]);
    same(fields(&report["ranges"], &["name", "count"]), expected)?;
    for (name, expected) in [("warm-up", 1), (STEP, 4), ("never ended", 1)] {
        let part = setup
            .offload(dir, &["report", "--json", "--range", name])
            .arg(traces.path())
            .read()?;
        let part: Value = part.parse()?;
        same(
            json!([name, launches(&part), part["devices"][0]["allocations"]]),
            json!([name, expected, expected]),
        )?;
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn reaches_the_tool(printed: &str) -> Result<()> {
    let expected = format!("start warm-up\nstop\nmark ready\npush {STEP}\npop\npush {STEP}\npop\n");
    ensure!(printed.starts_with(&expected), "the tool got:\n{printed}");
    Ok(())
}

pub fn roctx(setup: &Setup, dir: &Path) -> Result<()> {
    for name in ["libroctx64.so.4", "librocprofiler-sdk-roctx.so.1"] {
        let library = build(
            Compiler::host().shared(),
            &["-DTOOL".into()],
            dir.join(name),
            &[],
        )?;
        let program = build(
            Compiler::openmp_on_host(),
            &[],
            dir.join(format!("{name}.user")),
            &[&library.to_string_lossy()],
        )?;
        reaches_the_tool(&check(setup, dir, &program, "".as_ref())?)?;
    }
    Ok(())
}

pub fn nvtx(setup: &Setup, dir: &Path) -> Result<()> {
    let headers = nvidia::nvtx_dir(setup.project)?;
    symlink(&headers, dir.join("nvtxDetail"))?;
    let flags = [
        "-DNVTX".into(),
        format!("-isystem{}", headers.display()),
        format!("-isystem{}", dir.display()),
    ];
    let program = build(Compiler::openmp_on_host(), &flags, dir.join("program"), &[])?;
    check(setup, dir, &program, "".as_ref())?;
    let tool = Compiler::host()
        .shared()
        .flags(["-DTOOL", "-DNVTX_NO_IMPL"]);
    let tool = build(tool, &flags, dir.join("tool.so"), &[])?;
    reaches_the_tool(&check(setup, dir, &program, &tool)?)
}
