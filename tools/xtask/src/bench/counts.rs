//! The recorded instruction and packet counts, which our library must not outgrow.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, bail, ensure};

use super::cases::{CASES, Case};
use super::program::{Counts, Program};
use crate::gpu::Gpu;
use crate::install::{Abi, Library, Prefix};
use crate::packages;
use crate::project::{Project, read_text};

const RECORD: &str = "tools/bench/counts.txt";
const HEADING: &str = "\
# Our host-side cost per operation on the simulated driver: case, instructions, packets.
# `cargo xtask test counts` fails at 10% more. `cargo xtask bench --record` rewrites this file.
";
const ALLOWED_GROWTH: f64 = 1.10;
/// A case is recorded only if this many runs agree within `REPEATS_WITHIN`.
const RUNS: usize = 4;
const REPEATS_WITHIN: f64 = 1.02;
/// How often this one's worker goes to sleep is up to the scheduler, so its runs can agree by luck
/// and differ on the next day. `host-function-busy` stands in for it.
const UNREPEATABLE: &str = "host-function";

pub fn record(project: &Project) -> Result<()> {
    packages::require(super::NEEDS)?;
    let (prefix, gpu) = (Prefix::stage(project)?, Gpu::simulated(project)?);
    let mut text = HEADING.to_owned();
    for case in CASES {
        let program = Program::build(project, &prefix.library(case.abi), &gpu)?;
        let mut runs = (0..RUNS)
            .map(|_| program.counts(case.operation))
            .collect::<Result<Vec<_>>>()?;
        runs.sort_by(|a, b| a.instructions.total_cmp(&b.instructions));
        let least = runs[0];
        let Counts {
            instructions,
            packets,
        } = least;
        if case.operation != UNREPEATABLE
            && runs
                .iter()
                .all(|&run| is_within(run, least, REPEATS_WITHIN))
        {
            writeln!(text, "{} {instructions:.0} {packets:.2}", case.name())?;
        } else {
            writeln!(
                text,
                "# {} depends on how its threads are scheduled",
                case.name()
            )?;
        }
    }
    print!("{text}");
    Ok(fs::write(RECORD, text)?)
}

/// Measures each recorded case, and reports whether it is still within bounds.
pub fn compare(
    project: &Project,
    library: impl Fn(Abi) -> Result<Library>,
    mut report: impl FnMut(&str, Result<()>),
) -> Result<()> {
    let gpu = Gpu::simulated(project)?;
    let recorded = parse(&read_text(RECORD)?).with_context(|| format!("in {RECORD}"))?;
    for (case, recorded) in recorded {
        let program = Program::build(project, &library(case.abi)?, &gpu)?;
        let now = program.counts(case.operation)?;
        let name = format!("{} takes {}", case.name(), describe(now));
        report(&name, check(now, recorded));
    }
    Ok(())
}

fn check(now: Counts, recorded: Counts) -> Result<()> {
    ensure!(
        is_within(now, recorded, ALLOWED_GROWTH),
        "{RECORD} has {}",
        describe(recorded)
    );
    Ok(())
}

fn is_within(counts: Counts, base: Counts, factor: f64) -> bool {
    counts.instructions <= base.instructions * factor && counts.packets <= base.packets * factor
}

fn describe(counts: Counts) -> String {
    format!(
        "{:.0} instructions and {:.2} packets",
        counts.instructions, counts.packets
    )
}

fn parse(text: &str) -> Result<Vec<(&'static Case, Counts)>> {
    let rows = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| {
            let [name, instructions, packets] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                bail!("`{line}` is not a case with two counts");
            };
            let case = CASES.iter().find(|case| case.name() == name);
            let case = case.with_context(|| format!("there is no case named {name}"))?;
            let (instructions, packets) = (instructions.parse()?, packets.parse()?);
            Ok((
                case,
                Counts {
                    instructions,
                    packets,
                },
            ))
        });
    let rows = rows.collect::<Result<Vec<_>>>()?;
    ensure!(!rows.is_empty(), "no case is recorded");
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_a_tenth_above_either_count_fails() {
        let recorded = parse("# comment\nlaunch-busy 300 1.00\nevent-idle 100 0.00\n").unwrap();
        let passes = |row: usize, instructions, packets| {
            check(
                Counts {
                    instructions,
                    packets,
                },
                recorded[row].1,
            )
            .is_ok()
        };
        assert!(passes(0, 329.0, 1.0));
        assert!(!passes(0, 331.0, 1.0));
        assert!(!passes(0, 200.0, 2.0));
        assert!(passes(1, 100.0, 0.0));
        assert!(!passes(1, 100.0, 0.01));
    }
}
