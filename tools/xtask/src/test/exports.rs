//! What our libraries show the dynamic linker.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Context;
use super::outcome::Outcome;
use crate::install::{Abi, Library};
use crate::process::{CommandExt, cargo};

/// Symbols as `nm` prints them, less the address: `T olInit@@VERS1.0`.
type Exports = BTreeSet<String>;

pub fn all(context: &Context, outcome: &mut Outcome) -> Result<()> {
    for abi in Abi::ALL {
        let library = context.library(abi)?;
        let name = format!("{} exports what is described", library.name);
        outcome.check(&name, equal(&exported(&library)?, &described(abi)?));
        outcome.check(
            &format!("{} has its soname", library.name),
            has_soname(&library),
        );
    }
    let ours = exported(&context.library(Abi::V22)?)?;
    outcome.check(
        "abi-22 exports what LLVM 22 does",
        equal(&ours, &exported(&Library::llvm())?),
    );
    Ok(())
}

fn exported(library: &Library) -> Result<Exports> {
    let listing = Command::new("nm")
        .args(["-D", "--defined-only"])
        .arg(library.file())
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

fn has_soname(library: &Library) -> Result<()> {
    let section = Command::new("readelf")
        .arg("--dynamic")
        .arg(library.file())
        .read()?;
    let entry = section
        .lines()
        .find(|line| line.contains("(SONAME)"))
        .unwrap_or("no soname");
    ensure!(
        entry.contains(&format!("[{}]", library.abi.soname())),
        "{entry}"
    );
    Ok(())
}
