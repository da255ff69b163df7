//! The command of a bundle: tests and measures the GPU of this machine, and writes one report.

mod benchmark;
mod conformance;
mod gpu;
mod openmp;
mod programs;
mod report;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use runner::layout::Layout;
use runner::process::CommandExt;

use gpu::{Backend, Gpu, Survey};
use report::Report;

/// Past this, processes only queue up in the driver.
const MOST_USEFUL_JOBS: usize = 6;

/// Tests and measures liboffload on this machine's first GPU, and writes one report.
/// The exit status is 1 if anything failed, and 2 if nothing could run.
#[derive(Parser)]
#[command(name = "run")]
struct Options {
    /// The parts to run [default: all]
    #[arg(value_name = "PART")]
    parts: Vec<Part>,
    /// Run fewer and smaller tests, and fewer rounds of the benchmark
    #[arg(long)]
    quick: bool,
    /// Run only the tests and benchmark rows whose name contains one of these
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    filter: Vec<String>,
    /// Use the bundle's simulated driver in place of a GPU
    #[arg(long, value_name = "DRIVER")]
    simulate: Option<Backend>,
    /// Where LLVM 22's libLLVMOffload.so.22.1 is, for the benchmark [default: /usr/lib/llvm-22/lib]
    #[arg(long, value_name = "DIR")]
    llvm: Option<PathBuf>,
    /// How many tests run at once [default: one for each core, up to 6]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=64))]
    jobs: Option<u16>,
    /// Where the report goes
    #[arg(long, value_name = "FILE", default_value = "report.md")]
    report: PathBuf,
}

/// In the order in which they run. The timed ones are first, since some tests make the GPU fault.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Programs,
    Benchmark,
    Conformance,
    Openmp,
}

/// What the parts share.
struct Session<'a> {
    options: &'a Options,
    layout: Layout,
    search_path: Vec<PathBuf>,
    gpu: &'a Gpu,
}

impl Session<'_> {
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.load_from(&self.search_path);
        command
    }

    fn is_chosen(&self, name: &str) -> bool {
        let filter = &self.options.filter;
        filter.is_empty() || filter.iter().any(|text| name.contains(text))
    }

    fn jobs(&self) -> usize {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let jobs = self.options.jobs.map(usize::from);
        jobs.unwrap_or(cores.min(MOST_USEFUL_JOBS))
    }

    /// The benchmark's kernel. If there is one, the OpenMP programs have an image too.
    fn image(&self) -> Result<PathBuf> {
        self.gpu.choose_image(&self.layout.benchmark_kernels())
    }
}

fn main() -> ExitCode {
    run(&Options::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn run(options: &Options) -> Result<ExitCode> {
    let started = Instant::now();
    let layout = Layout(env::current_exe()?.parent().context("no folder")?.into());
    let version = fs::read_to_string(layout.version())
        .with_context(|| format!("{} is not a bundle", layout.0.display()))?;
    anyhow::ensure!(
        !layout.0.to_string_lossy().contains([':', ';']),
        "the loader cannot search {}: move it to a path without `:` or `;`",
        layout.0.display()
    );
    let mut search_path = vec![layout.libraries()];
    search_path.extend(options.simulate.map(|it| layout.simulator(it.name())));

    let mut report = Report::create(&options.report)?;
    let mode = if options.quick { ", quick run" } else { "" };
    report.say(&format!("# {}{mode}\n", version.trim()))?;
    if !options.filter.is_empty() {
        report.say(&format!(
            "Only names that contain: {}\n",
            options.filter.join(", ")
        ))?;
    }
    let survey = match Survey::take(
        Command::new(layout.survey()).load_from(&search_path),
        options.simulate,
    ) {
        Ok(survey) => survey,
        Err(error) => return report.note(&format!("{error:#}")).and(Err(error)),
    };
    report.say(&survey.gpu.to_string())?;

    let session = Session {
        options,
        layout,
        search_path,
        gpu: &survey.gpu,
    };
    for part in Part::value_variants() {
        let (title, run): (_, fn(&Session, &mut Report) -> Result<()>) = match part {
            Part::Programs => ("Whole programs", programs::run),
            Part::Benchmark => ("Benchmark", benchmark::run),
            Part::Conformance => ("Conformance", conformance::run),
            Part::Openmp => ("OpenMP", openmp::run),
        };
        let is_chosen = options.parts.is_empty() || options.parts.contains(part);
        if is_chosen && let Err(error) = run(&session, &mut report) {
            report.begin(title)?;
            report.failed(title, &format!("{error:#}"))?;
        }
    }
    let has_failed = report.finish(&survey.gpu, started.elapsed())?;
    println!("\nThe report is in {}", options.report.display());
    Ok(ExitCode::from(u8::from(has_failed)))
}
