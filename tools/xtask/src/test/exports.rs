//! What our libraries show the dynamic linker.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Context;
use super::checks::Checks;
use crate::install::{Abi, Library};
use crate::process::{CommandExt, cargo};

/// Symbols as `nm` prints them, less the address: `T olInit@@VERS1.0`.
type Exports = BTreeSet<String>;

/// Both sonames have them, since each runs both compilers' programs.
const OPENMP_23_ADDS: [&str; 2] = ["omp_get_gprivate_limit", "__tgt_register_rpc_callback"];

pub fn all(context: &Context, checks: &mut Checks) -> Result<()> {
    let mut openmp = exported(&Library::llvm().openmp_file())?;
    openmp.extend(OPENMP_23_ADDS.map(|name| format!("T {name}@@VERS1.0")));
    for abi in Abi::ALL {
        let library = context.library(abi)?;
        let name = format!("{} exports what is described", library.name);
        checks.check(&name, equal(&exported(&library.file())?, &described(abi)?));
        checks.check(
            &format!("{} has its soname", library.name),
            has_soname(&library.file(), &abi.soname()),
        );

        let (file, soname) = (library.openmp_file(), abi.openmp_soname());
        checks.check(
            &format!("{soname} exports what LLVM 22's and 23's do"),
            equal(&exported(&file)?, &openmp),
        );
        checks.check(
            &format!("{soname} has its soname"),
            has_soname(&file, &soname),
        );
    }
    let ours = exported(&context.library(Abi::V22)?.file())?;
    checks.check(
        "abi-22 exports what LLVM 22 does",
        equal(&ours, &exported(&Library::llvm().file())?),
    );
    Ok(())
}

fn exported(library: &Path) -> Result<Exports> {
    let listing = Command::new("nm")
        .args(["-D", "--defined-only"])
        .arg(library)
        .read()?;
    let symbols = listing.lines().filter_map(|line| line.split_once(' '));
    Ok(symbols
        .map(|(_address, symbol)| symbol.to_owned())
        .collect())
}

fn described(abi: Abi) -> Result<Exports> {
    let names = cargo()
        .args(["run", "--quiet", "--package", "apigen", "--", "--exports"])
        .arg(abi.number().to_string())
        .read()?;
    Ok(names
        .lines()
        .map(|name| format!("T {name}@@VERS1.0"))
        .collect())
}

fn equal(ours: &Exports, expected: &Exports) -> Result<()> {
    let missing: Vec<_> = expected.difference(ours).collect();
    let extra: Vec<_> = ours.difference(expected).collect();
    ensure!(ours == expected, "missing {missing:?}, extra {extra:?}");
    ensure!(!ours.is_empty(), "nothing is exported");
    Ok(())
}

fn has_soname(library: &Path, soname: &str) -> Result<()> {
    let section = Command::new("readelf")
        .arg("--dynamic")
        .arg(library)
        .read()?;
    let entry = section
        .lines()
        .find(|line| line.contains("(SONAME)"))
        .unwrap_or("no soname");
    ensure!(entry.contains(&format!("[{soname}]")), "{entry}");
    Ok(())
}
