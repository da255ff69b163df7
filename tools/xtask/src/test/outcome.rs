//! Collecting a stage's results, from our own checks and from what test programs print.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::ops::AddAssign;
use std::path::Path;
use std::process::Command;
use std::{env, fmt};

use anyhow::{Result, anyhow};

use crate::process::CommandExt;

/// How much of a failed program's output is shown. The log has all of it.
const LINES_SHOWN: usize = 80;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.skipped += other.skipped;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} passed, {} failed", self.passed, self.failed)?;
        if self.skipped > 0 {
            write!(f, ", {} skipped", self.skipped)?;
        }
        Ok(())
    }
}

/// What one line of a test program's output says.
#[derive(Clone, Copy)]
pub enum Line {
    Passed,
    Failed,
    Skipped,
    /// A test that does not apply here, or that fails as it is listed to: neither is counted.
    Expected,
    Other,
}

impl Line {
    /// Reads a line from the suite or from one of the simulator's tests.
    pub fn of_c_program(line: &str) -> Self {
        match line.split_once(' ') {
            Some(("ok", _)) => Self::Passed,
            Some(("FAILED", _)) => Self::Failed,
            Some(("known" | "n/a", _)) => Self::Expected,
            _ => Self::Other,
        }
    }

    pub fn of_cargo_test(line: &str) -> Self {
        match line
            .strip_prefix("test ")
            .and_then(|rest| rest.rsplit_once(" ... "))
        {
            Some((_, "ok")) => Self::Passed,
            Some((_, "FAILED")) => Self::Failed,
            Some((_, result)) if result.starts_with("ignored") => Self::Skipped,
            _ => Self::Other,
        }
    }
}

/// The names of the tests that passed in one run.
pub type Passes = BTreeSet<String>;

pub struct Outcome {
    tally: Tally,
    log: File,
}

impl Outcome {
    pub fn new(log: &Path) -> Result<Self> {
        Ok(Self {
            tally: Tally::default(),
            log: File::create(log)?,
        })
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// Counts one check of our own.
    pub fn check(&mut self, name: &str, result: Result<()>) {
        match result {
            Ok(()) => {
                self.tally.passed += 1;
                println!("ok {name}");
            }
            Err(error) => {
                self.tally.failed += 1;
                println!("FAILED {name}: {error:#}");
            }
        }
    }

    /// Like `check`, for one of many: only the log says that it passed.
    pub fn check_quietly(&mut self, name: &str, result: Result<()>) -> Result<()> {
        let line = match &result {
            Ok(()) => format!("ok {name}"),
            Err(error) => format!("FAILED {name}: {error:#}"),
        };
        match result {
            Ok(()) => self.tally.passed += 1,
            failure => self.check(name, failure),
        }
        self.log(&line)
    }

    /// What runs on LLVM's library must run on ours, and not merely be left out.
    pub fn check_covers(&mut self, name: &str, ours: &Passes, llvms: &Passes) {
        let missing: Vec<_> = llvms.difference(ours).collect();
        let result = match missing.is_empty() {
            true => Ok(()),
            false => Err(anyhow!("only LLVM passes {missing:?}")),
        };
        self.check(&format!("we pass all that passes with {name}"), result);
    }

    pub fn log(&mut self, line: &str) -> Result<()> {
        Ok(writeln!(self.log, "{line}")?)
    }

    pub fn skip(&mut self, name: &str, reason: &str) {
        self.tally.skipped += 1;
        println!("skipped {name}: {reason}");
    }

    /// Skips what this machine is not equipped for. In CI that is a failure.
    pub fn cannot_run(&mut self, name: &str, without: &str) {
        let reason = format!("cannot run without {without}");
        match env::var_os("CI") {
            Some(_) => self.check(name, Err(anyhow!(reason))),
            None => self.skip(name, &reason),
        }
    }

    /// Runs a test program and counts its results. Dying, or running no test, is a failure too.
    pub fn program(
        &mut self,
        name: &str,
        command: &mut Command,
        mut read: impl FnMut(&str) -> Line,
    ) -> Result<()> {
        writeln!(self.log, "$ {}", command.shell_line())?;
        let mut tally = Tally::default();
        let mut expected = 0;
        let mut remarks = Vec::new();
        let status = command.for_each_line(|line| {
            match read(line) {
                Line::Passed => tally.passed += 1,
                Line::Skipped => tally.skipped += 1,
                Line::Expected => expected += 1,
                Line::Other => remarks.push(line.to_owned()),
                Line::Failed => {
                    tally.failed += 1;
                    println!("{line}");
                }
            }
            Ok(writeln!(self.log, "{line}")?)
        })?;
        self.tally += tally;

        if tally.failed > 0 || !status.success() || tally.passed == 0 {
            for line in &remarks[remarks.len().saturating_sub(LINES_SHOWN)..] {
                println!("  | {line}");
            }
            println!("  To repeat: {}", command.shell_line());
            if tally.failed == 0 {
                self.check(name, Err(anyhow!("{} passed, then {status}", tally.passed)));
            }
        }
        match expected {
            0 => println!("{name} ({tally})"),
            _ => println!("{name} ({tally}, {expected} known or not applicable)"),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(script: &str, read: fn(&str) -> Line) -> (u32, u32, u32) {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut outcome = Outcome::new(log.path()).unwrap();
        let mut command = Command::new("sh");
        outcome
            .program("script", command.args(["-c", script]), read)
            .unwrap();
        let tally = outcome.tally();
        (tally.passed, tally.failed, tally.skipped)
    }

    #[test]
    fn counts_results_on_both_streams() {
        let script =
            "echo ok a; echo FAILED b: why >&2; echo known c; echo n/a d; echo okay e; exit 1";
        assert_eq!(counts(script, Line::of_c_program), (1, 1, 0));
    }

    #[test]
    fn a_crash_after_passing_tests_is_a_failure() {
        assert_eq!(
            counts("echo ok a; kill -KILL $$", Line::of_c_program),
            (1, 1, 0)
        );
    }

    #[test]
    fn running_no_test_is_a_failure() {
        assert_eq!(counts("echo n/a a", Line::of_c_program), (0, 1, 0));
    }

    #[test]
    fn counts_cargo_tests_once() {
        let script =
            "echo test a ... ok; echo test b ... ignored, why; echo test result: ok. 1 passed";
        assert_eq!(counts(script, Line::of_cargo_test), (1, 0, 1));
    }
}
