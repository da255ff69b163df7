//! The OpenMP suite, on the host device and the simulated GPUs.

pub mod heap_checks;
pub mod matrix;
mod messages;
mod tool;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use runner::cases::Runner;
use testing::Trial;

use super::cases::{self, Expectations, Subject};
use super::installed::loads;
use super::{Context, Group, SIMULATED_GPU};
use crate::install::{Abi, Library};
pub use crate::openmp::programs::NEEDS;
use crate::openmp::programs::{Build, Device, Optimisation};
use crate::openmp::toolchain::{LIBOMP_SONAME, Libomp};
use crate::packages;
use crate::process::CommandExt;
use crate::rocr::{self, Rocr};
use crate::{cuda_simulator, hsa_simulator};

const DEVICES: [Device; 3] = [Device::Host, Device::Amdgpu, Device::Cuda];

/// Programs that were linked with LLVM's library run on ours as they are.
pub fn basic() -> Vec<Group> {
    let group = |device: Device| {
        let name = format!("openmp::{}", device.name());
        Group::new(name, move |context, prefix| {
            let mut programs = build(context, Abi::V22, device, &Library::llvm())?.programs()?;
            let (v22, v23) = (context.library(Abi::V22)?, context.library(Abi::V23)?);
            programs.extend(build(context, Abi::V22, device, &v23)?.plugin()?);
            let expectations = Expectations::read("openmp", device.name(), Subject::Pinned)?;
            on_ours(context, prefix, &programs, &v22, Libomp::V19, expectations)
        })
    };
    DEVICES.map(group).into()
}

pub fn extended() -> Vec<Group> {
    let mut groups = Vec::new();
    for (clang, soname) in [
        (Abi::V22, Abi::V23),
        (Abi::V23, Abi::V22),
        (Abi::V23, Abi::V23),
    ] {
        let name = format!("openmp::clang{}::soname{}", clang.number(), soname.number());
        groups.push(Group::new(name, move |context, prefix| {
            let library = context.library(soname)?;
            let programs = build(context, clang, Device::Host, &library)?.programs()?;
            let expectations = Expectations::read("openmp", "host", Subject::Ours)?;
            on_ours(
                context,
                prefix,
                &programs,
                &library,
                Libomp::V19,
                expectations,
            )
        }));
    }
    for device in DEVICES {
        let name = format!("llvm::openmp::{}", device.name());
        groups.push(Group::new(name, move |context, prefix| {
            let llvm = Library::llvm();
            let programs = build(context, Abi::V22, device, &llvm)?.programs()?;
            let expectations = Expectations::read("openmp", device.name(), Subject::Llvm)?;
            // What LLVM leaks is not ours to test.
            let runner = runner(context, &llvm, false)?;
            cases::trials(prefix, runner, &programs, expectations, |_| true)
        }));
    }
    groups.extend([Device::Host, Device::Amdgpu].map(messages::group));
    groups.extend([Device::Host, Device::Amdgpu].map(tool::group));
    groups
}

pub fn on_rocr() -> Vec<Group> {
    let group = |name: &str, subject| {
        Group::new(name, move |context, prefix| {
            let programs =
                build(context, Abi::V22, Device::Amdgpu, &Library::llvm())?.programs()?;
            let library = match subject {
                Subject::Llvm => Library::llvm(),
                _ => context.library(Abi::V22)?,
            };
            let stack = Rocr::Recent.stack(context.project)?;
            let mut runner =
                Runner::new(stack.gpu().search_path(&library), subject != Subject::Llvm);
            runner.settings.extend(stack.settings);
            // Some cases use a GPU of each vendor.
            runner
                .search_path
                .insert(0, cuda_simulator::build(context.project)?);
            let expectations = Expectations::read("openmp", rocr::LISTED_AS, subject)?;
            cases::trials(prefix, runner, &programs, expectations, |_| true)
        })
    };
    vec![
        group("rocr::openmp", Subject::Pinned),
        group("rocr::llvm::openmp", Subject::Llvm),
    ]
}

fn build<'a>(
    context: &Context,
    clang: Abi,
    device: Device,
    with: &'a Library,
) -> Result<Build<'a>> {
    packages::need(&[SIMULATED_GPU, NEEDS].concat())?;
    Ok(Build {
        project: context.project,
        clang,
        optimisation: Optimisation::Full,
        device,
        processors: device.simulated(),
        linked_with: with,
    })
}

fn runner(context: &Context, library: &Library, is_strict: bool) -> Result<Runner> {
    let search_path = vec![
        hsa_simulator::build(context.project)?,
        cuda_simulator::build(context.project)?,
        library.dir.clone(),
    ];
    Ok(Runner::new(search_path, is_strict))
}

fn on_ours(
    context: &Context,
    prefix: &str,
    programs: &[PathBuf],
    library: &Library,
    libomp: Libomp,
    expectations: Expectations,
) -> Result<Vec<Trial>> {
    let mut runner = runner(context, library, true)?;
    let libomp = libomp.dir(context.project)?;
    runner.search_path.insert(0, libomp.clone());
    // The plugin has no OpenMP in it.
    for program in programs.iter().filter(|it| !it.ends_with("plugin")) {
        for wanted in [library.openmp_file(), libomp.join(LIBOMP_SONAME)] {
            let mut program = Command::new(program);
            program.load_from(&runner.search_path);
            loads(program, &wanted)?;
        }
    }
    cases::trials(prefix, runner, programs, expectations, |_| true)
}
