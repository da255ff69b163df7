//! Summing up the traces of a run.

mod openmp;
mod process;
mod statistics;
mod tables;
mod timeline;

use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use crate::say;
use crate::trace::{self, Event, Kind, Span};
use openmp::OpenMp;
use process::{Process, ProcessBuilder};
use statistics::{ByName, Statistics};
use timeline::Timeline;

const MIN_BYTES_FOR_PROGRESS: u64 = 32 << 20;

#[derive(Default)]
pub struct Report {
    /// In the order of the files.
    processes: Vec<Process>,
    kernels: ByName<Statistics>,
    transfers: ByName<Statistics>,
    host_functions: ByName<Statistics>,
    /// By the call's name, then by the start of its detail.
    located_calls: ByName<ByName<Statistics>>,
    openmp: OpenMp,
    timeline: Timeline,
}

impl Report {
    pub fn read(files: &[PathBuf], with_timeline: bool) -> Result<Self> {
        let progress = progress_bar(files)?;
        let mut report = Self::default();
        for (index, file) in files.iter().enumerate() {
            let mut process = ProcessBuilder::default();
            let header = trace::read(file, &progress, |event| {
                process.add(&event);
                if let Event::Span(span) = &event {
                    report.add(span);
                }
                if with_timeline {
                    report.timeline.add(index, &event);
                }
            })?;
            if let Some(place) = &header.cut_off_at {
                let warning = "the trace is cut off here; reporting the rows before it";
                progress.suspend(|| say(format_args!("warning: {place}: {warning}")));
            }
            report.openmp.forget_addresses();
            report.processes.push(process.finish(file, header));
        }
        report.timeline.compact();
        Ok(report)
    }

    fn add(&mut self, span: &Span) {
        let add = |statistics: &mut Statistics| statistics.add(span.nanoseconds, span.bytes);
        match span.kind {
            Kind::Kernel => self.kernels.update(span.name, add),
            Kind::Copy | Kind::Fill => self.transfers.update(span.name, add),
            Kind::HostFunction => self.host_functions.update(span.name, add),
            Kind::Call => {
                let location = source_location(span.detail);
                self.openmp.add(span, location.as_deref());
                if let Some(location) = location {
                    let add = |places: &mut ByName<_>| places.update(&location, add);
                    self.located_calls.update(span.name, add);
                }
            }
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

    pub fn timeline_json(&self) -> Result<String> {
        let describe = |process: &Process| {
            json!({
                "label": process.label(),
                "rank": process.header.settings.rank,
                "start": self.start_of(process).unwrap_or(0),
            })
        };
        let processes: Vec<_> = self.processes.iter().map(describe).collect();
        Ok(self.timeline.to_json(processes)?)
    }
}

/// Turns `;file;function;line;column;;…` into `file:line (function)`.
fn source_location(detail: &str) -> Option<String> {
    let mut fields = detail.strip_prefix(';')?.split(';');
    let (file, function, line) = (fields.next()?, fields.next()?, fields.next()?);
    // Clang writes line 0 for a program built without `-g`.
    (line != "0").then(|| format!("{file}:{line} ({function})"))
}

/// It draws only on a terminal.
fn progress_bar(files: &[PathBuf]) -> Result<ProgressBar> {
    let sizes = files.iter().filter_map(|file| file.metadata().ok());
    let bytes = sizes.map(|metadata| metadata.len()).sum();
    if bytes < MIN_BYTES_FOR_PROGRESS {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("Reading {bytes} of {total_bytes} {wide_bar}")?;
    let bar = ProgressBar::new(bytes).with_style(style);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}
