//! Runs each case of a test program in a process of its own. `conformance/README.md` describes the
//! protocol.

mod verdict;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::STRICT;
use crate::process::CommandExt;
pub use verdict::Verdict;

/// How much of a failed case's standard error is shown.
const LINES_SHOWN: usize = 20;

pub struct Case {
    pub name: String,
    program: PathBuf,
    settings: Vec<(String, String)>,
}

/// How programs are started.
#[derive(Clone)]
pub struct Runner {
    pub search_path: Vec<PathBuf>,
    /// Whether a broken rule or a leak in the simulator fails a case.
    pub is_strict: bool,
    /// For the environment of every case. A case's own settings come after them.
    pub settings: Vec<(String, String)>,
    /// A command that runs the program.
    pub launcher: Vec<OsString>,
    /// They come before the case's name.
    pub options: Vec<OsString>,
    pub seconds: u32,
}

impl Runner {
    pub fn new(search_path: Vec<PathBuf>, is_strict: bool) -> Self {
        Self {
            search_path,
            is_strict,
            settings: vec![("OMP_TARGET_OFFLOAD".into(), "mandatory".into())],
            launcher: Vec::new(),
            options: Vec::new(),
            seconds: 20,
        }
    }

    pub fn cases(&self, program: &Path) -> Result<Vec<Case>> {
        let case = |line: &str| {
            let mut words = line.split_whitespace();
            let name = words.next()?.to_owned();
            let setting = |word: &str| word.split_once('=').map(|(a, b)| (a.into(), b.into()));
            Some(Case {
                name,
                program: program.to_owned(),
                settings: words.map(setting).collect::<Option<_>>()?,
            })
        };
        let listing = self.command(program).arg("--list").read()?;
        let cases = listing.lines().map(case).collect::<Option<Vec<_>>>();
        cases
            .filter(|cases| !cases.is_empty())
            .with_context(|| format!("{} lists its cases as {listing:?}", program.display()))
    }

    pub fn run(&self, case: &Case) -> Result<Verdict> {
        let scratch = tempfile::tempdir()?;
        let mut command = self.command(&case.program);
        command.arg(&case.name).envs(case.settings.iter().cloned());
        let shell_line = command.shell_line();
        let output = command
            .current_dir(&scratch)
            .env("TMPDIR", scratch.path())
            .output()?;
        verdict::judge(&output, scratch.path(), self.is_strict).map_err(|error| {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let lines: Vec<_> = stderr.lines().map(|line| format!("\n  | {line}")).collect();
            let last = lines[lines.len().saturating_sub(LINES_SHOWN)..].concat();
            anyhow::anyhow!("{error:#}{last}\n  To repeat: {shell_line}")
        })
    }

    fn command(&self, program: &Path) -> Command {
        let seconds = self.seconds.to_string();
        let mut command = Command::new("timeout");
        command
            .args(["--verbose", "--kill-after=2", &seconds])
            .args(&self.launcher)
            .arg(program);
        command.args(&self.options).load_from(&self.search_path);
        command.envs(self.settings.iter().cloned());
        if self.is_strict {
            command.envs(STRICT);
        }
        command
    }
}
