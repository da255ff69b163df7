//! `offload profile`.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path};
use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io, iter};

use anyhow::{Context, Result};

use crate::launch::Launch;
use crate::output::Output;
use crate::report::Report;
use crate::{child, say, trace};

const GRANULARITY: &str = "LIBOMPTARGET_PROFILE_GRANULARITY";

pub fn run(launch: &Launch, dir: &Path, output: Output) -> Result<ExitCode> {
    let mut command = launch.command()?;
    output.check(&[], &io::stderr())?;
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let run = run_name();
    command.env("LIBOMPTARGET_PROFILE", pattern(dir, &run)?);
    if offload::environment::variable(GRANULARITY).is_none() {
        command.env(GRANULARITY, "0");
    }

    let status = child::supervise(command)?;
    if let Err(error) = report(dir, &run, output) {
        say(format_args!("{error:#}"));
        if status.success() {
            return Ok(ExitCode::FAILURE);
        }
    }
    child::end_like(status)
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

fn report(dir: &Path, run: &str, mut output: Output) -> Result<()> {
    let mut files = trace::in_directory(dir)?;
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
    let report = Report::read(&files, output.needs_timeline())?;
    // Under a launcher every rank has its own `offload profile`, with the same options.
    if let Some(rank @ 1..) = report.only_rank() {
        output.tag_file(&format!("rank{rank}"));
    }
    output.write(&report, io::stderr())
}
