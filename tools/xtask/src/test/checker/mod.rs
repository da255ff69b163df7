//! `offload check`: that it finds each kind of mistake, and raises no false alarm.

mod command;
mod generated;
mod languages;
mod manual;
mod suite;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::Result;
use serde_json::Value;

use super::Context;
use super::checks::Checks;
use crate::install::{self, Abi, Library, Prefix};
use crate::openmp::programs::{Build, Device, Optimisation};
use crate::process::wrapped;
use crate::project::{Project, read_text};

struct Setup {
    project: &'static Project,
    prefix: Prefix,
    library: Library,
    dir: PathBuf,
}

/// A run of the command.
struct Checked {
    output: Output,
    report: Value,
}

pub fn finds_mistakes(context: &Context, checks: &mut Checks) -> Result<()> {
    let setup = Setup::new(context)?;
    manual::all(&setup, checks)?;
    command::all(&setup, checks)?;
    languages::all(&setup, checks);
    generated::all(&setup, checks)
}

pub fn has_no_false_alarm(context: &Context, checks: &mut Checks) -> Result<()> {
    suite::all(&Setup::new(context)?, checks)
}

impl Setup {
    fn new(context: &Context) -> Result<Self> {
        let (project, dir) = (context.project, context.project.output_dir("checker")?);
        let prefix = install::install(project, dir.join("prefix"), true)?;
        Ok(Self {
            project,
            library: prefix.library(Abi::V22),
            prefix,
            dir,
        })
    }

    fn build(&self, device: Device, optimisation: Optimisation) -> Build<'_> {
        let (project, linked_with) = (self.project, &self.library);
        Build {
            project,
            clang: Abi::V22,
            optimisation,
            device,
            processors: device.simulated(),
            linked_with,
        }
    }

    fn compile(
        &self,
        name: &str,
        text: &str,
        device: Device,
        optimisation: Optimisation,
    ) -> Result<PathBuf> {
        let source = self.dir.join(format!(
            "{name}-{}{}.c",
            device.name(),
            optimisation.flags()[0]
        ));
        if !read_text(&source).is_ok_and(|old| old == text) {
            fs::write(&source, text)?;
        }
        self.build(device, optimisation).beside(&source)
    }

    /// `finish` adds options and the program.
    fn check(&self, finish: impl FnOnce(&mut Command) -> &mut Command) -> Result<Checked> {
        let dir = tempfile::tempdir()?;
        let mut command = wrapped(&["timeout", "--kill-after=2", "60"], &self.prefix.command());
        command
            .current_dir(&dir)
            .env("OMP_TARGET_OFFLOAD", "mandatory");
        let output = finish(command.args(["check", "--json", "-o", "report"])).output()?;
        Ok(Checked {
            output,
            report: read_report(&dir.path().join("report"))?,
        })
    }
}

fn read_report(path: &Path) -> Result<Value> {
    Ok(serde_json::from_str(&read_text(path)?)?)
}

fn findings(report: &Value) -> impl Iterator<Item = &Value> {
    report["findings"].as_array().into_iter().flatten()
}

/// The machine may refuse them.
fn has_watchpoints(report: &Value) -> bool {
    !report["notes"].to_string().contains("refuses watchpoints")
}
