//! OpenMP constructs, timed on the host device. `tools/bench/openmp_cases.c` has the operations.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::slice;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::driver::Driver;
use super::program::{Counts, SIMULATOR_HEADERS, read_figures};
use super::{callgrind, compared, listed, sorted_rounds};
use crate::compile::Compiler;
use crate::hsa_simulator;
use crate::install::Library;
use crate::openmp::{programs::Device, toolchain};
use crate::packages::{self, CLANG, LLVM_OFFLOAD, OFFLOAD_LINKER, OPENMP, VALGRIND};
use crate::process::{CommandExt, wrapped};
use crate::project::{Project, files};

const ROUNDS: usize = 21;
const TIMED_MILLISECONDS: &str = "20";
const COUNTED_OPERATIONS: u32 = 2_000;

pub struct Case {
    operation: &'static str,
    about: &'static str,
    measure: fn(&mut Command) -> Result<f64>,
}

impl Case {
    pub fn name(&self) -> String {
        format!("openmp-{}", self.operation)
    }
}

const fn repeated(operation: &'static str, about: &'static str) -> Case {
    Case {
        operation,
        about,
        measure: nanoseconds_per_operation,
    }
}

pub const CASES: &[Case] = &[
    repeated("empty", "Empty target region, ns"),
    repeated("present", "Region with eight present maps, ns"),
    repeated("tofrom", "Region with 64 bytes `tofrom`, ns"),
    repeated(
        "enter-exit",
        "Enter and exit data among 10,000 live mappings, ns",
    ),
    repeated("update", "64-byte update, ns"),
    repeated("reduction", "Teams reduction, ns"),
    Case {
        operation: "startup",
        about: "Process start to first region and exit, µs",
        measure: microseconds_to_exit,
    },
];

pub fn print(project: &Project, ours: &Library, cases: &[&Case]) -> Result<()> {
    let llvm = &Library::llvm();
    let program = build(project, Device::Host)?;
    for library in [llvm, ours] {
        require_loads(&program, library)?;
    }

    println!("\nOpenMP on the host device, as medians of {ROUNDS} interleaved rounds.");
    println!("Each cell is LLVM 22 → ours, with LLVM's figure divided by ours in brackets.\n");
    println!("| Case | Time | One thread | Two threads | Two against one | Spread |");
    println!("|---|---|--:|--:|--:|--:|");
    let runs = [(llvm, "1"), (ours, "1"), (llvm, "2"), (ours, "2")];
    for case in cases {
        let rounds = sorted_rounds(&runs, ROUNDS, |(library, threads)| {
            (case.measure)(command(&[], &program, library).args([case.operation, threads]))
        })?;
        let medians: Vec<_> = rounds.iter().map(|times| times[ROUNDS / 2]).collect();
        let (one, two) = medians.split_at(2);
        let spread = rounds.iter().map(|times| spread(times)).fold(0.0, f64::max);
        println!(
            "| {} | {} | {} | {} | {} | {:.0}% |",
            case.name(),
            case.about,
            compared(one, 0),
            compared(two, 0),
            listed(&[two[0] / one[0], two[1] / one[1]], 1),
            100.0 * spread
        );
    }
    Ok(())
}

/// Our cost for one operation, with this many mappings alive in a case that has any.
pub fn counts(
    project: &Project,
    ours: &Library,
    device: Device,
    operation: &str,
    mappings: u32,
) -> Result<Counts> {
    let (program, driver) = (build(project, device)?, Driver::Hsa.build(project)?);
    let profile = program.with_extension(format!("{operation}.callgrind"));
    let (totals, [requests]) = callgrind::count(&profile, Driver::Hsa, |wrapper| {
        let counts = [COUNTED_OPERATIONS, mappings].map(|count| count.to_string());
        let mut command = command(wrapper, &program, ours);
        command.load_from(&[driver.driver_dir, ours.dir.clone()]);
        read_figures(command.args([operation, "count"]).args(counts))
    })?;
    let instructions = totals.instructions as f64 / f64::from(COUNTED_OPERATIONS);
    Ok(Counts {
        instructions,
        requests,
    })
}

pub fn nanoseconds_per_section(project: &Project, ours: &Library, sections: u32) -> Result<f64> {
    let mut command = command(&[], &build(project, Device::Host)?, ours);
    read_figures(command.args(["sections", &sections.to_string()])).map(|[figure]| figure)
}

/// For the host or the simulated AMD GPU.
fn build(project: &Project, device: Device) -> Result<PathBuf> {
    packages::require(&[CLANG, LLVM_OFFLOAD, OFFLOAD_LINKER, OPENMP, VALGRIND])?;
    let target = match device {
        Device::Host => vec!["-fopenmp-targets=x86_64-pc-linux-gnu".to_owned()],
        _ => vec![
            format!("--offload-arch={}", hsa_simulator::PROCESSOR),
            "-Wno-unused-command-line-argument".into(),
            "-Xoffload-linker".into(),
            toolchain::device_runtime(project, "amdgpu")?
                .display()
                .to_string(),
        ],
    };
    let dir = project.output_dir(&format!("bench/openmp-{}", device.name()))?;
    let simulator = Compiler::host().include(SIMULATOR_HEADERS);
    let compiler =
        Compiler::new("clang-22").flags(["-O2", "-fopenmp", "-fopenmp-version=52", "-nogpulib"]);
    let compiler = compiler
        .flags(target)
        .flags([format!("-DON_GPU={}", u8::from(device != Device::Host))]);
    let mut objects = compiler.objects(&files("tools/bench/openmp_*.c")?, &dir)?;
    objects.extend(simulator.objects(&super::sources(&["simulator"]), &dir)?);
    let libraries = format!("-L{}", Library::llvm().link_dir.display());
    compiler.link_objects(objects, dir.join("bench-openmp"), &[&libraries])
}

fn command(wrapper: &[&str], program: &Path, library: &Library) -> Command {
    let mut command = wrapped(wrapper, program);
    command
        .load_from(slice::from_ref(&library.dir))
        .env("OMP_TARGET_OFFLOAD", "mandatory");
    command
}

/// The libraries share a soname, so a miss would compare one of them with itself.
fn require_loads(program: &Path, library: &Library) -> Result<()> {
    let mut command = command(&[], program, library);
    let loaded = command.env("LD_TRACE_LOADED_OBJECTS", "1").read()?;
    let wanted = library.openmp_file().display().to_string();
    ensure!(
        loaded.contains(&wanted),
        "instead of {wanted}, the benchmark loads\n{loaded}"
    );
    Ok(())
}

fn nanoseconds_per_operation(command: &mut Command) -> Result<f64> {
    read_figures(command.arg(TIMED_MILLISECONDS)).map(|[figure]| figure)
}

fn microseconds_to_exit(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    command.read()?;
    Ok(started.elapsed().as_secs_f64() * 1e6)
}

/// The interquartile range, as a share of the median.
fn spread(sorted: &[f64]) -> f64 {
    let quartile = |which: usize| sorted[sorted.len() * which / 4];
    (quartile(3) - quartile(1)) / quartile(2)
}
