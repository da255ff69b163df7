//! `offload diff`.

mod limit;
mod pairing;
mod tables;

use std::path::PathBuf;
use std::process::ExitCode;
use std::{io, slice};

use anyhow::{Context, Result, ensure};

use crate::output::{Cell, Column, Document, Output, Table, Unit};
use crate::report::{Report, Scope};
use crate::say;
use crate::trace::{self, Ending};
use limit::{Limit, Total};

const OVER_THE_LIMIT: u8 = 66;
const RUNS: [&str; 2] = ["Before", "After"];

#[derive(clap::Args)]
pub struct Diff {
    /// End with status 66 if bytes, launches, allocations or time rise by more, as in bytes=5%
    #[arg(long = "limit", value_name = "TOTAL=PERCENT", value_delimiter = ',')]
    limits: Vec<Limit>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: Output,
    /// The first run: a trace, or a directory of them
    before: PathBuf,
    /// The second run
    after: PathBuf,
}

struct Figure {
    name: &'static str,
    total: Option<Total>,
    unit: Unit,
    of: fn(&Report) -> u64,
}

const FIGURES: [Figure; 7] = [
    Figure {
        name: "Elapsed time",
        total: Some(Total::Time),
        unit: Cell::Nanoseconds,
        of: Report::elapsed,
    },
    Figure {
        name: "Time in kernels",
        total: None,
        unit: Cell::Nanoseconds,
        of: |run| run.parts()[0],
    },
    Figure {
        name: "Time in transfers",
        total: None,
        unit: Cell::Nanoseconds,
        of: |run| run.parts()[1],
    },
    Figure {
        name: "Bytes copied",
        total: Some(Total::Bytes),
        unit: Cell::Bytes,
        of: |run| run.copied_bytes,
    },
    Figure {
        name: "Launches",
        total: Some(Total::Launches),
        unit: Cell::Count,
        of: Report::launches,
    },
    Figure {
        name: "Allocations",
        total: Some(Total::Allocations),
        unit: Cell::Count,
        of: Report::allocations,
    },
    Figure {
        name: "Peak device memory",
        total: None,
        unit: Cell::Bytes,
        of: Report::peak_bytes,
    },
];

impl Diff {
    pub fn run(&self) -> Result<ExitCode> {
        let files = [
            trace::find(slice::from_ref(&self.before))?,
            trace::find(slice::from_ref(&self.after))?,
        ];
        self.output.check(&files.concat(), &io::stdout())?;
        let read = |index: usize, run| {
            Report::read(&files[index], &self.scope, false)
                .with_context(|| format!("in the {run} run"))
        };
        let runs = [read(0, "first")?, read(1, "second")?];
        runs.iter()
            .try_for_each(|run| self.check_limits_apply(run))?;
        let [before, after] = runs.each_ref().map(Report::fallbacks);
        ensure!(
            self.limits.is_empty() || after <= before && (after == 0 || runs[1].launches() > 0),
            "regions of {} fell back to the host, so no limit can be checked",
            self.after.display()
        );

        let (totals, excesses) = self.totals(&runs);
        let mut tables = vec![totals];
        tables.extend(tables::compare(&runs.each_ref().map(Report::document)));
        let document = Document {
            title: "Offload comparison",
            tables,
            warnings: warnings(&runs),
            notes: Vec::new(),
        };
        self.output
            .write(document, None, "--all shows every row.", io::stdout())?;
        excesses.iter().for_each(say);
        Ok(ExitCode::from(if excesses.is_empty() {
            0
        } else {
            OVER_THE_LIMIT
        }))
    }

    /// A total that is too low would pass any limit.
    fn check_limits_apply(&self, run: &Report) -> Result<()> {
        for (limit, process) in itertools::iproduct!(&self.limits, &run.processes) {
            let file = process.file.display();
            ensure!(
                !process.has_lost_rows() && process.ending != Some(Ending::Abort),
                "{file} is incomplete, so no limit can be checked"
            );
            let is_known = limit.total == Total::Time || process.header.version.is_some();
            ensure!(
                is_known,
                "{file} is LLVM's trace, which counts no bytes, launches or allocations"
            );
        }
        Ok(())
    }

    /// With a message for each limit that is exceeded.
    fn totals(&self, runs: &[Report; 2]) -> (Table, Vec<String>) {
        const COLUMNS: &[Column] = &[
            Column("Total", "name"),
            Column("Before", "before"),
            Column("After", "after"),
            Column("Change", "change"),
            Column("By", "change_percent"),
            Column("Limit", "limit_percent"),
            Column("Verdict", "verdict"),
        ];
        let has_device_figures = runs.iter().all(Report::has_device_figures);
        let (mut rows, mut excesses) = (Vec::new(), Vec::new());
        for Figure {
            name,
            total,
            unit,
            of,
        } in FIGURES
            .into_iter()
            .filter(|it| has_device_figures || it.total == Some(Total::Time))
        {
            let [before, after] = runs.each_ref().map(of);
            let change = i128::from(after) - i128::from(before);
            let limits = self
                .limits
                .iter()
                .filter(|limit| Some(limit.total) == total);
            let limit = limits.min_by(|a, b| a.percent.total_cmp(&b.percent));
            let exceeded = limit.filter(|limit| limit.is_exceeded(before, after));
            excesses.extend(exceeded.map(|limit| {
                format!(
                    "{name} rose from {} to {}, which is over the limit of {}%",
                    unit(before),
                    unit(after),
                    limit.percent
                )
            }));
            rows.push(vec![
                Cell::text(name),
                unit(before),
                unit(after),
                Cell::Change(change, unit),
                Cell::percent(change as f64, before as f64),
                limit.map_or(Cell::Unknown, |limit| Cell::Percent(limit.percent)),
                limit.map_or(Cell::Unknown, |_| {
                    Cell::text(if exceeded.is_some() {
                        "exceeded"
                    } else {
                        "kept"
                    })
                }),
            ]);
        }
        (
            Table::new("Totals", "totals", COLUMNS, rows).leading(),
            excesses,
        )
    }
}

fn warnings(runs: &[Report; 2]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (when, run) in RUNS.iter().zip(runs) {
        warnings.extend(
            run.warnings()
                .iter()
                .map(|warning| format!("{when}: {warning}")),
        );
    }
    let [before, after] = runs.each_ref().map(|run| run.processes.len());
    if before != after {
        warnings.push(format!("The runs have different numbers of traces: {before} and {after}. Give each run a `--dir` of its own."));
    }
    if runs
        .iter()
        .flat_map(|run| &run.processes)
        .any(|it| it.header.settings.granularity != Some(0))
    {
        warnings.push("Constructs and variables lack any calls below the granularity.".into());
    }
    warnings
}
