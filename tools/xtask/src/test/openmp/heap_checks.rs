//! AddressSanitizer and Valgrind on a region that overruns a mapped array on the host device.

use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use super::{Context, build};
use crate::install::Abi;
use crate::openmp::programs::Device;
use crate::packages::{Package, SANITIZERS, VALGRIND};
use crate::process::{CommandExt, wrapped};
use crate::project::read_text;
use crate::test::checks::Checks;

pub const NEEDS: &[Package] = &[SANITIZERS, VALGRIND];

const SOURCE: &str = "conformance/openmp/standalone/overrun.c";

pub fn all(context: &Context, checks: &mut Checks) -> Result<()> {
    let library = context.library(Abi::V22)?;
    let build = build(context, Abi::V22, Device::Host, &library)?;
    let line = read_text(SOURCE)?
        .lines()
        .position(|line| line.ends_with("// The write."));
    let place = format!("overrun.c:{}", line.context("the write is not marked")? + 1);
    let check = |mut command: Command, finding: &str| {
        command.load_from(std::slice::from_ref(&library.dir));
        let correct = command.arg("1000").output()?;
        ensure!(
            correct.status.success(),
            "it blames a correct run: {}",
            String::from_utf8_lossy(&correct.stderr)
        );
        let report = String::from_utf8(command.arg("1001").output()?.stderr)?;
        ensure!(
            report.contains(finding) && report.contains(&place),
            "it says {report:?}"
        );
        Ok(())
    };

    // Debian's Valgrind cannot read DWARF 5.
    let program = build.standalone(
        "overrun",
        "-valgrind",
        [&["-gdwarf-4", "-fno-vectorize"], &[]],
    )?;
    let valgrind = wrapped(&["valgrind", "--quiet", "--error-exitcode=99"], &program);
    checks.check("Valgrind finds the write", check(valgrind, "Invalid write"));

    let runtime = Command::new("clang-22")
        .arg("-print-file-name=libclang_rt.asan-x86_64.so")
        .read()?;
    let runtime = runtime.trim();
    let linking = [runtime, "-Xoffload-linker", runtime];
    let mut sanitized =
        Command::new(build.standalone("overrun", "-asan", [&["-fsanitize=address"], &linking])?);
    sanitized
        .env("LD_PRELOAD", runtime)
        .env("ASAN_OPTIONS", "detect_leaks=0");
    checks.check(
        "AddressSanitizer finds the write",
        check(sanitized, "heap-buffer-overflow"),
    );
    Ok(())
}
