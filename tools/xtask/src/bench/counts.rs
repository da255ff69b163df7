//! The recorded instruction and packet counts, which our library must not outgrow.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};
use runner::steps::WORKLOADS;

use super::cases::{self, Case};
use super::driver::Driver;
use super::program::Program;
use super::{openmp, steps};
use crate::install::{Abi, Library, Prefix};
use crate::openmp::programs::Device;
use crate::packages;
use crate::project::{Project, read_text};

const RECORD: &str = "tools/bench/counts.txt";
const HEADING: &str = "\
# Our host-side cost per operation on the simulated drivers: case, instructions, and packets or,
# for a `cuda-` case, driver calls. A `step-` case has AQL packets, SDMA packets, ioctls and bytes.
# `cargo xtask test counts` fails at 10% more. `cargo xtask bench --record` rewrites this file.
";
const ALLOWED_GROWTH: f64 = 1.10;
/// A case is recorded only if this many runs agree within `REPEATS_WITHIN`.
const RUNS: usize = 4;
const REPEATS_WITHIN: f64 = 1.02;
/// There the simulator's threads run when Valgrind lets them.
const STEPS_REPEAT_WITHIN: f64 = 1.06;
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
    Step(&'static str),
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
            .chain(WORKLOADS.map(|(name, _)| Self::Step(name)))
    }

    fn name(self) -> String {
        match self {
            Self::Api(case, driver) => case.name(driver),
            Self::OpenMp(operation, device) => format!("openmp-{operation}-{}", device.name()),
            Self::Step(workload) => format!("step-{workload}"),
        }
    }

    fn measure(
        self,
        project: &Project,
        library: impl Fn(Abi) -> Result<Library>,
    ) -> Result<Figures> {
        let counts = match self {
            Self::Api(case, driver) => {
                Program::build(project, &library(case.abi)?, driver)?.counts(case.operation)?
            }
            Self::OpenMp(operation, device) => openmp::counts(
                project,
                &library(Abi::V22)?,
                device,
                operation,
                OPENMP_MAPPINGS,
            )?,
            Self::Step(workload) => {
                let step = steps::count(project, &library(Abi::V22)?, workload)?;
                return Ok([&[step.instructions][..], &step.requests].concat());
            }
        };
        Ok(vec![counts.instructions, counts.requests])
    }
}

/// The instructions, and then what the driver was asked for.
type Figures = Vec<f64>;

pub fn record(project: &Project) -> Result<()> {
    packages::require(super::NEEDS)?;
    let prefix = Prefix::stage(project)?;
    let mut text = HEADING.to_owned();
    for subject in Subject::all() {
        let runs = (0..RUNS).map(|_| subject.measure(project, |abi| Ok(prefix.library(abi))));
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        runs.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let name = subject.name();
        let tolerance = match subject {
            Subject::Step(_) => STEPS_REPEAT_WITHIN,
            _ => REPEATS_WITHIN,
        };
        let agree = runs.iter().all(|run| is_within(run, &runs[0], tolerance));
        if agree && !name.ends_with(UNREPEATABLE) {
            writeln!(text, "{name} {}", describe(&runs[RUNS / 2]))?;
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
        let now = subject.measure(project, &library)?;
        report(
            &format!("{} takes {}", subject.name(), describe(&now)),
            check(&now, &recorded),
        );
    }
    Ok(())
}

fn check(now: &[f64], recorded: &[f64]) -> Result<()> {
    ensure!(
        is_within(now, recorded, ALLOWED_GROWTH),
        "{RECORD} has {}",
        describe(recorded)
    );
    Ok(())
}

fn is_within(figures: &[f64], base: &[f64], factor: f64) -> bool {
    figures.len() == base.len()
        && figures
            .iter()
            .zip(base)
            .all(|(it, base)| *it <= base * factor)
}

fn describe(figures: &[f64]) -> String {
    let requests: String = figures[1..].iter().map(|it| format!(" {it:.2}")).collect();
    format!("{:.0}{requests}", figures[0])
}

fn parse(text: &str) -> Result<Vec<(Subject, Figures)>> {
    let row = |line: &str| {
        let (name, figures) = line
            .split_once(' ')
            .with_context(|| format!("`{line}` has no counts"))?;
        let subject = Subject::all().find(|it| it.name() == name);
        let subject = subject.with_context(|| format!("there is no case named {name}"))?;
        Ok((
            subject,
            figures
                .split(' ')
                .map(str::parse)
                .collect::<Result<_, _>>()?,
        ))
    };
    let rows = text.lines().filter(|line| !line.starts_with('#')).map(row);
    let rows = rows.collect::<Result<Vec<_>>>()?;
    ensure!(!rows.is_empty(), "no case is recorded");
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_a_tenth_above_any_count_fails() {
        let recorded = parse("# comment\nlaunch-busy 300 1.00\nstep-fill 100 1 0 0 0\n").unwrap();
        let passes = |row: usize, figures: &[f64]| check(figures, &recorded[row].1).is_ok();
        assert!(passes(0, &[329.0, 1.0]));
        assert!(!passes(0, &[331.0, 1.0]));
        assert!(!passes(0, &[200.0, 2.0]));
        assert!(passes(1, &[100.0, 1.0, 0.0, 0.0, 0.0]));
        assert!(!passes(1, &[100.0, 1.0, 0.0, 0.0, 0.01]));
    }
}
