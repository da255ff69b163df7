//! The recorded instruction and packet counts, which our library must not outgrow.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, bail, ensure};

use super::cases::{self, Case};
use super::driver::Driver;
use super::program::{Counts, Program};
use crate::install::{Abi, Library, Prefix};
use crate::packages;
use crate::project::{Project, read_text};

const RECORD: &str = "tools/bench/counts.txt";
const HEADING: &str = "\
# Our host-side cost per operation on the simulated drivers: case, instructions, and packets or,
# for a `cuda-` case, driver calls.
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
    let prefix = Prefix::stage(project)?;
    let mut text = HEADING.to_owned();
    for (case, driver) in cases::all() {
        let program = Program::build(project, &prefix.library(case.abi), driver)?;
        let mut runs = (0..RUNS)
            .map(|_| program.counts(case.operation))
            .collect::<Result<Vec<_>>>()?;
        runs.sort_by(|a, b| a.instructions.total_cmp(&b.instructions));
        let least = runs[0];
        let Counts {
            instructions,
            requests,
        } = least;
        if case.operation != UNREPEATABLE
            && runs
                .iter()
                .all(|&run| is_within(run, least, REPEATS_WITHIN))
        {
            writeln!(
                text,
                "{} {instructions:.0} {requests:.2}",
                case.name(driver)
            )?;
        } else {
            writeln!(
                text,
                "# {} depends on how its threads are scheduled",
                case.name(driver)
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
    let recorded = parse(&read_text(RECORD)?).with_context(|| format!("in {RECORD}"))?;
    for (case, driver, recorded) in recorded {
        let program = Program::build(project, &library(case.abi)?, driver)?;
        let now = program.counts(case.operation)?;
        let name = format!("{} takes {}", case.name(driver), describe(now, driver));
        report(&name, check(now, recorded, driver));
    }
    Ok(())
}

fn check(now: Counts, recorded: Counts, driver: Driver) -> Result<()> {
    ensure!(
        is_within(now, recorded, ALLOWED_GROWTH),
        "{RECORD} has {}",
        describe(recorded, driver)
    );
    Ok(())
}

fn is_within(counts: Counts, base: Counts, factor: f64) -> bool {
    counts.instructions <= base.instructions * factor && counts.requests <= base.requests * factor
}

fn describe(counts: Counts, driver: Driver) -> String {
    format!(
        "{:.0} instructions and {:.2} {}",
        counts.instructions,
        counts.requests,
        driver.unit()
    )
}

fn parse(text: &str) -> Result<Vec<(&'static Case, Driver, Counts)>> {
    let rows = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| {
            let [name, instructions, requests] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                bail!("`{line}` is not a case with two counts");
            };
            let case = cases::all().find(|&(case, driver)| case.name(driver) == name);
            let (case, driver) = case.with_context(|| format!("there is no case named {name}"))?;
            let (instructions, requests) = (instructions.parse()?, requests.parse()?);
            Ok((
                case,
                driver,
                Counts {
                    instructions,
                    requests,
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
        let passes = |row: usize, instructions, requests| {
            check(
                Counts {
                    instructions,
                    requests,
                },
                recorded[row].2,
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
