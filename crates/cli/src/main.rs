//! The `offload` command. `docs/cli.md` is its manual.

mod check;
mod child;
mod devices;
mod diff;
mod help;
mod launch;
mod output;
mod profile;
mod report;
mod trace;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use launch::{CannotStart, Launch};
use output::Output;
use report::{Report, Scope};

/// Runs, profiles and checks programs that offload to GPUs
///
/// `offload run` starts a program that was built for LLVM's libLLVMOffload or libomptarget on the
/// libraries that are installed with this command, by putting them first in LD_LIBRARY_PATH.
/// `offload profile` does the same, and then reports the time of each kernel, copy and call. Both
/// end with the program's own exit status.
#[derive(Parser)]
#[command(name = "offload", version)]
enum Action {
    /// List the devices, and say why a vendor has none
    Devices {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Run a program on the libraries installed with this command
    Run(Launch),
    /// Run a program, record a trace of each of its processes, and report on stderr
    Profile(profile::Profile),
    /// Run a program, and report its mistakes in mapping data on stderr
    Check(check::Check),
    /// Summarise traces, ours or LLVM's
    Report {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        output: Output,
        /// Traces, or directories of `.json` traces
        #[arg(required = true, value_name = "FILE")]
        paths: Vec<PathBuf>,
    },
    /// Compare two runs by kernel, construct and variable
    Diff(diff::Diff),
    /// Print the script that completes this command in a shell
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
    /// Write this command's man pages
    Man {
        /// Where the pages go, such as `~/.local/share/man/man1`
        dir: PathBuf,
    },
}

fn main() -> ExitCode {
    let result = match Action::parse() {
        Action::Devices { json } => devices::list(json).map(|()| ExitCode::SUCCESS),
        Action::Run(launch) => launch.replace_this_process(),
        Action::Profile(profile) => profile.run(),
        Action::Report {
            scope,
            output,
            paths,
        } => report(&paths, &scope, &output),
        Action::Check(check) => check.run(),
        Action::Diff(diff) => diff.run(),
        Action::Completions { shell } => {
            help::print_completions(Action::command(), shell).map(|()| ExitCode::SUCCESS)
        }
        Action::Man { dir } => {
            help::write_man_pages(Action::command(), &dir).map(|()| ExitCode::SUCCESS)
        }
    };
    result.unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        let start = error.downcast_ref::<CannotStart>();
        start.map_or(ExitCode::FAILURE, CannotStart::exit_code)
    })
}

fn report(paths: &[PathBuf], scope: &Scope, output: &Output) -> Result<ExitCode> {
    let files = trace::find(paths)?;
    output.check(&files, &io::stdout())?;
    let report = Report::read(&files, scope, output.needs_timeline())?;
    let more = "--all shows every table and row.";
    output.write(
        report.document(),
        report.timeline_json()?.as_deref(),
        more,
        io::stdout(),
    )?;
    Ok(ExitCode::SUCCESS)
}

/// One write, since the ranks of a job share a terminal.
fn say(message: impl Display) {
    let line = format!("offload: {}\n", output::printable(&message.to_string()));
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(line.as_bytes());
}
