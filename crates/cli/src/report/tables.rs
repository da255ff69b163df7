//! The tables of a report, whatever its format.

use std::cmp::Reverse;

use super::process::Process;
use super::statistics::{ByName, Statistics, Sum};
use super::{Report, advice};
use crate::output::{Cell, Column, Document, Table};

pub const NAME: Column = Column("Name", "name");
const PROCESS: Column = Column("Process", "process");
pub const COUNT: Column = Column("Count", "count");
pub const TOTAL: Column = Column("Total", "total_ns");
pub const SHARE: Column = Column("Share", "percent");
const OF_ELAPSED: Column = Column("Of elapsed", "percent");
pub const MEAN: Column = Column("Mean", "mean_ns");
pub const MEDIAN: Column = Column("Median", "median_ns");
pub const MAXIMUM: Column = Column("Max", "max_ns");

impl Report {
    pub fn document(&self) -> Document {
        const COLUMNS: &[Column] = &[NAME, COUNT, TOTAL, OF_ELAPSED, MEAN, MEDIAN, MAXIMUM];
        let has_lost_rows = self.processes.iter().any(Process::has_lost_rows);
        let remedies = if has_lost_rows {
            Vec::new()
        } else {
            self.advice.remedies()
        };
        let devices = self.devices();
        let (has_constructs, has_one_device) = (self.openmp.has_rows(), devices.rows.len() < 2);
        let tables = vec![
            self.summary(),
            self.unfinished(),
            advice::table(&remedies),
            self.kernels.times(),
            self.kernels.resources(),
            self.transfers(),
            self.with_elapsed_shares(Table::new(
                "Host functions",
                "host_functions",
                COLUMNS,
                durations(&self.host_functions),
            )),
            self.with_elapsed_shares(Table::new(
                "Ranges",
                "ranges",
                COLUMNS,
                durations(&self.ranges),
            )),
            self.imbalance(),
            devices.detail_if(has_one_device || self.processes.len() > 1),
            self.processes().detail_if(true),
            self.openmp.lines(),
            self.openmp.variables(),
            self.openmp
                .repeated_copies(&remedies)
                .detail_if(!remedies.is_empty()),
            self.calls().detail_if(has_constructs),
            self.located_calls().detail_if(has_constructs),
        ];
        Document {
            title: "Offload profile",
            tables,
            warnings: self.warnings(),
            notes: self.notes(),
        }
    }

    fn transfers(&self) -> Table {
        const SIZE: Column = Column("Size", "bytes");
        const BANDWIDTH: Column = Column("Bandwidth", "bytes_per_second");
        const COLUMNS: &[Column] = &[
            NAME, COUNT, TOTAL, SHARE, MEAN, MEDIAN, MAXIMUM, SIZE, BANDWIDTH,
        ];
        let rows = longest_first(&self.transfers).map(|(name, statistics)| {
            let seconds = statistics.sum.nanoseconds as f64 / 1e9;
            let rate = (seconds > 0.0).then(|| (statistics.bytes as f64 / seconds).round() as u64);
            let mut row = duration_row(&[name], statistics);
            row.push(Cell::Bytes(statistics.bytes));
            row.push(rate.map_or(Cell::Unknown, Cell::BytesPerSecond));
            row
        });
        Table::new("Transfers", "transfers", COLUMNS, rows).with_shares(&[TOTAL.1])
    }

    fn by_rank(&self) -> impl Iterator<Item = &Process> {
        let mut processes: Vec<_> = self.processes.iter().collect();
        processes.sort_by_key(|process| (process.header.settings.rank, process.header.beginning));
        processes.into_iter()
    }

    fn devices(&self) -> Table {
        const COLUMNS: &[Column] = &[
            NAME,
            PROCESS,
            Column("Busy", "busy_ns"),
            Column("Idle", "idle_ns"),
            Column("Use", "busy_percent"),
            Column("Peak memory", "peak_bytes"),
            Column("Allocations", "allocations"),
        ];
        let rows = self.by_rank().flat_map(|process| {
            process.devices.iter().map(|device| {
                vec![
                    Cell::text(&device.name),
                    Cell::Text(process.label()),
                    Cell::Nanoseconds(device.busy),
                    Cell::Nanoseconds(process.elapsed - device.busy),
                    Cell::percent(device.busy as f64, process.elapsed.max(1) as f64),
                    Cell::Bytes(device.peak_bytes),
                    Cell::Count(device.allocations),
                ]
            })
        });
        Table::new("Devices", "devices", COLUMNS, rows)
    }

    fn processes(&self) -> Table {
        const COLUMNS: &[Column] = &[
            PROCESS,
            Column("Start", "start_ns"),
            Column("Elapsed", "elapsed_ns"),
            Column("Waiting", "waiting_ns"),
            Column("File", "file"),
        ];
        let rows = self.by_rank().map(|process| {
            vec![
                Cell::Text(process.label()),
                self.start_of(process).map_or(Cell::Unknown, microseconds),
                Cell::Nanoseconds(process.elapsed),
                Cell::Nanoseconds(process.waiting_nanoseconds()),
                Cell::Text(process.file.display().to_string()),
            ]
        });
        Table::new("Host", "processes", COLUMNS, rows)
    }

    fn calls(&self) -> Table {
        let mut sums = ByName::<Sum>::default();
        for (name, sum) in self.processes.iter().flat_map(|process| &process.calls) {
            sums.update(name, |total| total.add(sum.count, sum.nanoseconds));
        }
        let mut sums: Vec<_> = sums.0.iter().collect();
        sums.sort_by_key(|&(name, sum)| (Reverse(sum.nanoseconds), name));
        let rows = sums.iter().map(|&(name, &sum)| sum_row(&[name], sum));
        self.with_elapsed_shares(Table::new(
            "Calls",
            "calls",
            &[NAME, COUNT, TOTAL, OF_ELAPSED, MEAN],
            rows,
        ))
    }

    fn located_calls(&self) -> Table {
        const LOCATION: Column = Column("Location", "location");
        const COLUMNS: &[Column] = &[
            LOCATION, NAME, COUNT, TOTAL, OF_ELAPSED, MEAN, MEDIAN, MAXIMUM,
        ];
        let mut calls = Vec::new();
        for (name, places) in &self.located_calls.0 {
            let places = places.0.iter();
            calls.extend(places.map(|(place, found)| ([place.as_str(), name], found)));
        }
        calls.sort_by_key(|&(names, found)| (Reverse(found.sum.nanoseconds), names));
        let rows = calls
            .iter()
            .map(|(names, found)| duration_row(names, found));
        self.with_elapsed_shares(Table::new(
            "Calls by source line",
            "locations",
            COLUMNS,
            rows,
        ))
    }

    /// For rows that nest, so that their own sum means nothing.
    fn with_elapsed_shares(&self, table: Table) -> Table {
        table.with_shares_of(&[TOTAL.1], self.elapsed() as f64)
    }
}

fn durations(groups: &ByName<Statistics>) -> impl Iterator<Item = Vec<Cell>> {
    longest_first(groups).map(|(name, statistics)| duration_row(&[name], statistics))
}

fn longest_first(groups: &ByName<Statistics>) -> impl Iterator<Item = (&String, &Statistics)> {
    let mut groups: Vec<_> = groups.0.iter().collect();
    groups.sort_by_key(|&(name, statistics)| (Reverse(statistics.sum.nanoseconds), name));
    groups.into_iter()
}

pub fn sum_row(names: &[&str], sum: Sum) -> Vec<Cell> {
    let mut row: Vec<_> = names.iter().copied().map(Cell::text).collect();
    row.push(Cell::Count(sum.count));
    row.extend([sum.nanoseconds, sum.mean()].map(Cell::Nanoseconds));
    row
}

pub fn duration_row(names: &[&str], statistics: &Statistics) -> Vec<Cell> {
    let mut row = sum_row(names, statistics.sum);
    row.extend([statistics.median(), statistics.maximum].map(Cell::Nanoseconds));
    row
}

fn microseconds(time: u64) -> Cell {
    Cell::Nanoseconds(time.saturating_mul(1000))
}
