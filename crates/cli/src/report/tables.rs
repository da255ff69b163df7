//! The tables of a report, whatever its format.

use std::cmp::Reverse;

use super::Report;
use super::process::Process;
use super::statistics::{ByName, MAX_EXACT_DURATIONS, Statistics, Sum};
use crate::output::{Cell, Column, Document, Table};

const NAME: Column = Column("Name", "name");
const PROCESS: Column = Column("Process", "process");
const COUNT: Column = Column("Count", "count");
const TOTAL: Column = Column("Total", "total_ns");
const MEAN: Column = Column("Mean", "mean_ns");
const MEDIAN: Column = Column("Median", "median_ns");
const MAXIMUM: Column = Column("Max", "max_ns");

impl Report {
    pub fn document(&self) -> Document {
        let tables = vec![
            durations("Kernels", "kernels", &self.kernels),
            self.transfers(),
            durations("Host functions", "host_functions", &self.host_functions),
            self.devices(),
            self.processes(),
            self.openmp.lines(),
            self.openmp.variables(),
            self.openmp.repeated_copies(),
            self.calls(),
            self.located_calls(),
        ];
        let notes = self.notes();
        Document { tables, notes }
    }

    fn transfers(&self) -> Table {
        const SIZE: Column = Column("Size", "bytes");
        const BANDWIDTH: Column = Column("Bandwidth", "bytes_per_second");
        const COLUMNS: &[Column] = &[NAME, COUNT, TOTAL, MEAN, MEDIAN, MAXIMUM, SIZE, BANDWIDTH];
        let rows = longest_first(&self.transfers).map(|(name, statistics)| {
            let seconds = statistics.sum.nanoseconds as f64 / 1e9;
            let rate = (seconds > 0.0).then(|| (statistics.bytes as f64 / seconds).round() as u64);
            let mut row = duration_row(&[name], statistics);
            row.push(Cell::Bytes(statistics.bytes));
            row.push(rate.map_or(Cell::Unknown, Cell::BytesPerSecond));
            row
        });
        Table::new("Transfers", "transfers", COLUMNS, rows)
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
        ];
        let rows = self.by_rank().flat_map(|process| {
            process.busy.iter().map(|(device, busy)| {
                vec![
                    Cell::text(device),
                    Cell::Text(process.label()),
                    Cell::Nanoseconds(*busy),
                    Cell::Nanoseconds(process.elapsed - busy),
                    Cell::Percent(100.0 * *busy as f64 / process.elapsed.max(1) as f64),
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
        Table::new("Calls", "calls", &[NAME, COUNT, TOTAL, MEAN], rows)
    }

    fn located_calls(&self) -> Table {
        const LOCATION: Column = Column("Location", "location");
        const COLUMNS: &[Column] = &[LOCATION, NAME, COUNT, TOTAL, MEAN, MEDIAN, MAXIMUM];
        let mut calls = Vec::new();
        for (name, places) in &self.located_calls.0 {
            let places = places.0.iter();
            calls.extend(places.map(|(place, found)| ([place.as_str(), name], found)));
        }
        calls.sort_by_key(|&(names, found)| (Reverse(found.sum.nanoseconds), names));
        let rows = calls
            .iter()
            .map(|(names, found)| duration_row(names, found));
        Table::new("Calls by source line", "locations", COLUMNS, rows)
    }

    fn notes(&self) -> Vec<String> {
        let headers = || self.processes.iter().map(|process| &process.header);
        let mut notes = Vec::new();
        for place in headers().filter_map(|header| header.cut_off_at.as_ref()) {
            notes.push(format!("The trace is cut off at {place}."));
        }
        if headers().any(|header| header.version.is_none()) {
            notes.push("LLVM's traces have the calls of one thread, and no device times.".into());
        }
        let places = self.located_calls.0.values();
        let uses_rows = places.len() > 0 || self.openmp.has_rows();
        if uses_rows && headers().any(|header| header.settings.granularity != Some(0)) {
            notes.push(
                "Figures by source line or variable lack any calls below the granularity.".into(),
            );
        }
        notes.extend(self.openmp.notes());
        let groups = places.chain([&self.kernels, &self.transfers, &self.host_functions]);
        let mut statistics = groups.flat_map(|group| group.0.values());
        if !statistics.all(Statistics::is_median_exact) {
            notes.push(format!(
                "A median of more than {MAX_EXACT_DURATIONS} durations is within 0.1%."
            ));
        }
        notes.extend(self.timeline.notes());
        notes
    }
}

fn durations(title: &'static str, key: &'static str, groups: &ByName<Statistics>) -> Table {
    const COLUMNS: &[Column] = &[NAME, COUNT, TOTAL, MEAN, MEDIAN, MAXIMUM];
    let rows = longest_first(groups).map(|(name, statistics)| duration_row(&[name], statistics));
    Table::new(title, key, COLUMNS, rows)
}

fn longest_first(groups: &ByName<Statistics>) -> impl Iterator<Item = (&String, &Statistics)> {
    let mut groups: Vec<_> = groups.0.iter().collect();
    groups.sort_by_key(|&(name, statistics)| (Reverse(statistics.sum.nanoseconds), name));
    groups.into_iter()
}

pub(super) fn sum_row(names: &[&str], sum: Sum) -> Vec<Cell> {
    let mut row: Vec<_> = names.iter().copied().map(Cell::text).collect();
    row.push(Cell::Count(sum.count));
    row.extend([sum.nanoseconds, sum.mean()].map(Cell::Nanoseconds));
    row
}

fn duration_row(names: &[&str], statistics: &Statistics) -> Vec<Cell> {
    let mut row = sum_row(names, statistics.sum);
    row.extend([statistics.median(), statistics.maximum].map(Cell::Nanoseconds));
    row
}

fn microseconds(time: u64) -> Cell {
    Cell::Nanoseconds(time.saturating_mul(1000))
}
