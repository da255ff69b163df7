//! The test programs of `conformance/tests/`, and `cargo xtask test`, which runs them with the rest.

mod bundle;
mod cases;
mod checker;
mod checks;
mod cli;
mod differences;
mod dist;
mod examples;
mod exports;
mod groups;
mod installed;
mod lists;
mod manual;
mod openmp;
mod product;
mod profile;
mod rust_api;
mod simulator;
mod structure;
mod suite;
mod tuning;
mod user;

use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::install::{Abi, Profile};
use crate::nvidia;
use crate::openmp::toolchain;
use crate::packages::{
    self, CLANG, HSA_HEADERS, LLD, LLVM_HEADERS, LLVM_TOOLS, OFFLOAD_LINKER, Package, VALGRIND,
};
use crate::process::cargo;
use crate::project::Project;
use groups::{Context, Group, Threads};

const SIMULATED_GPU: &[Package] = &[CLANG, LLD, LLVM_TOOLS, OFFLOAD_LINKER, HSA_HEADERS];

pub fn cases(target_tmpdir: &str) -> ExitCode {
    let groups = [
        suite::basic(Abi::V23),
        openmp::basic(),
        simulator::groups(),
        differences::groups(),
    ];
    groups::main(target_tmpdir, Profile::Quick, Threads::Any, groups)
}

pub fn extended(target_tmpdir: &str) -> ExitCode {
    let groups = [
        suite::extended(),
        openmp::extended(),
        openmp::matrix::groups(),
        rust_api::groups(),
    ];
    groups::main(target_tmpdir, Profile::Quick, Threads::Any, groups)
}

pub fn rocr(target_tmpdir: &str) -> ExitCode {
    let groups = [suite::on_rocr(), openmp::on_rocr(), profile::on_rocr()];
    groups::main(target_tmpdir, Profile::Quick, Threads::Any, groups)
}

pub fn shipped(target_tmpdir: &str) -> ExitCode {
    let groups = [suite::basic(Abi::V22), openmp::basic()];
    groups::main(target_tmpdir, Profile::Release, Threads::Any, groups)
}

/// These build as they go, into directories that they share.
pub fn product(target_tmpdir: &str) -> ExitCode {
    let groups = [profile::groups(), suite::valgrind(), product::groups()];
    groups::main(target_tmpdir, Profile::Release, Threads::One, groups)
}

pub(crate) fn run(project: &Project, filters: &[String]) -> Result<()> {
    set_up(project);
    // Two colons make a word the name of a group, and so spare the others from being built.
    let as_filter = |word: &String| match word.contains(['.', ':']) {
        true => word.clone(),
        false => format!("{word}::"),
    };
    let mut filters: Vec<_> = filters.iter().map(|word| Some(as_filter(word))).collect();
    if filters.is_empty() {
        filters.push(None);
    }
    let slow = ["extended", "rocr", "shipped", "product"].map(|name| vec!["--test", name]);
    let mut have_passed = true;
    for targets in [Vec::new()].iter().chain(&slow) {
        for filter in &filters {
            let mut command = cargo();
            command.args(["test", "--workspace", "--no-fail-fast"]);
            command.args(targets).args(["--", "--format=terse"]);
            have_passed &= command.args(filter).status()?.success();
        }
    }
    ensure!(have_passed, "some tests failed");
    Ok(())
}

/// What cannot be had leaves its tests ignored, or in CI failing.
fn set_up(project: &Project) {
    let needs = [
        SIMULATED_GPU,
        nvidia::HEADER_NEEDS,
        openmp::NEEDS,
        &product::needs(),
        &[LLVM_HEADERS, VALGRIND],
    ];
    let results = [
        packages::require(&needs.concat()),
        nvidia::include_dir(project).map(drop),
        nvidia::nvtx_dir(project).map(drop),
        nvidia::bin_dir(project).map(drop),
        toolchain::fetch_all(project),
        crate::rocr::fetch(project).map(drop),
        crate::rocr::fetch_device_library(project).map(drop),
    ];
    for error in results.into_iter().filter_map(Result::err) {
        eprintln!("warning: {error:#}");
    }
}
