//! Each kernel's times, and what decides its speed.

use std::cmp::Reverse;

use offload::profile::{kernel_name, region_of};
use rustc_hash::FxHashMap;

use super::statistics::{ByName, Statistics};
use super::tables::{COUNT, MAXIMUM, MEAN, MEDIAN, NAME, SHARE, TOTAL, duration_row};
use crate::output::{Cell, Column, Table};
use crate::trace::{Resources, Shape, Span};

#[derive(Default)]
pub struct Kernel {
    pub statistics: Statistics,
    /// Nanoseconds, by the index of the file.
    pub by_file: Vec<(usize, u64)>,
    largest: Shape,
    ran_on_gpu: bool,
    /// For its largest team.
    resources: Resources,
}

#[derive(Default)]
pub struct Kernels {
    by_name: ByName<Kernel>,
    /// Version 1 names a region by its symbol.
    region_names: FxHashMap<String, String>,
}

impl Kernels {
    /// Returns the kernel's name.
    pub fn add<'a>(&'a mut self, file: usize, span: &Span<'a>) -> &'a str {
        let mut name = span.name;
        if region_of(name).is_some() {
            if !self.region_names.contains_key(name) {
                let readable = kernel_name(name, None);
                self.by_name
                    .update(&readable, |kernel| kernel.resources.symbol = name.into());
                self.region_names.insert(name.into(), readable);
            }
            name = &self.region_names[name];
        }
        self.by_name.update(name, |kernel| {
            kernel.statistics.add(span.nanoseconds, 0);
            match kernel.by_file.last_mut() {
                Some((last, time)) if *last == file => {
                    *time = time.saturating_add(span.nanoseconds)
                }
                _ => kernel.by_file.push((file, span.nanoseconds)),
            }
            kernel.ran_on_gpu |= !span.device.starts_with("Host");
            kernel.largest = Shape {
                teams: kernel.largest.teams.max(span.shape.teams),
                threads: kernel.largest.threads.max(span.shape.threads),
                trip_count: kernel.largest.trip_count.max(span.shape.trip_count),
            };
        });
        name
    }

    pub fn describe(&mut self, resources: Resources) {
        self.by_name.update(&resources.name.clone(), |kernel| {
            if resources.threads >= kernel.resources.threads {
                kernel.resources = resources;
            }
        });
    }

    /// Those that have finished, longest first.
    pub fn ranked(&self) -> Vec<(&str, &Kernel)> {
        let mut kernels: Vec<_> = self
            .by_name
            .0
            .iter()
            .map(|(name, it)| (name.as_str(), it))
            .collect();
        kernels.retain(|(_, kernel)| kernel.statistics.sum.count > 0);
        kernels.sort_by_key(|&(name, kernel)| (Reverse(kernel.statistics.sum.nanoseconds), name));
        kernels
    }

    pub fn times(&self) -> Table {
        const COLUMNS: &[Column] = &[
            NAME,
            COUNT,
            TOTAL,
            SHARE,
            MEAN,
            MEDIAN,
            MAXIMUM,
            Column("", "symbol"),
        ];
        let rows = self.ranked().into_iter().map(|(name, kernel)| {
            let mut row = duration_row(&[name], &kernel.statistics);
            row.push(Cell::text_if_any(&kernel.resources.symbol));
            row
        });
        Table::new("Kernels", "kernels", COLUMNS, rows).with_shares(&[TOTAL.1])
    }

    pub fn resources(&self) -> Table {
        const COLUMNS: &[Column] = &[
            NAME,
            Column("Teams", "teams"),
            Column("Threads", "threads"),
            Column("Trips", "trip_count"),
            Column("Mode", "mode"),
            Column("Regs", "registers"),
            Column("Scalar", "scalar_registers"),
            Column("Spills", "spills"),
            Column("Scratch", "scratch_bytes"),
            Column("Group", "group_memory_bytes"),
            Column("Occupancy", "occupancy_percent"),
            Column("Remark", "remark"),
        ];
        let mut kernels = self.ranked();
        // On the host device a region is one call, which makes its own teams and threads.
        kernels.retain(|(_, it)| {
            it.largest.teams.is_some()
                && (it.ran_on_gpu || region_of(&it.resources.symbol).is_none())
        });
        let rows = kernels.into_iter().map(|(name, kernel)| {
            let (shape, resources) = (kernel.largest, &kernel.resources);
            let count = |number: Option<u64>| number.map_or(Cell::Unknown, Cell::Count);
            let mut row = vec![Cell::text(name)];
            row.extend(
                [
                    shape.teams,
                    shape.threads,
                    shape.trip_count.filter(|&it| it > 0),
                ]
                .map(count),
            );
            row.push(Cell::text_if_any(resources.mode.as_deref().unwrap_or("")));
            row.extend(
                [
                    resources.registers,
                    resources.scalar_registers,
                    resources.spills,
                ]
                .map(count),
            );
            row.extend(
                [resources.scratch, resources.group_memory]
                    .map(|it| it.map_or(Cell::Unknown, Cell::Bytes)),
            );
            row.push(
                resources
                    .occupancy
                    .map_or(Cell::Unknown, |it| Cell::percent(it, 1.0)),
            );
            row.push(Cell::text_if_any(&kernel.remarks().join(", ")));
            row
        });
        Table::new(
            "Kernels at their largest launch",
            "kernel_resources",
            COLUMNS,
            rows,
        )
    }
}

impl Kernel {
    fn remarks(&self) -> Vec<&'static str> {
        let remarks = [
            (self.largest.teams == Some(1), "one team"),
            (
                self.ran_on_gpu && self.largest.threads == Some(1),
                "one thread",
            ),
            (self.resources.spills > Some(0), "spills registers"),
        ];
        remarks
            .into_iter()
            .filter_map(|(applies, remark)| applies.then_some(remark))
            .collect()
    }
}
