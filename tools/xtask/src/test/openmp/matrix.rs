//! The suite under the optimisation levels, host runtimes and back ends that users have.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Expectations, Group, Subject, build, on_ours};
use crate::install::Abi::{self, V22, V23};
use crate::install::Library;
use crate::openmp::back_end;
use crate::openmp::programs::Build;
use crate::openmp::programs::Device::{self, Amdgpu, Cuda, Host};
use crate::openmp::programs::Optimisation::{self, Full, Light, None};
use crate::openmp::toolchain::Libomp;

/// Every pair of choices is in some row. Each row has C and C++, and those for AMD GPUs Fortran.
const ROWS: [(Optimisation, Libomp, Abi, Device); 13] = [
    (None, Libomp::V19, V22, Amdgpu),
    (None, Libomp::V22, V23, Amdgpu),
    (None, Libomp::V23, V22, Amdgpu),
    (Light, Libomp::V19, V23, Amdgpu),
    (Light, Libomp::V22, V22, Amdgpu),
    (Light, Libomp::V23, V23, Amdgpu),
    (Full, Libomp::V19, V23, Amdgpu),
    (Full, Libomp::V22, V22, Amdgpu),
    (Full, Libomp::V23, V22, Amdgpu),
    (None, Libomp::V23, V22, Host),
    (Light, Libomp::V19, V23, Host),
    (Full, Libomp::V22, V22, Host),
    // Its kernels do not run, so this only shows that an image with an RPC client loads.
    (Light, Libomp::V23, V22, Cuda),
];

/// The cases that fail if their region falls back to the host.
fn witnesses(device: Device) -> &'static [&'static str] {
    const IN_C: &str = "devices.are_counted_with_the_host_last";
    match device {
        Host => &[IN_C],
        Amdgpu => &[IN_C, "fortran.regions_run_on_the_device"],
        Cuda => &["nvidia.a_trap_ends_the_program"],
    }
}

pub fn groups() -> Vec<Group> {
    let group = |(optimisation, libomp, clang, device): (Optimisation, Libomp, Abi, Device)| {
        let name = format!(
            "matrix::{}::libomp{}::clang{}::{}",
            optimisation.flags()[0].trim_start_matches('-'),
            libomp as u32,
            clang.number(),
            device.name()
        );
        Group::new(name, move |context, prefix| {
            let (llvm, library) = (Library::llvm(), context.library(V22)?);
            let build = Build {
                optimisation,
                ..build(context, clang, device, &llvm)?
            };
            let programs = build.programs()?;
            check_back_end(&programs, (clang, device) == (V23, Amdgpu))?;
            let expectations = Expectations::read("openmp", device.name(), Subject::Ours)?;
            let trials = on_ours(context, prefix, &programs, &library, libomp, expectations)?;
            for name in witnesses(device) {
                let is_there = trials.iter().any(|trial| trial.name().ends_with(name));
                ensure!(is_there, "without {name}, the regions may run on the host");
            }
            Ok(trials)
        })
    };
    ROWS.map(group).into()
}

fn check_back_end(programs: &[PathBuf], is_23: bool) -> Result<()> {
    let is_large = |program: &&PathBuf| program.ends_with("cases") || program.ends_with("fortran");
    for program in programs.iter().filter(is_large) {
        ensure!(
            String::from_utf8_lossy(&fs::read(program)?).contains(back_end::MARK) == is_23,
            "{} has the code of another back end",
            program.display()
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn check_pairs(devices: &[Device]) {
        let rows = ROWS.iter().filter(|row| devices.contains(&row.3));
        let rows: Vec<_> = rows
            .map(|&(a, b, c, d)| [a as usize, b as usize, c as usize, d as usize])
            .collect();
        let choices = [3, 3, 2, devices.len()];
        for second in 0..choices.len() {
            for first in 0..second {
                let pairs: BTreeSet<_> = rows.iter().map(|row| (row[first], row[second])).collect();
                assert_eq!(
                    pairs.len(),
                    choices[first] * choices[second],
                    "columns {first} and {second}"
                );
            }
        }
    }

    #[test]
    fn every_pair_of_choices_is_in_a_row_for_each_language() {
        check_pairs(&[Amdgpu, Host]);
        check_pairs(&[Amdgpu]);
    }
}
