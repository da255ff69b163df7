//! Building the benchmark program, and taking single measurements with it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::callgrind;
use crate::gpu::Gpu;
use crate::install::Library;
use crate::process::{CommandExt, wrapped};
use crate::project::{Project, read_text};

pub const NAME: &str = "bench";
const COUNTED_OPERATIONS: u32 = 5_000;

/// What one operation cost, on average over a run.
#[derive(Clone, Copy)]
pub struct Sample {
    pub nanoseconds: f64,
    pub packets: f64,
    pub bytes: f64,
    /// Processor time of the main thread.
    pub thread_nanoseconds: f64,
}

#[derive(Clone, Copy)]
pub struct Counts {
    pub instructions: f64,
    pub packets: f64,
}

/// The benchmark program, with the library that it is to load.
#[derive(Clone)]
pub struct Program {
    file: PathBuf,
    image: PathBuf,
    search_path: Vec<PathBuf>,
    /// Where a trace of every call goes.
    trace: Option<PathBuf>,
}

impl Program {
    pub fn build(project: &Project, library: &Library, gpu: &Gpu) -> Result<Self> {
        let dir = project.output_dir(&format!("bench/{}", library.name))?;
        let sources = ["tools/bench/main.c".into(), "tools/bench/cases.c".into()];
        let compiler = library.compiler().include("conformance/hsa-sim");
        let kernel = gpu.compiler().include(&library.headers).step(
            "tools/bench/kernel.c".as_ref(),
            dir.join("kernel.hsaco"),
            &[],
        );
        Ok(Self {
            file: compiler.link(
                &sources,
                dir.join(NAME),
                &["-lLLVMOffload", "-lpthread", "-ldl"],
            )?,
            image: kernel.build()?,
            search_path: gpu.search_path(library),
            trace: None,
        })
    }

    /// The same binary on another library of its ABI.
    pub fn on(&self, library: &Library, gpu: &Gpu) -> Self {
        Self {
            search_path: gpu.search_path(library),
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

    pub fn sample(&self, operation: &str, repetitions: u32) -> Result<Sample> {
        self.sample_under(&[], operation, repetitions)
    }

    /// Counts under callgrind, leaving the profile beside the program as `OPERATION.callgrind`.
    pub fn counts(&self, operation: &str) -> Result<Counts> {
        let profile = self.file.with_file_name(format!("{operation}.callgrind"));
        let output = format!("--callgrind-out-file={}", profile.display());
        let wrapper = [&["valgrind", &output][..], &callgrind::OPTIONS].concat();
        let packets = self
            .sample_under(&wrapper, operation, COUNTED_OPERATIONS)?
            .packets;
        let total = callgrind::library_instructions(&read_text(&profile)?)?;
        ensure!(
            total > 0,
            "{} has nothing from the library",
            profile.display()
        );
        let instructions = total as f64 / f64::from(COUNTED_OPERATIONS);
        Ok(Counts {
            instructions,
            packets,
        })
    }

    /// The life of a process that only finds the first GPU.
    pub fn startup(&self) -> Result<Duration> {
        let started = Instant::now();
        self.command(&[]).arg("startup").read()?;
        Ok(started.elapsed())
    }

    fn sample_under(&self, wrapper: &[&str], operation: &str, repetitions: u32) -> Result<Sample> {
        let mut command = self.command(wrapper);
        let line = command
            .arg(operation)
            .arg(repetitions.to_string())
            .arg(&self.image)
            .read()?;
        let figures: Result<Vec<f64>, _> = line.split_whitespace().map(str::parse).collect();
        let unreadable = || format!("the benchmark printed `{line}`");
        let [nanoseconds, packets, bytes, thread_nanoseconds] =
            figures.with_context(unreadable)?[..]
        else {
            bail!(unreadable());
        };
        Ok(Sample {
            nanoseconds,
            packets,
            bytes,
            thread_nanoseconds,
        })
    }

    fn command(&self, wrapper: &[&str]) -> Command {
        let mut command = wrapped(wrapper, &self.file);
        command
            .load_from(&self.search_path)
            .env("HSA_SIM_EXECUTE", "0");
        if let Some(trace) = &self.trace {
            command
                .env("LIBOMPTARGET_PROFILE", trace)
                .env("LIBOMPTARGET_PROFILE_GRANULARITY", "0");
        }
        command
    }
}
