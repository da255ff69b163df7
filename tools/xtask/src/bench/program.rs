//! Building the benchmark program, and taking single measurements with it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::driver::Driver;
use super::{callgrind, sources};
use crate::install::Library;
use crate::process::{CommandExt, wrapped};
use crate::project::Project;
use crate::rocr::Stack;

pub const NAME: &str = "bench";
const SOURCES: &[&str] = &[
    "main",
    "busy_queues",
    "cases",
    "crowd",
    "lane",
    "lateness",
    "simulator",
    "waits",
];
pub const EXECUTE_NOTHING: [(&str, &str); 2] =
    [("HSA_SIM_EXECUTE", "0"), ("CUDA_SIM_EXECUTE", "0")];
pub const SIMULATOR_HEADERS: &str = "conformance/sim/amd";
const COUNTED_OPERATIONS: u32 = 5_000;
/// There each wait takes a trip through several threads.
const COUNTED_ON_ROCR: u32 = 500;

/// What one operation cost, on average over a run.
#[derive(Clone, Copy)]
pub struct Sample {
    pub nanoseconds: f64,
    pub packets: f64,
    pub bytes: f64,
    /// Processor time of the main thread.
    pub thread_nanoseconds: f64,
    pub sdma_packets: f64,
    pub ioctls: f64,
}

#[derive(Clone, Copy)]
pub struct Counts {
    pub instructions: f64,
    /// In the driver's unit.
    pub requests: f64,
}

/// The benchmark program, with the library that it is to load.
#[derive(Clone)]
pub struct Program {
    file: PathBuf,
    image: PathBuf,
    driver: Driver,
    stack: Stack,
    library_dir: PathBuf,
    /// Where a trace of every call goes.
    trace: Option<PathBuf>,
    /// The kind and number of other objects that are alive meanwhile.
    crowd: Option<(&'static str, u32)>,
}

impl Program {
    pub fn build(project: &Project, library: &Library, driver: Driver) -> Result<Self> {
        let dir = project.output_dir(&format!("bench/{}", library.name))?;
        let compiler = library.compiler().include(SIMULATOR_HEADERS);
        let libraries = ["-lLLVMOffload", "-lpthread", "-ldl"];
        let file = compiler.link(&sources(SOURCES), dir.join(NAME), &libraries)?;
        Self::new(project, file, library.dir.clone(), driver)
    }

    /// The program for that library's header, with HIP in the library's place.
    pub fn build_on_hip(project: &Project, library: &Library, hip: &Path) -> Result<Self> {
        let (dir, library_dir) = (project.output_dir("bench/hip")?, hip.join("lib"));
        let compiler = library.compiler().include(SIMULATOR_HEADERS);
        let compiler = compiler.library_dir(&library_dir);
        let sources = sources(&[SOURCES, &["on_hip"]].concat());
        let libraries = ["-lamdhip64", "-lpthread", "-ldl"];
        let file = compiler.link(&sources, dir.join(NAME), &libraries)?;
        Self::new(project, file, library_dir, Driver::Rocr)
    }

    fn new(project: &Project, file: PathBuf, library_dir: PathBuf, driver: Driver) -> Result<Self> {
        let dir = file.parent().expect("it was built in one");
        Ok(Self {
            image: driver.build_kernel(project, dir)?,
            file,
            driver,
            stack: driver.build(project)?,
            library_dir,
            trace: None,
            crowd: None,
        })
    }

    /// The same binary on another library of its ABI.
    pub fn on(&self, library: &Library) -> Self {
        Self {
            library_dir: library.dir.clone(),
            ..self.clone()
        }
    }

    /// The same, with the profiler writing to a file.
    pub fn traced_to(&self, trace: &Path) -> Self {
        Self {
            trace: Some(trace.into()),
            ..self.clone()
        }
    }

    /// The same, among `size` other live `events`, `allocations` or `queues`.
    pub fn among(&self, kind: &'static str, size: u32) -> Self {
        Self {
            crowd: Some((kind, size)),
            ..self.clone()
        }
    }

    pub fn sample(&self, operation: &str, repetitions: u32) -> Result<Sample> {
        self.sample_under(&[], operation, repetitions)
    }

    /// Counts under callgrind, leaving the profile beside the program as `CASE.callgrind`.
    pub fn counts(&self, operation: &str) -> Result<Counts> {
        Ok(self.counts_and_sample(operation)?.0)
    }

    pub fn counts_and_sample(&self, operation: &str) -> Result<(Counts, Sample)> {
        let count = match self.driver {
            Driver::Rocr => COUNTED_ON_ROCR,
            _ => COUNTED_OPERATIONS,
        };
        let name = format!("{}.callgrind", self.driver.qualify(operation));
        let (totals, sample) =
            callgrind::count(&self.file.with_file_name(name), self.driver, |wrapper| {
                self.sample_under(wrapper, operation, count)
            })?;
        let each = |total: u64| total as f64 / f64::from(count);
        let counts = Counts {
            instructions: each(totals.instructions),
            requests: match self.driver {
                Driver::Hsa | Driver::Rocr => sample.packets,
                Driver::Cuda => each(totals.driver_calls),
            },
        };
        Ok((counts, sample))
    }

    /// The nanoseconds of processor time, and the wake-ups, of a second without work.
    pub fn idle(&self) -> Result<[f64; 2]> {
        read_figures(self.command(&[]).arg("idle").arg(&self.image))
    }

    /// How many microseconds late a sync returns from work of this length, and the share of a core
    /// that it uses.
    pub fn lateness(&self, microseconds: u32) -> Result<[f64; 2]> {
        let mut command = self.command(&[]);
        read_figures(
            command
                .args(["lateness", &microseconds.to_string()])
                .arg(&self.image),
        )
    }

    /// One of the figures of `busy_queues.h`: `downloads` or `frees`.
    pub fn beside_busy_queues(&self, figure: &str, count: u32) -> Result<f64> {
        let mut command = self.command(&[]);
        read_figures(command.args([figure, &count.to_string()]).arg(&self.image)).map(|[it]| it)
    }

    /// The life of a process that only finds the first GPU.
    pub fn startup(&self) -> Result<Duration> {
        let started = Instant::now();
        self.command(&[]).arg("startup").read()?;
        Ok(started.elapsed())
    }

    fn sample_under(&self, wrapper: &[&str], operation: &str, repetitions: u32) -> Result<Sample> {
        let mut command = self.command(wrapper);
        command
            .arg(operation)
            .arg(repetitions.to_string())
            .arg(&self.image);
        if let Some((kind, size)) = self.crowd {
            command.arg(kind).arg(size.to_string());
        }
        let [
            nanoseconds,
            bytes,
            thread_nanoseconds,
            packets,
            sdma_packets,
            ioctls,
        ] = read_figures(&mut command)?;
        Ok(Sample {
            nanoseconds,
            bytes,
            thread_nanoseconds,
            packets,
            sdma_packets,
            ioctls,
        })
    }

    fn command(&self, wrapper: &[&str]) -> Command {
        let mut command = wrapped(wrapper, &self.file);
        command
            .load_from(&[self.stack.driver_dir.clone(), self.library_dir.clone()])
            .envs(self.stack.settings.iter().cloned())
            .envs(EXECUTE_NOTHING);
        if let Some(trace) = &self.trace {
            command
                .env("LIBOMPTARGET_PROFILE", trace)
                .env("LIBOMPTARGET_PROFILE_GRANULARITY", "0");
        }
        command
    }
}

pub fn read_figures<const COUNT: usize>(command: &mut Command) -> Result<[f64; COUNT]> {
    let line = command.read()?;
    let figures = line.split_whitespace().map(|word| word.parse().ok());
    let figures = figures.collect::<Option<Vec<f64>>>();
    figures
        .and_then(|figures| figures.try_into().ok())
        .with_context(|| format!("the benchmark printed `{line}`"))
}
