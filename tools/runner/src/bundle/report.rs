//! The report, which is written as results come, so that a run that is cut off still leaves one.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::gpu::Gpu;

/// The results of one program or group of programs.
struct Section {
    title: String,
    passed: u32,
    failed: u32,
    not_run: u32,
    started: Instant,
    took: Duration,
}

pub struct Report {
    file: File,
    sections: Vec<Section>,
    failures: Vec<String>,
}

impl Report {
    pub fn create(path: &Path) -> Result<Self> {
        let file =
            File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            file,
            sections: Vec::new(),
            failures: Vec::new(),
        })
    }

    /// Into the report alone.
    pub fn note(&mut self, text: &str) -> Result<()> {
        Ok(writeln!(self.file, "{text}")?)
    }

    /// Into the report, and onto the screen.
    pub fn say(&mut self, text: &str) -> Result<()> {
        println!("{text}");
        self.note(text)
    }

    /// Later results count under this title.
    pub fn begin(&mut self, title: &str) -> Result<()> {
        self.sections.push(Section {
            title: title.into(),
            passed: 0,
            failed: 0,
            not_run: 0,
            started: Instant::now(),
            took: Duration::ZERO,
        });
        self.say(&format!("\n## {title}\n"))
    }

    fn section(&mut self) -> &mut Section {
        let section = self.sections.last_mut().expect("a section has begun");
        section.took = section.started.elapsed();
        section
    }

    pub fn passed(&mut self, name: &str) -> Result<()> {
        self.section().passed += 1;
        self.note(&format!("    ok {name}"))
    }

    pub fn not_run(&mut self, name: &str, why: &str) -> Result<()> {
        self.section().not_run += 1;
        self.note(&format!("    not run {name}: {why}"))
    }

    pub fn failed(&mut self, name: &str, why: &str) -> Result<()> {
        let section = self.section();
        section.failed += 1;
        let failure = format!("{name} ({})", section.title);
        self.failures.push(failure);
        self.say(&format!(
            "    FAILED {name}: {}",
            why.replace('\n', "\n    ")
        ))
    }

    /// Adds the summary, and returns whether anything failed.
    pub fn finish(mut self, gpu: &Gpu, took: Duration) -> Result<bool> {
        let mut text = format!("\n## Summary\n\n{}\n\n", gpu.verdict());
        text += "| Part | Passed | Failed | Not run | Seconds |\n|---|--:|--:|--:|--:|\n";
        let (mut passed, mut not_run) = (0, 0);
        for part in &self.sections {
            let seconds = part.took.as_secs();
            text += &format!(
                "| {} | {} | {} | {} | {seconds} |\n",
                part.title, part.passed, part.failed, part.not_run
            );
            (passed, not_run) = (passed + part.passed, not_run + part.not_run);
        }
        let (failed, seconds) = (self.failures.len(), took.as_secs());
        text += &format!("| All | {passed} | {failed} | {not_run} | {seconds} |");
        if failed > 0 {
            text += &format!("\n\nFailed:\n\n- {}", self.failures.join("\n- "));
        }
        self.say(&text)?;
        ensure!(passed > 0 || failed > 0, "nothing was run");
        Ok(failed > 0)
    }
}
