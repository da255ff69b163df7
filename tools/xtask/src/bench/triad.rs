//! A stream triad on the host device, against the same loop under `omp parallel for`.

use std::path::Path;
use std::process::Command;
use std::slice;

use anyhow::{Context, Result};

use crate::compile::Compiler;
use crate::install::{Abi, Prefix};
use crate::packages::{self, CLANG, OPENMP};
use crate::process::CommandExt;
use crate::project::Project;

/// Each is for both sides.
const BUILDS: [(&str, &str); 3] = [("gcc", "-O2"), ("gcc", "-O3"), ("clang-22", "-O2")];
/// Elements and rounds. On a busy machine, few short rounds get every core.
const SIZES: [(u32, usize); 2] = [(1 << 20, 201), (1 << 23, 41)];

pub fn print(project: &Project) -> Result<()> {
    packages::require(&[CLANG, OPENMP])?;
    let library = Prefix::stage(project)?.library(Abi::V23);
    println!("\nA triad on the host, in interleaved rounds. Times are in µs.");
    println!("Each cell is `omp parallel for` → kernel.h, with the second divided by the first.\n");
    println!("| Built with | Three arrays of | Fastest | Median |\n|---|--:|--:|--:|");
    for (name, level) in BUILDS {
        let dir = project.output_dir(&format!("bench/triad/{name}{level}"))?;
        let compiler = Compiler::new(name).flags([level]).include(&library.headers);
        let source = |name| Path::new("tools/bench").join(name);
        let image = compiler.clone().shared();
        let image = image.step(&source("triad_kernel.c"), dir.join("triad.so"), &[]);
        let program = compiler.flags(["-fopenmp"]).library_dir(&library.link_dir);
        let program = program.step(&source("triad.c"), dir.join("triad"), &["-loffload"]);
        let (image, program) = (image.build()?, program.build()?);
        for (elements, rounds) in SIZES {
            let mut command = Command::new(&program);
            command.load_from(slice::from_ref(&library.dir));
            // Clang's OpenMP threads would otherwise spin through the kernel's whole turn.
            command.env("KMP_BLOCKTIME", "5").arg(&image);
            command.args([elements.to_string(), rounds.to_string()]);
            let [openmp, kernel] = sorted_times(&command.read()?)?;
            let cell = |rank: usize| {
                let (openmp, kernel) = (openmp[rank] / 1e3, kernel[rank] / 1e3);
                format!("{openmp:.0} → {kernel:.0} ({:.2}×)", kernel / openmp)
            };
            let mebibytes = (elements as usize * size_of::<f64>()) >> 20;
            let (fastest, median) = (cell(0), cell(rounds / 2));
            println!("| `{name} {level}` | {mebibytes} MiB | {fastest} | {median} |");
        }
    }
    Ok(())
}

fn sorted_times(printed: &str) -> Result<[Vec<f64>; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for (index, word) in printed.split_whitespace().enumerate() {
        let time = word.parse();
        times[index % 2].push(time.with_context(|| format!("the triad printed {word:?}"))?);
    }
    for side in &mut times {
        side.sort_by(f64::total_cmp);
    }
    Ok(times)
}
