//! Where the time went, in all and from rank to rank.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::Report;
use super::process::PARTS;
use super::tables::{COUNT, NAME, SHARE};
use crate::output::{Cell, Column, Table};

impl Report {
    pub fn elapsed(&self) -> u64 {
        self.processes
            .iter()
            .fold(0, |sum, it| sum.saturating_add(it.elapsed))
    }

    /// The most that one process had allocated on one device.
    pub fn peak_bytes(&self) -> u64 {
        let devices = self.processes.iter().flat_map(|process| &process.devices);
        devices.map(|device| device.peak_bytes).max().unwrap_or(0)
    }

    pub fn launches(&self) -> u64 {
        self.kernels
            .ranked()
            .iter()
            .map(|(_, kernel)| kernel.statistics.sum.count)
            .sum()
    }

    pub fn allocations(&self) -> u64 {
        self.processes
            .iter()
            .flat_map(|process| &process.devices)
            .map(|device| device.allocations)
            .sum()
    }

    /// Each of [`PARTS`], summed over the processes.
    pub fn parts(&self) -> [u64; 4] {
        std::array::from_fn(|part| {
            self.processes
                .iter()
                .fold(0, |sum: u64, it| sum.saturating_add(it.parts[part]))
        })
    }

    pub(super) fn summary(&self) -> Table {
        const COLUMNS: &[Column] = &[
            Column("Spent in", "name"),
            Column("Time", "total_ns"),
            SHARE,
        ];
        let mut title = format!("Elapsed time: {}", Cell::Nanoseconds(self.elapsed()));
        if !self.selected.is_empty() {
            title += &format!(" in {:?}", self.selected.iter().format(" and "));
        }
        if self.processes.len() > 1 {
            title += &format!(", summed over {} processes", self.processes.len());
        }
        if self.has_device_figures() {
            title += &format!(". Peak device memory: {}", Cell::Bytes(self.peak_bytes()));
        }
        let rows = PARTS
            .iter()
            .zip(self.parts())
            .map(|(name, time)| vec![Cell::text(name), Cell::Nanoseconds(time)]);
        Table::new(&title, "summary", COLUMNS, rows)
            .with_shares(&["total_ns"])
            .leading()
    }

    pub(super) fn unfinished(&self) -> Table {
        const COLUMNS: &[Column] = &[
            NAME,
            COUNT,
            Column("Process", "process"),
            Column("", "symbol"),
        ];
        let rows = self.processes.iter().flat_map(|process| {
            (process.unfinished.iter()).map(|kernel| {
                vec![
                    Cell::text(&kernel.name),
                    Cell::Count(kernel.count),
                    Cell::Text(process.label()),
                    Cell::text(&kernel.symbol),
                ]
            })
        });
        Table::new(
            "Kernels that never finished",
            "unfinished_kernels",
            COLUMNS,
            rows,
        )
        .leading()
    }

    pub(super) fn imbalance(&self) -> Table {
        const COLUMNS: &[Column] = &[
            NAME,
            Column("Min", "min_ns"),
            Column("Mean", "mean_ns"),
            Column("Max", "max_ns"),
            Column("Over mean", "imbalance_percent"),
            Column("Slowest", "slowest_rank"),
        ];
        let rank_of = |file: usize| self.processes[file].header.settings.rank;
        let zeros: BTreeMap<_, u64> = (0..self.processes.len())
            .filter_map(|file| Some((rank_of(file)?, 0)))
            .collect();
        let mut rows = Vec::new();
        let mut add = |name: String, by_file: &[(usize, u64)]| {
            let mut times = zeros.clone();
            for &(file, time) in by_file {
                if let Some(sum) = rank_of(file).and_then(|rank| times.get_mut(&rank)) {
                    *sum = sum.saturating_add(time);
                }
            }
            let mean = (times.values().map(|&it| u128::from(it)).sum::<u128>()
                / times.len() as u128) as u64;
            let Some(((_, &least), (&slowest, &most))) =
                times.iter().minmax_by_key(|it| it.1).into_option()
            else {
                return;
            };
            let mut row = vec![Cell::Text(name)];
            row.extend([least, mean, most].map(Cell::Nanoseconds));
            row.extend([
                Cell::percent((most - mean) as f64, mean as f64),
                Cell::Count(slowest.into()),
            ]);
            rows.extend((most > 0).then_some((most - mean, row)));
        };
        if zeros.len() > 1 {
            for (part, name) in ["All kernels", "All transfers", "Runtime", "Host"]
                .into_iter()
                .enumerate()
            {
                add(
                    name.into(),
                    &self
                        .processes
                        .iter()
                        .map(|it| it.parts[part])
                        .enumerate()
                        .collect_vec(),
                );
            }
            for (name, kernel) in self.kernels.ranked() {
                add(name.into(), &kernel.by_file);
            }
        }
        rows.sort_by_key(|&(excess, _)| Reverse(excess));
        let title = format!("Imbalance across {} ranks", zeros.len());
        Table::new(
            &title,
            "imbalance",
            COLUMNS,
            rows.into_iter().map(|(_, row)| row),
        )
    }
}
