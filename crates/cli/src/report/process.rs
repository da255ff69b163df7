//! What is summed for each file, that is for each process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::intervals::Intervals;
use super::ranges::Selection;
use super::statistics::{ByName, Sum};
use crate::trace::{Ending, Header, Kind, Memory, Span, Unfinished};

const WAITING_CALLS: [&str; 3] = ["olSyncQueue", "olSyncEvent", "Runtime: synchronize"];
/// A moment belongs to the first of these that is at work in it.
pub const PARTS: [&str; 4] = ["Kernels", "Transfers", "Runtime", "Host"];

/// Times are nanoseconds.
pub struct Process {
    pub file: PathBuf,
    pub header: Header,
    pub program: String,
    pub ending: Option<Ending>,
    pub elapsed: u64,
    /// The elapsed time, split into [`PARTS`].
    pub parts: [u64; 4],
    pub calls: Vec<(String, Sum)>,
    pub devices: Vec<Device>,
    pub unfinished: Vec<Unfinished>,
}

pub struct Device {
    pub name: String,
    /// How long at least one kernel, copy or fill was running.
    pub busy: u64,
    pub peak_bytes: u64,
    pub allocations: u64,
}

impl Process {
    pub fn label(&self) -> String {
        let id = self.header.process.unwrap_or_default();
        match self.header.settings.rank {
            Some(rank) => format!("rank {rank}: {} ({id})", self.program),
            None => format!("{} ({id})", self.program),
        }
    }

    /// Summed over its threads.
    pub fn waiting_nanoseconds(&self) -> u64 {
        let is_wait = |(name, _): &&(String, Sum)| WAITING_CALLS.contains(&name.as_str());
        let waits = self.calls.iter().filter(is_wait);
        waits.fold(0, |total, (_, sum)| total.saturating_add(sum.nanoseconds))
    }

    /// Whether work that it finished may be missing from its trace.
    pub fn has_lost_rows(&self) -> bool {
        self.header.cut_off_at.is_some()
            || matches!(self.ending, Some(Ending::None | Ending::Failure))
    }
}

#[derive(Default)]
struct Calls {
    rows: Sum,
    total_row: Sum,
}

impl Calls {
    /// A file that was cut off may lack its `Total` rows, and a killed program's may be behind.
    fn best(&self) -> Sum {
        if self.total_row.count >= self.rows.count {
            self.total_row
        } else {
            self.rows
        }
    }
}

#[derive(Default)]
struct DeviceBuilder {
    kernels: Intervals,
    transfers: Intervals,
    /// The bytes allocated, and since when.
    level: (u64, u64),
    peak_bytes: u64,
    allocations: u64,
}

impl DeviceBuilder {
    /// A device's counter rows are in order.
    fn set_level(&mut self, bytes: u64, time: u64, selection: Option<&Selection>) {
        let (before, since) = std::mem::replace(&mut self.level, (bytes, time));
        if selection.is_none_or(|it| it.meets((since, time))) {
            self.peak_bytes = self.peak_bytes.max(before);
        }
        self.allocations += u64::from(bytes > before && selection.is_none_or(|it| it.has(time)));
    }
}

#[derive(Default)]
pub struct ProcessBuilder<'a> {
    pub program: String,
    pub ending: Option<Ending>,
    /// Of the last row, selected or not.
    pub end: u64,
    selection: Option<&'a Selection>,
    calls: ByName<Calls>,
    in_calls: Intervals,
    in_host_functions: Intervals,
    devices: ByName<DeviceBuilder>,
    /// By symbol.
    unfinished: BTreeMap<String, Unfinished>,
}

impl<'a> ProcessBuilder<'a> {
    pub fn new(selection: Option<&'a Selection>) -> Self {
        Self {
            selection,
            ..Self::default()
        }
    }

    pub fn add_total(&mut self, name: &str, count: u64, nanoseconds: u64) {
        if self.selection.is_none() {
            self.calls
                .update(name, |calls| calls.total_row.add(count, nanoseconds));
        }
    }

    pub fn add_memory(&mut self, memory: &Memory) {
        let set = |device: &mut DeviceBuilder| {
            device.set_level(memory.bytes, memory.time, self.selection)
        };
        self.devices.update(memory.device, set);
    }

    pub fn set_unfinished(&mut self, kernel: Unfinished) {
        self.unfinished.insert(kernel.symbol.clone(), kernel);
    }

    pub fn selects(&self, span: &Span) -> bool {
        self.selection.is_none_or(|it| it.has(span.enqueued))
    }

    pub fn add_span(&mut self, span: &Span) {
        let time = (span.start, span.end);
        match span.kind {
            Kind::Call => {
                self.calls
                    .update(span.name, |calls| calls.rows.add(1, span.nanoseconds));
                self.in_calls.add(time);
            }
            Kind::HostFunction => self.in_host_functions.add(time),
            Kind::Kernel => self.devices.update(span.device, |it| it.kernels.add(time)),
            Kind::Copy | Kind::Fill => self
                .devices
                .update(span.device, |it| it.transfers.add(time)),
            Kind::Range => {}
        }
    }

    pub fn finish(self, file: &Path, header: Header) -> Process {
        let mut covered = Intervals::default();
        let (mut devices, mut transfers) = (Vec::new(), Vec::new());
        for (name, mut device) in self.devices.0 {
            device.set_level(0, u64::MAX, self.selection);
            devices.push(Device {
                name,
                busy: device.kernels.length_with(&mut device.transfers),
                peak_bytes: device.peak_bytes,
                allocations: device.allocations,
            });
            covered.absorb(device.kernels);
            transfers.push(device.transfers);
        }
        devices.sort_by(|a, b| a.name.cmp(&b.name));

        let mut reached = 0;
        let mut add = |more: Vec<Intervals>| {
            more.into_iter().for_each(|it| covered.absorb(it));
            let before = std::mem::replace(&mut reached, covered.length());
            reached - before
        };
        let [kernels, transfers, _, runtime] = [
            vec![],
            transfers,
            vec![self.in_host_functions],
            vec![self.in_calls],
        ]
        .map(&mut add);
        let elapsed = self.selection.map_or(self.end, |selection| {
            // Work can outlast the range in which it was started.
            (selection.0.iter())
                .for_each(|&(start, end)| covered.add((start.min(self.end), end.min(self.end))));
            covered.length()
        });
        let calls = self.calls.0.into_iter();
        Process {
            file: file.into(),
            header,
            program: self.program,
            ending: self.ending,
            elapsed,
            parts: [
                kernels,
                transfers,
                runtime,
                elapsed - kernels - transfers - runtime,
            ],
            calls: calls.map(|(name, calls)| (name, calls.best())).collect(),
            devices,
            unfinished: self
                .unfinished
                .into_values()
                .filter(|it| it.count > 0)
                .collect(),
        }
    }
}
