//! The suite under the optimisation levels, host runtimes and back ends that users have.

use std::fs;

use anyhow::{Result, ensure};

use super::{Context, Outcome, build, run_ours};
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

pub fn all(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let (llvm, library) = (Library::llvm(), context.library(V22)?);
    for (optimisation, libomp, clang, device) in ROWS {
        let build = Build {
            optimisation,
            ..build(context, clang, device, &llvm)
        };
        let (flags, device_name) = (optimisation.flags().join(" "), device.name());
        let name = format!(
            "{flags}, libomp {}, clang {}, {device_name}",
            libomp as u32,
            clang.number()
        );
        let programs = build.programs()?;
        let passes = run_ours(context, outcome, &name, &programs, &library, libomp)?;
        let is_as_named = || {
            let has_offloaded = witnesses(device).iter().all(|&name| passes.contains(name));
            ensure!(
                has_offloaded || super::is_filtered(),
                "no region has been seen on the device"
            );
            for program in programs
                .iter()
                .filter(|it| it.ends_with("cases") || it.ends_with("fortran"))
            {
                let is_from_23 =
                    String::from_utf8_lossy(&fs::read(program)?).contains(back_end::MARK);
                ensure!(
                    is_from_23 == ((clang, device) == (V23, Amdgpu)),
                    "{} has the code of another back end",
                    program.display()
                );
            }
            Ok(())
        };
        outcome.check_quietly(&format!("{name} ran what it says"), is_as_named())?;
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
