//! Running other programs.

use std::env;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};

pub fn cargo() -> Command {
    Command::new(env!("CARGO"))
}

/// The command that runs `program` under a tool and its options, or alone if there is none.
pub fn wrapped(wrapper: &[&str], program: &Path) -> Command {
    let [tool, options @ ..] = wrapper else {
        return Command::new(program);
    };
    let mut command = Command::new(tool);
    command.args(options).arg(program);
    command
}

pub trait CommandExt {
    /// Runs with our own output streams, and fails unless the program succeeds.
    fn run(&mut self) -> Result<()>;

    /// Returns the standard output, or fails with all that the program printed.
    fn read(&mut self) -> Result<String>;

    /// Hands over each line of both output streams as it is printed.
    fn for_each_line(&mut self, visit: impl FnMut(&str) -> Result<()>) -> Result<ExitStatus>;

    /// Has the loader search `dirs` before the directories that it would have searched.
    fn load_from(&mut self, dirs: &[PathBuf]) -> &mut Self;

    /// The command as one would type it.
    fn shell_line(&self) -> String;
}

impl CommandExt for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| cannot_start(self))?;
        ensure!(
            status.success(),
            "`{}` ended with {status}",
            self.shell_line()
        );
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.output().with_context(|| cannot_start(self))?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        ensure!(
            output.status.success(),
            "`{}` ended with {}\n{stdout}{}",
            self.shell_line(),
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(stdout.into_owned())
    }

    fn for_each_line(&mut self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<ExitStatus> {
        let (reader, writer) = io::pipe()?;
        self.stdout(writer.try_clone()?).stderr(writer);
        let mut child = self.spawn().with_context(|| cannot_start(self))?;
        // The pipe only ends once our own copies of its writing end are closed too.
        self.stdout(Stdio::inherit()).stderr(Stdio::inherit());
        let visited = BufReader::new(reader)
            .split(b'\n')
            .try_for_each(|line| visit(&String::from_utf8_lossy(&line?)));
        let status = child.wait()?;
        visited.map(|()| status)
    }

    fn load_from(&mut self, dirs: &[PathBuf]) -> &mut Self {
        let inherited = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
        let mut path: Vec<_> = dirs.iter().map(|dir| dir.as_os_str()).collect();
        path.extend(inherited.as_deref());
        self.env("LD_LIBRARY_PATH", path.join(":".as_ref()))
    }

    fn shell_line(&self) -> String {
        let quote = |word: &std::ffi::OsStr| {
            let word = word.to_string_lossy();
            shlex::try_quote(&word).map_or(word.to_string(), String::from)
        };
        let settings = self
            .get_envs()
            .filter_map(|(name, value)| Some(format!("{}={}", name.display(), quote(value?))));
        let words = [self.get_program()].into_iter().chain(self.get_args());
        settings
            .chain(words.map(quote))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}
