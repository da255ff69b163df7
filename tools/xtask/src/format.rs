//! Formatting the C sources.

use std::process::Command;

use anyhow::Result;

use crate::packages::{self, CLANG_FORMAT};
use crate::process::CommandExt;
use crate::project::files;

/// Everything but the generated headers.
const SOURCES: [&str; 8] = [
    "conformance/**/*.[ch]pp",
    "conformance/**/*.[ch]",
    "examples/**/*.[ch]",
    "include/offload/kernel.h",
    "include/offload/kernel/*.h",
    "tests/**/*.[ch]",
    "tools/**/*.[ch]pp",
    "tools/**/*.[ch]",
];

pub fn run(check: bool) -> Result<()> {
    packages::require(&[CLANG_FORMAT])?;
    let mode: &[_] = if check {
        &["--dry-run", "--Werror"]
    } else {
        &["-i"]
    };
    for pattern in SOURCES {
        Command::new("clang-format-22")
            .args(mode)
            .args(files(pattern)?)
            .run()?;
    }
    Ok(())
}
