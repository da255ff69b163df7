//! `offload profile`.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs, io, iter};

use anyhow::{Context, Result};

use crate::launch::{self, Launch};
use crate::output::Output;
use crate::report::{Report, Scope};
use crate::{child, say, trace};

const GRANULARITY: &str = "LIBOMPTARGET_PROFILE_GRANULARITY";
const PRELOADED: &str = "liboffload-preload.so";
const NVTX_TOOL: &str = "NVTX_INJECTION64_PATH";

#[derive(clap::Args)]
pub struct Profile {
    /// Where the traces go
    #[arg(long, default_value = "offload-traces")]
    dir: PathBuf,
    /// Find OpenMP's copies that change nothing, and say how to save them. This slows the program
    #[arg(long)]
    advice: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    launch: Launch,
}

impl Profile {
    pub fn run(mut self) -> Result<ExitCode> {
        let mut command = self.launch.command()?;
        self.output.check(&[], &io::stderr())?;
        fs::create_dir_all(&self.dir)
            .with_context(|| format!("cannot create {}", self.dir.display()))?;
        let run = run_name();
        command.env("LIBOMPTARGET_PROFILE", pattern(&self.dir, &run)?);
        if offload::environment::variable(GRANULARITY).is_none() {
            command.env(GRANULARITY, "0");
        }
        if self.advice {
            command.env("OFFLOAD_PROFILE_ADVICE", "1");
        }
        preload(&mut command)?;

        let status = child::supervise(command)?;
        if let Err(error) = self.report(&run) {
            say(format_args!("{error:#}"));
            if status.success() {
                return Ok(ExitCode::FAILURE);
            }
        }
        child::end_like(status)
    }

    fn report(&mut self, run: &str) -> Result<()> {
        let mut files = trace::in_directory(&self.dir)?;
        files.retain(|file| {
            let name = file.file_name().unwrap_or_default();
            name.as_bytes().starts_with(run.as_bytes())
        });
        if files.is_empty() {
            say(
                "the program left no trace: it did not start the offload library, or it loads \
                 another copy through an RPATH",
            );
            return Ok(());
        }
        let report = Report::read(&files, &self.scope, self.output.needs_timeline())?;
        // Under a launcher every rank has its own `offload profile`, with the same options.
        if let Some(rank @ 1..) = report.only_rank() {
            self.output.tag_file(&format!("rank{rank}"));
        }
        let stem = self.dir.join(run);
        let more = format!(
            "For every table and row: offload report --all {}*",
            shlex::try_quote(&stem.to_string_lossy())?
        );
        self.output.write(
            report.document(),
            report.timeline_json()?.as_deref(),
            &more,
            io::stderr(),
        )
    }
}

/// Adds the library that takes the program's ranges, and writes the trace out at an abrupt end.
fn preload(command: &mut Command) -> Result<()> {
    let library = launch::preload(command, PRELOADED)?;
    if let Some(tool) = env::var_os(NVTX_TOOL).filter(|tool| !tool.is_empty() && *tool != library) {
        command.env("OFFLOAD_NVTX_INJECTION", tool);
    }
    command.env(NVTX_TOOL, library);
    Ok(())
}

/// Sorts by time, and differs between machines that share a directory.
fn run_name() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let tag: String = iter::repeat_with(fastrand::lowercase).take(6).collect();
    format!("{}-{tag}", now.unwrap_or_default().as_secs())
}

/// Absolute, since the program may change its directory.
fn pattern(dir: &Path, run: &str) -> Result<OsString> {
    let stem = path::absolute(dir)?.join(run);
    let pieces = stem.as_os_str().as_bytes().split(|&byte| byte == b'%');
    let mut pattern = pieces.collect::<Vec<_>>().join(&b"%%"[..]);
    pattern.extend(b".rank%r.%p.json");
    Ok(OsString::from_vec(pattern))
}
