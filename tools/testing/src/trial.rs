//! Tests that are ignored, with the reason, on a machine that lacks something. In CI they fail.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fmt};

use anyhow::{Result, ensure};
use libtest_mimic::{Arguments, Completion, Trial};

/// The error of a test that needs a tool or a file that this machine does not have.
#[derive(Debug)]
pub struct Lacking(pub String);

impl fmt::Display for Lacking {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "needs {}", self.0)
    }
}

pub fn need_file(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    ensure!(path.exists(), Lacking(path.display().to_string()));
    Ok(())
}

pub fn need_program(name: &str) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_there = env::split_paths(&path).any(|dir| dir.join(name).exists());
    ensure!(is_there, Lacking(name.into()));
    Ok(())
}

/// A test that may also find that it does not apply.
pub fn trial(
    name: impl Into<String>,
    body: impl FnOnce() -> Result<Completion> + Send + 'static,
) -> Trial {
    Trial::ignorable_test(name, || match body() {
        Err(error) if error.is::<Lacking>() && env::var_os("CI").is_none() => {
            Ok(Completion::ignored_with(error))
        }
        result => result.map_err(|error| format!("{error:#}").into()),
    })
}

pub fn test(name: impl Into<String>, body: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    trial(name, || body().map(|()| Completion::Completed))
}

pub fn run(arguments: &Arguments, trials: Vec<Trial>) -> ExitCode {
    libtest_mimic::run(arguments, trials).exit_code()
}

/// The `main` of a test program, from functions that return `anyhow::Result<()>`.
#[macro_export]
macro_rules! main {
    ($($test:ident),+ $(,)?) => {
        fn main() -> std::process::ExitCode {
            let trials = vec![$($crate::test(stringify!($test), $test)),+];
            $crate::run(&$crate::Arguments::from_args(), trials)
        }
    };
}
