//! Lets one test make several checks, and report all that fail.

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Checks {
    made: usize,
    failures: Vec<String>,
}

impl Checks {
    pub fn check(&mut self, name: &str, result: Result<()>) {
        self.made += 1;
        let failure = result.err().map(|error| format!("{name}: {error:#}"));
        self.failures.extend(failure);
    }

    pub fn conclude(self) -> Result<()> {
        ensure!(self.made > 0, "nothing was checked");
        ensure!(self.failures.is_empty(), "{}", self.failures.join("\n\n"));
        Ok(())
    }
}
