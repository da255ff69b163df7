//! Building the scenarios, and running one in a directory of its own.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use tempfile::TempDir;

use super::trace::Trace;
use crate::compile::{self, Compiler};
use crate::gpu::Gpu;
use crate::install::{Abi, Library};
use crate::process::CommandExt;
use crate::project::{Project, files, stem};

pub const PROFILE: &str = "LIBOMPTARGET_PROFILE";
pub const GRANULARITY: &str = "LIBOMPTARGET_PROFILE_GRANULARITY";
pub const KERNEL_TIME: &str = "LIBOMPTARGET_KERNEL_EXE_TIME";
pub const TRACE_FILE: &str = "trace.json";

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Gpu,
    Host,
}

impl Device {
    pub fn argument(self) -> &'static str {
        match self {
            Self::Gpu => "amdgpu",
            Self::Host => "host",
        }
    }

    pub fn platform(self) -> &'static str {
        match self {
            Self::Gpu => "AMDGPU",
            Self::Host => "Host",
        }
    }
}

/// The scenarios' program, built against one library.
pub struct Scenarios {
    abi: Abi,
    program: PathBuf,
    dir: PathBuf,
    search_path: Vec<PathBuf>,
    /// What its GPU's driver needs in the environment.
    settings: Vec<(String, String)>,
}

impl Scenarios {
    pub fn build(
        project: &Project,
        library: &Library,
        gpu: &Gpu,
        settings: Vec<(String, String)>,
    ) -> Result<Self> {
        let dir = project.output_dir("profile")?;
        let mut steps = Vec::new();
        for source in [
            "conformance/kernels/basic.c",
            "conformance/profile/kernels/names.c",
        ] {
            for (variant, compiler) in [
                ("host", Compiler::host().shared()),
                ("gfx90a", gpu.compiler()),
            ] {
                let image = dir.join(format!("{}.{variant}", stem(source.as_ref())));
                let compiler = compiler.include("include/offload");
                steps.push(compiler.step(source.as_ref(), image, &[]));
            }
        }
        compile::build(steps)?;
        let program = library.compiler().link(
            &files("conformance/profile/*.c")?,
            dir.join(&library.name).join("scenarios"),
            &["-lLLVMOffload", "-lpthread", "-ldl"],
        )?;
        Ok(Self {
            abi: library.abi,
            program,
            dir,
            search_path: gpu.search_path(library),
            settings,
        })
    }

    pub fn on(&self, device: Device) -> Setup<'_> {
        Setup {
            scenarios: self,
            abi: self.abi,
            device,
        }
    }
}

pub struct Setup<'a> {
    scenarios: &'a Scenarios,
    pub abi: Abi,
    pub device: Device,
}

impl Setup<'_> {
    /// A scenario that has yet to run. It inherits no variable, so no rank either.
    pub fn scenario(&self, name: &str, repetitions: u64) -> Scenario<'_> {
        let Scenarios { program, dir, .. } = self.scenarios;
        let mut command = Command::new(program);
        command.arg(dir).args([self.device.argument(), name]);
        command.arg(repetitions.to_string());
        command.env_clear().envs(runner::STRICT);
        command.envs(self.scenarios.settings.iter().cloned());
        command.load_from(&self.scenarios.search_path);
        Scenario {
            scenarios: self.scenarios,
            command,
            fatal_signal: None,
        }
    }

    /// The same, with every call going to [`TRACE_FILE`].
    pub fn traced(&self, name: &str, repetitions: u64) -> Scenario<'_> {
        let scenario = self.scenario(name, repetitions);
        scenario.env(PROFILE, TRACE_FILE).env(GRANULARITY, "0")
    }
}

pub struct Scenario<'a> {
    scenarios: &'a Scenarios,
    command: Command,
    fatal_signal: Option<Signal>,
}

impl Scenario<'_> {
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn dies_of(mut self, signal: Signal) -> Self {
        self.fatal_signal = Some(signal);
        self
    }

    /// Fails unless the program ends as expected.
    pub fn run(mut self) -> Result<Run> {
        let dir = tempfile::tempdir_in(&self.scenarios.dir)?;
        let output = self.command.current_dir(&dir).output()?;
        let (status, stderr) = (output.status, String::from_utf8(output.stderr)?);
        let is_expected = match self.fatal_signal {
            Some(signal) => status.signal() == Some(signal.as_raw()),
            None => status.success(),
        };
        let command = self.command.shell_line();
        ensure!(
            is_expected,
            "`{command}` ended with {status}\n{stderr:.2000}"
        );
        Ok(Run {
            dir,
            stdout: String::from_utf8(output.stdout)?,
            stderr,
        })
    }
}

/// What a scenario left behind.
pub struct Run {
    dir: TempDir,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// The values that it reported under a name, in order.
    pub fn facts(&self, name: &str) -> Vec<u64> {
        let value = |line: &str| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok();
        self.stdout.lines().filter_map(value).collect()
    }

    pub fn fact(&self, name: &str) -> Result<u64> {
        let first = self.facts(name).first().copied();
        first.with_context(|| format!("the scenario did not report {name}"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The names of the files that it made, sorted.
    pub fn files(&self) -> Result<Vec<String>> {
        let names = fs::read_dir(&self.dir)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    pub fn trace_in(&self, name: &str) -> Result<Trace> {
        let read = || Trace::parse(&fs::read(self.path(name))?);
        read().with_context(|| format!("in {name}"))
    }

    /// The trace in [`TRACE_FILE`], which must be well formed throughout.
    pub fn trace(&self) -> Result<Trace> {
        let trace = self.trace_in(TRACE_FILE)?;
        trace.arrows()?;
        Ok(trace)
    }
}
