//! What `offload check --sim` costs, against `offload run --sim`.

use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use super::program::read_figures;
use crate::install::{self, Abi};
use crate::openmp::programs::{self, Build, Device, Optimisation};
use crate::packages;
use crate::project::Project;

const ROUNDS: usize = 9;
const PROGRAMS: [(&str, &str); 4] = [
    (
        "jacobi",
        "40 Jacobi steps on 256 × 256 doubles, with a reduction",
    ),
    ("passes", "Four passes over two arrays of 32 MiB"),
    ("once", "One pass from one such array to the other"),
    (
        "gather",
        "Four passes over two arrays of 8 MiB, in scattered order",
    ),
];

pub fn print(project: &Project) -> Result<()> {
    packages::require(programs::NEEDS)?;
    let dir = project.output_dir("bench")?;
    let prefix = install::install(project, dir.join("prefix"), true)?;
    let build = Build {
        project,
        clang: Abi::V22,
        optimisation: Optimisation::Full,
        device: Device::Amdgpu,
        processors: Device::Amdgpu.simulated(),
        linked_with: &prefix.library(Abi::V22),
    };
    let binary = build.with_offload_api(
        &super::sources(&["checked"]),
        Vec::new(),
        dir.join("checked"),
    )?;
    println!("\n| Program | Elapsed, s | Processor time, s | Bytes added per mapped byte |");
    println!("|---|--:|--:|--:|");
    for (name, about) in PROGRAMS {
        let mut rounds = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (verb, runs) in [&["run"][..], &["check", "-o", "/dev/null"]]
                .iter()
                .zip(&mut rounds)
            {
                let (mut command, started) = (Command::new(prefix.command()), Instant::now());
                command.args(*verb).arg("--sim").arg(&binary).arg(name);
                let [mapped, processor, memory] = read_figures(&mut command)?;
                runs.push([started.elapsed().as_secs_f64(), processor, memory / mapped]);
            }
        }
        let [elapsed, processor, memory] = [0, 1, 2].map(|column| {
            rounds.each_mut().map(|runs| {
                runs.sort_by(|a, b| a[column].total_cmp(&b[column]));
                runs[ROUNDS / 2][column]
            })
        });
        let cell = |[plain, checked]: [f64; 2]| {
            format!("{plain:.2} → {checked:.2} ({:.1}×)", checked / plain)
        };
        println!(
            "| {about} | {} | {} | {:.1} |",
            cell(elapsed),
            cell(processor),
            memory[1] - memory[0]
        );
    }
    Ok(())
}
