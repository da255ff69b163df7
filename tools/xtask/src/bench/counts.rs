//! The recorded instruction and packet counts, which our library must not outgrow.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, bail, ensure};

use super::cases::{self, Case};
use super::driver::Driver;
use super::openmp;
use super::program::{Counts, Program};
use crate::install::{Abi, Library, Prefix};
use crate::openmp::programs::Device;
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
/// The least that the OpenMP benchmark takes.
const OPENMP_MAPPINGS: u32 = 100;

/// What has a line in the record.
#[derive(Clone, Copy)]
enum Subject {
    Api(&'static Case, Driver),
    OpenMp(&'static str, Device),
}

impl Subject {
    fn all() -> impl Iterator<Item = Self> {
        let regions = [
            ("present", Device::Host),
            ("tofrom", Device::Host),
            ("present", Device::Amdgpu),
        ];
        let regions = regions.map(|(operation, device)| Self::OpenMp(operation, device));
        cases::all()
            .map(|(case, driver)| Self::Api(case, driver))
            .chain(regions)
    }

    fn name(self) -> String {
        match self {
            Self::Api(case, driver) => case.name(driver),
            Self::OpenMp(operation, device) => format!("openmp-{operation}-{}", device.name()),
        }
    }

    fn driver(self) -> Driver {
        match self {
            Self::Api(_, driver) => driver,
            Self::OpenMp(..) => Driver::Hsa,
        }
    }

    fn measure(
        self,
        project: &Project,
        library: impl Fn(Abi) -> Result<Library>,
    ) -> Result<Counts> {
        match self {
            Self::Api(case, driver) => {
                Program::build(project, &library(case.abi)?, driver)?.counts(case.operation)
            }
            Self::OpenMp(operation, device) => openmp::counts(
                project,
                &library(Abi::V22)?,
                device,
                operation,
                OPENMP_MAPPINGS,
            ),
        }
    }
}

pub fn record(project: &Project) -> Result<()> {
    packages::require(super::NEEDS)?;
    let prefix = Prefix::stage(project)?;
    let mut text = HEADING.to_owned();
    for subject in Subject::all() {
        let runs = (0..RUNS).map(|_| subject.measure(project, |abi| Ok(prefix.library(abi))));
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        runs.sort_by(|a, b| a.instructions.total_cmp(&b.instructions));
        let (least, name) = (runs[0], subject.name());
        let agree = runs
            .iter()
            .all(|&run| is_within(run, least, REPEATS_WITHIN));
        if agree && !name.ends_with(UNREPEATABLE) {
            writeln!(
                text,
                "{name} {:.0} {:.2}",
                least.instructions, least.requests
            )?;
        } else {
            writeln!(text, "# {name} depends on how its threads are scheduled")?;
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
    for (subject, recorded) in recorded {
        let (now, driver) = (subject.measure(project, &library)?, subject.driver());
        let name = format!("{} takes {}", subject.name(), describe(now, driver));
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

fn parse(text: &str) -> Result<Vec<(Subject, Counts)>> {
    let rows = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| {
            let [name, instructions, requests] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                bail!("`{line}` is not a case with two counts");
            };
            let subject = Subject::all().find(|it| it.name() == name);
            let subject = subject.with_context(|| format!("there is no case named {name}"))?;
            let (instructions, requests) = (instructions.parse()?, requests.parse()?);
            Ok((
                subject,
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
                recorded[row].1,
                Driver::Hsa,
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
