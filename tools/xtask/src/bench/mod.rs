//! `cargo xtask bench`: our host-side cost beside LLVM 22's, as Markdown tables.

mod callgrind;
mod cases;
mod checker;
pub mod counts;
mod driver;
mod growth;
mod openmp;
mod profiler;
mod program;
mod rocr;
pub mod steps;
mod triad;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::install::{Abi, Library, Prefix};
use crate::packages::{self, CLANG, HSA_HEADERS, LLD, LLVM_OFFLOAD, PIP, Package, UNZIP, VALGRIND};
use crate::project::Project;
use cases::{CASES, Case};
use driver::Driver;
use program::Program;

pub const NEEDS: &[Package] = &[CLANG, LLD, HSA_HEADERS, PIP, UNZIP, VALGRIND];

pub const KERNEL: &str = "tools/bench/kernel.c";

const ROUNDS: usize = 9;
const TIMED_OPERATIONS: u32 = 20_000;
const FEW_OPERATIONS: u32 = 1_000;
const UNSYNCED_LAUNCHES: u32 = 1_000_000;

/// A figure for a whole process.
struct ProcessCase {
    name: &'static str,
    about: &'static str,
    unit: &'static str,
    rounds: usize,
    measure: fn(&Program) -> Result<f64>,
}

const PROCESS_CASES: &[ProcessCase] = &[
    ProcessCase {
        name: "threads",
        about: "Launch time with two threads on two queues, against one",
        unit: "times",
        rounds: ROUNDS,
        measure: |program| {
            let time = |operation| program.sample(operation, 5 * TIMED_OPERATIONS);
            Ok(time("two-threads")?.nanoseconds / time("one-thread")?.nanoseconds)
        },
    },
    ProcessCase {
        name: "startup",
        about: "Start a process, find the first GPU, shut down and exit",
        unit: "ms",
        rounds: 5 * ROUNDS,
        measure: |program| Ok(program.startup()?.as_secs_f64() * 1e3),
    },
    ProcessCase {
        name: "memory",
        about: "Memory added by 1,000,000 launches with no sync, the driver's included",
        unit: "MB",
        rounds: 1,
        measure: |program| {
            let each = program.sample("unsynced", UNSYNCED_LAUNCHES)?.bytes;
            Ok(each * f64::from(UNSYNCED_LAUNCHES) / 1e6)
        },
    },
];

/// A table of its own, chosen by one name.
struct Table {
    name: &'static str,
    drivers: &'static [Driver],
    print: fn(&Subjects) -> Result<()>,
}

const TABLES: &[Table] = &[
    Table {
        name: "steps",
        drivers: &[Driver::Rocr],
        print: steps::print,
    },
    Table {
        name: "calls",
        drivers: &[Driver::Rocr],
        print: rocr::print,
    },
    Table {
        name: "lateness",
        drivers: &Driver::SIMULATED,
        print: print_lateness,
    },
    Table {
        name: "growth",
        drivers: &Driver::SIMULATED,
        print: growth::print,
    },
    Table {
        name: "idling",
        drivers: &Driver::SIMULATED,
        print: print_idling,
    },
    Table {
        name: "profiler",
        drivers: &[Driver::Hsa],
        print: |subjects| profiler::print(subjects.project, subjects.ours()),
    },
    Table {
        name: "checker",
        drivers: &[Driver::Hsa],
        print: |subjects| checker::print(subjects.project),
    },
    Table {
        name: "triad",
        drivers: &[Driver::Hsa],
        print: |subjects| triad::print(subjects.project),
    },
];

/// What a table can measure.
struct Subjects<'a> {
    project: &'a Project,
    library: Library,
    driver: Driver,
    with_hip: bool,
    ours_23: Program,
    /// The ABI 22 program on LLVM's library, then on ours.
    both: [Program; 2],
}

impl Subjects<'_> {
    fn ours(&self) -> &Program {
        &self.both[1]
    }
}

pub fn sources(names: &[&str]) -> Vec<PathBuf> {
    names
        .iter()
        .map(|name| format!("tools/bench/{name}.c").into())
        .collect()
}

/// What a filter picks on one driver.
struct Selection {
    driver: Driver,
    cases: Vec<&'static Case>,
    process_cases: Vec<&'static ProcessCase>,
    tables: Vec<&'static Table>,
}

impl Selection {
    fn of(driver: Driver, filter: &str) -> Self {
        let is_chosen = |name| driver.qualify(name).contains(filter);
        // Below AMD's runtime, a time is mostly the simulator's wait for a doorbell.
        let is_timed = Driver::SIMULATED.contains(&driver);
        let is_offered = |table: &Table| table.drivers.contains(&driver);
        Self {
            driver,
            cases: CASES
                .iter()
                .filter(|it| is_timed && it.name(driver).contains(filter))
                .collect(),
            process_cases: PROCESS_CASES
                .iter()
                .filter(|it| is_timed && is_chosen(it.name))
                .collect(),
            tables: TABLES
                .iter()
                .filter(|it| is_offered(it) && is_chosen(it.name))
                .collect(),
        }
    }

    fn names(&self) -> Vec<String> {
        let others = self.process_cases.iter().map(|case| case.name);
        let others = others.chain(self.tables.iter().map(|table| table.name));
        let cases = self.cases.iter().map(|case| case.name(self.driver));
        cases
            .chain(others.map(|name| self.driver.qualify(name)))
            .collect()
    }
}

pub fn run(project: &Project, filter: &str, with_hip: bool) -> Result<()> {
    let mut selections = Vec::from(Driver::ALL.map(|driver| Selection::of(driver, filter)));
    selections.retain(|selection| !selection.names().is_empty());
    let openmp_cases: Vec<_> = openmp::CASES
        .iter()
        .filter(|case| case.name().contains(filter))
        .collect();
    let names = Driver::ALL
        .into_iter()
        .flat_map(|driver| Selection::of(driver, "").names());
    let names = names.chain(openmp::CASES.iter().map(openmp::Case::name));
    ensure!(
        selections.len() + openmp_cases.len() > 0,
        "no case matches `{filter}`; the cases are {}",
        names.collect::<Vec<_>>().join(", ")
    );

    let prefix = Prefix::stage(project)?;
    for selection in selections {
        print_api(project, &prefix, selection, with_hip)?;
    }
    if !openmp_cases.is_empty() {
        openmp::print(project, &prefix.library(Abi::V22), &openmp_cases)?;
    }
    Ok(())
}

fn print_api(
    project: &Project,
    prefix: &Prefix,
    selection: Selection,
    with_hip: bool,
) -> Result<()> {
    let Selection {
        driver,
        cases,
        process_cases,
        tables,
    } = selection;
    packages::require(&[NEEDS, &[LLVM_OFFLOAD]].concat())?;
    let ours = Program::build(project, &prefix.library(Abi::V22), driver)?;
    let both = [ours.on(&Library::llvm()), ours];
    let ours_23 = [Program::build(project, &prefix.library(Abi::V23), driver)?];

    println!(
        "\nHost-side cost on the simulated {}, which completes work without executing it.",
        driver.title()
    );
    println!("Each cell is LLVM 22 → ours, with LLVM's figure divided by ours in brackets.");
    if !cases.is_empty() {
        println!("Times are medians of {ROUNDS} interleaved rounds, and include the driver's.");
        println!(
            "Instructions are callgrind's count, on all threads, outside the driver and the benchmark."
        );
        println!(
            "Queues are synced after every 100 operations; a busy one finishes nothing until then."
        );
        println!(
            "\n| Case | Per operation | Time, ns | Instructions | Number of {} |\n|---|---|--:|--:|--:|",
            driver.unit()
        );
    }
    for case in cases {
        print_case(
            case,
            driver,
            if case.abi == Abi::V22 {
                &both
            } else {
                &ours_23
            },
        )?;
    }
    if !process_cases.is_empty() {
        println!("\n| Case | Per process | Figure | Unit |\n|---|---|--:|---|");
    }
    for case in process_cases {
        let figures = compared(&medians(&both, case.rounds, case.measure)?, 1);
        println!(
            "| {} | {} | {figures} | {} |",
            driver.qualify(case.name),
            case.about,
            case.unit
        );
    }
    let (library, [ours_23]) = (prefix.library(Abi::V22), ours_23);
    let subjects = Subjects {
        project,
        library,
        driver,
        with_hip,
        ours_23,
        both,
    };
    tables.iter().try_for_each(|table| (table.print)(&subjects))
}

fn print_lateness(subjects: &Subjects) -> Result<()> {
    println!(
        "\n| Work takes, ms | From its end to the sync's, µs | Use of a core, % |\n|--:|--:|--:|"
    );
    for microseconds in [300, 1_000, 10_000, 50_000, 4_000_000] {
        let [llvm, ours] = subjects.both.each_ref().map(|it| it.lateness(microseconds));
        let (llvm, ours) = (llvm?, ours?);
        let (late, used) = ([llvm[0], ours[0]], [100.0 * llvm[1], 100.0 * ours[1]]);
        let milliseconds = f64::from(microseconds) / 1e3;
        println!(
            "| {milliseconds} | {} | {} |",
            listed(&late, 0),
            listed(&used, 0)
        );
    }
    Ok(())
}

fn print_idling(subjects: &Subjects) -> Result<()> {
    let [llvm, ours] = &subjects.both;
    let (llvm, ours) = (llvm.idle()?, ours.idle()?);
    println!("\n| A second without work, the driver's threads included | Figure |\n|---|--:|");
    println!(
        "| Processor time, µs | {} |",
        listed(&[llvm[0] / 1e3, ours[0] / 1e3], 0)
    );
    println!("| Wake-ups | {} |", listed(&[llvm[1], ours[1]], 0));
    Ok(())
}

/// `programs` ends with ours, so that ours is the profile that stays on disk.
fn print_case(case: &Case, driver: Driver, programs: &[Program]) -> Result<()> {
    // Where each operation waits for the simulator's thread, fewer take as long.
    let waits = programs[0]
        .sample(case.operation, FEW_OPERATIONS)?
        .nanoseconds
        > 10e3;
    let count = if waits {
        FEW_OPERATIONS
    } else {
        TIMED_OPERATIONS
    };
    let times = medians(programs, ROUNDS, |program| {
        Ok(program.sample(case.operation, count)?.nanoseconds)
    })?;
    let counts = programs
        .iter()
        .map(|program| program.counts(case.operation));
    let counts = counts.collect::<Result<Vec<_>>>()?;
    let instructions: Vec<_> = counts.iter().map(|counts| counts.instructions).collect();
    let requests: Vec<_> = counts.iter().map(|counts| counts.requests).collect();
    println!(
        "| {} | {} | {} | {} | {} |",
        case.name(driver),
        case.about,
        compared(&times, 0),
        compared(&instructions, 0),
        listed(&requests, 2)
    );
    Ok(())
}

fn medians(
    programs: &[Program],
    rounds: usize,
    measure: impl Fn(&Program) -> Result<f64>,
) -> Result<Vec<f64>> {
    let figures = sorted_rounds(programs, rounds, measure)?;
    Ok(figures.iter().map(|sorted| sorted[rounds / 2]).collect())
}

/// Takes turns between the programs, so that a slow spell of the machine hits them alike.
fn sorted_rounds<P>(
    programs: &[P],
    rounds: usize,
    measure: impl Fn(&P) -> Result<f64>,
) -> Result<Vec<Vec<f64>>> {
    let mut figures = vec![Vec::new(); programs.len()];
    for _ in 0..rounds {
        for (program, figures) in programs.iter().zip(&mut figures) {
            figures.push(measure(program)?);
        }
    }
    for figures in &mut figures {
        figures.sort_by(f64::total_cmp);
    }
    Ok(figures)
}

fn listed(figures: &[f64], decimals: usize) -> String {
    let texts: Vec<_> = figures
        .iter()
        .map(|figure| format!("{figure:.decimals$}"))
        .collect();
    texts.join(" → ")
}

fn compared(figures: &[f64], decimals: usize) -> String {
    match figures {
        [llvm, ours] if *ours > 0.0 => {
            format!("{} ({:.1}×)", listed(figures, decimals), llvm / ours)
        }
        _ => listed(figures, decimals),
    }
}
