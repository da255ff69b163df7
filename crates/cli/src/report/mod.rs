//! Summing up the traces of a run.

mod advice;
mod intervals;
mod kernels;
mod location;
mod notes;
mod openmp;
mod process;
mod ranges;
mod statistics;
mod summary;
mod tables;
mod timeline;

use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use crate::say;
use crate::trace::{self, Event, Kind, Mark, Note, Span};
use advice::Advice;
use kernels::Kernels;
use location::Locations;
use openmp::OpenMp;
use process::{Process, ProcessBuilder};
use ranges::{Pairing, Selection};
use statistics::{ByName, Statistics};
use timeline::Timeline;

const MIN_BYTES_FOR_PROGRESS: u64 = 32 << 20;

/// The part of a run to report on.
#[derive(clap::Args)]
pub struct Scope {
    /// Count only the work that was started in ROCTx or NVTX ranges of this name
    #[arg(long = "range", value_name = "NAME")]
    ranges: Vec<String>,
}

#[derive(Default)]
pub struct Report {
    /// In the order of the files.
    pub processes: Vec<Process>,
    /// The names of the ranges that it is limited to.
    selected: Vec<String>,
    kernels: Kernels,
    transfers: ByName<Statistics>,
    pub copied_bytes: u64,
    host_functions: ByName<Statistics>,
    ranges: ByName<Statistics>,
    locations: Locations,
    /// By the call's name, then by its location.
    located_calls: ByName<ByName<Statistics>>,
    openmp: OpenMp,
    advice: Advice,
    timeline: Option<Timeline>,
}

impl Report {
    pub fn read(files: &[PathBuf], scope: &Scope, with_timeline: bool) -> Result<Self> {
        let progress = progress_bar(files, if scope.ranges.is_empty() { 1 } else { 2 })?;
        let selections = match &scope.ranges[..] {
            [] => Vec::new(),
            names => Selection::of(files, names, &progress)?,
        };
        let mut report = Self {
            selected: scope.ranges.clone(),
            timeline: with_timeline.then(Timeline::default),
            ..Self::default()
        };
        for (index, file) in files.iter().enumerate() {
            let mut process = ProcessBuilder::new(selections.get(index));
            let mut pairing = Pairing::default();
            let header = trace::read(file, &progress, |event| {
                report.add(&mut process, &mut pairing, event)
            })?;
            pairing
                .into_open()
                .for_each(|range| report.add_range(&mut process, &range));
            if let Some(place) = &header.cut_off_at {
                let warning = "the trace is cut off here; reporting the rows before it";
                progress.suspend(|| say(format_args!("warning: {place}: {warning}")));
            }
            report.openmp.forget_addresses();
            report.processes.push(process.finish(file, header));
        }
        report.advice.finish();
        report.timeline.iter_mut().for_each(Timeline::compact);
        Ok(report)
    }

    fn add(&mut self, process: &mut ProcessBuilder, pairing: &mut Pairing, event: Event) {
        let file = self.processes.len();
        match event {
            Event::Span(span) => self.add_span(process, &span),
            Event::Total {
                name,
                count,
                nanoseconds,
            } => process.add_total(name, count, nanoseconds),
            Event::ProcessName(name) => process.program = name.into(),
            Event::ThreadName(thread, name) => self
                .timeline
                .iter_mut()
                .for_each(|it| it.name_thread(file, thread, name)),
            Event::Memory(memory) => {
                process.add_memory(&memory);
                self.timeline
                    .iter_mut()
                    .for_each(|it| it.add_memory(file, &memory));
            }
            Event::Mark(mark) => pairing
                .add(mark)
                .iter()
                .for_each(|range| self.add_range(process, range)),
            Event::Note(Note::Ending(ending)) => process.ending = Some(ending),
            Event::Note(Note::Kernel(resources)) => self.kernels.describe(*resources),
            Event::Note(Note::Unfinished(kernel)) => process.set_unfinished(kernel),
            Event::Note(Note::Compared(comparison)) => self.advice.add(file, *comparison),
        }
    }

    fn add_range(&mut self, process: &mut ProcessBuilder, range: &Mark) {
        if !range.is_copy {
            self.add_span(process, &ranges::span(range, process.end));
        }
    }

    fn add_span(&mut self, process: &mut ProcessBuilder, span: &Span) {
        process.end = process.end.max(span.end);
        if span.kind == Kind::Copy {
            self.advice.add_copy(span);
        }
        if !process.selects(span) {
            return;
        }
        process.add_span(span);
        let (file, mut name, mut location) = (self.processes.len(), span.name, None);
        let add = |statistics: &mut Statistics| statistics.add(span.nanoseconds, span.bytes);
        match span.kind {
            Kind::Kernel => name = self.kernels.add(file, span),
            Kind::Copy => {
                self.transfers.update(name, add);
                self.copied_bytes = self.copied_bytes.saturating_add(span.bytes);
            }
            Kind::Fill => self.transfers.update(name, add),
            Kind::HostFunction => self.host_functions.update(name, add),
            Kind::Range => self.ranges.update(name, add),
            Kind::Call => {
                location = self.locations.of_detail(span.detail);
                self.openmp.add(span, location);
                if let Some(location) = location {
                    self.located_calls
                        .update(name, |places| places.update(location, add));
                }
            }
        }
        if let Some(timeline) = &mut self.timeline {
            timeline.add_span(file, span, name, location);
        }
    }

    /// The rank that all the processes share.
    pub fn only_rank(&self) -> Option<u32> {
        let mut ranks = self.processes.iter().map(|p| p.header.settings.rank);
        let first = ranks.next()?;
        first.filter(|_| ranks.all(|rank| rank == first))
    }

    /// How many microseconds after the earliest process this one began, if its file says.
    fn start_of(&self, process: &Process) -> Option<u64> {
        let beginnings = self.processes.iter().filter_map(|p| p.header.beginning);
        Some(process.header.beginning? - beginnings.min()?)
    }

    pub fn timeline_json(&self) -> Result<Option<String>> {
        let describe = |process: &Process| {
            json!({
                "label": process.label(),
                "rank": process.header.settings.rank,
                "start": self.start_of(process).unwrap_or(0),
            })
        };
        let processes: Vec<_> = self.processes.iter().map(describe).collect();
        let kernels: Vec<_> = self
            .kernels
            .ranked()
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        Ok(self
            .timeline
            .as_ref()
            .map(|it| it.to_json(processes, &kernels))
            .transpose()?)
    }
}

/// It draws only on a terminal.
fn progress_bar(files: &[PathBuf], passes: u64) -> Result<ProgressBar> {
    let sizes = files.iter().filter_map(|file| file.metadata().ok());
    let bytes = passes * sizes.map(|metadata| metadata.len()).sum::<u64>();
    if bytes < MIN_BYTES_FOR_PROGRESS {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("Reading {bytes} of {total_bytes} {wide_bar}")?;
    let bar = ProgressBar::new(bytes).with_style(style);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}
