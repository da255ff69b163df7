//! What writing a trace costs the program, with every call shown.

use anyhow::Result;

use super::program::Program;
use super::{ROUNDS, TIMED_OPERATIONS, listed, medians};
use crate::project::Project;

/// The call and the kernel. The arrow between them is drawn by the profiler's thread.
const ROWS_PER_LAUNCH: f64 = 2.0;
const LONG_RUN: u32 = 2_000_000;

pub fn print(project: &Project, program: &Program) -> Result<()> {
    let trace = tempfile::NamedTempFile::new_in(project.output_dir("bench")?)?;
    let programs = [program.clone(), program.traced_to(trace.path())];
    let times = medians(&programs, ROUNDS, |program| {
        let sample = program.sample("launch-rested", 2 * TIMED_OPERATIONS)?;
        Ok(sample.thread_nanoseconds)
    })?;
    let megabytes = medians(&programs, 1, |program| {
        Ok(program.sample("unsynced", LONG_RUN)?.bytes * f64::from(LONG_RUN) / 1e6)
    })?;
    println!("\n| Profiler | Untraced → traced | Added |\n|---|--:|--:|");
    println!(
        "| The calling thread's processor time per launch, ns | {} | {:.0} per row |",
        listed(&times, 0),
        (times[1] - times[0]) / ROWS_PER_LAUNCH
    );
    println!(
        "| Memory taken by 2,000,000 launches with no sync, MB | {} | {:.1} |",
        listed(&megabytes, 1),
        megabytes[1] - megabytes[0]
    );
    Ok(())
}
