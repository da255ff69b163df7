//! The licences of the crates that are compiled into the libraries and the command.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{MetadataCommand, Package};

use crate::process::{CommandExt, cargo};
use crate::project::{files_in, read_text};

const INTRODUCTION: &str = "\
Third-party notices

The libraries and the command contain the Rust standard library (copyright The Rust Project
Contributors; MIT OR Apache-2.0) and these crates, whose notices follow.

";
/// What the names of a crate's legal files start with.
const LEGAL_FILES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

pub fn text() -> Result<String> {
    let mut text = INTRODUCTION.to_owned();
    // Many crates have the very same text.
    let mut users = BTreeMap::<String, BTreeSet<String>>::new();
    for package in shipped_crates()? {
        let name = format!("{} {}", package.name, package.version);
        let licence = package.license.as_ref();
        let licence = licence.with_context(|| format!("{name} names no licence"))?;
        writeln!(text, "  {name}: {licence}")?;
        for notice in notices(&package)? {
            users.entry(notice).or_default().insert(name.clone());
        }
    }
    for (notice, names) in users {
        let (rule, names) = ("=".repeat(80), Vec::from_iter(names).join("\n"));
        writeln!(text, "\n{rule}\n{names}\n{rule}\n\n{}", notice.trim_end())?;
    }
    Ok(text)
}

fn shipped_crates() -> Result<Vec<Package>> {
    let tree = cargo()
        .args(["tree", "--edges=normal,no-proc-macro", "--prefix=none"])
        .args(
            [
                "offload-cli",
                "offload-preload",
                "offload-check",
                "abi-*",
                "omptarget-*",
            ]
            .map(|name| format!("--package={name}")),
        )
        .read()?;
    let mut packages = MetadataCommand::new()
        .other_options(["--filter-platform=host-tuple".into()])
        .exec()?
        .packages;
    packages.retain(|package| {
        let entry = format!("{} v{}", package.name, package.version);
        package.source.is_some() && tree.lines().any(|line| line == entry)
    });
    Ok(packages)
}

fn notices(package: &Package) -> Result<Vec<String>> {
    let dir = package.manifest_path.with_file_name("");
    let mut files = files_in(dir.as_ref(), "*")?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let starts = |start| name.to_uppercase().starts_with(start);
        file.is_file() && LEGAL_FILES.into_iter().any(starts)
    });
    ensure!(!files.is_empty(), "{} has no licence file", package.name);
    files.iter().map(read_text).collect()
}
