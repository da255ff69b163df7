//! The program's own ranges, from ROCTx or NVTX, and the part of a trace that some of them select.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::intervals::{Interval, Intervals};
use crate::trace::{self, Event, Kind, Mark, Shape, Span};

const MAX_SUGGESTIONS: usize = 10;

/// Puts the two marks of each range together. On two threads, they can come in either order.
#[derive(Default)]
pub struct Pairing(FxHashMap<u64, Mark>);

impl Pairing {
    /// Returns a range that is now whole.
    pub fn add(&mut self, mark: Mark) -> Option<Mark> {
        if mark.begin.is_some() && mark.end.is_some() {
            return Some(mark);
        }
        match self.0.remove(&mark.id) {
            Some(first) if first.begin.is_some() => Some(Mark {
                end: mark.end,
                ..first
            }),
            Some(first) => Some(Mark {
                end: first.end,
                ..mark
            }),
            None => self.0.insert(mark.id, mark),
        }
    }

    pub fn into_open(self) -> impl Iterator<Item = Mark> {
        self.0.into_values().filter(|mark| mark.begin.is_some())
    }
}

/// A range that was never ended lasts until `latest`.
pub fn span(range: &Mark, latest: u64) -> Span<'_> {
    let start = range.begin.unwrap_or(0);
    let end = range.end.unwrap_or(latest).max(start);
    Span {
        kind: Kind::Range,
        name: &range.name,
        thread: range.thread,
        start,
        end,
        enqueued: start,
        nanoseconds: end - start,
        bytes: 0,
        device: "",
        detail: "",
        data: None,
        shape: Shape::default(),
    }
}

/// The times of one file that count: disjoint, and in order.
pub struct Selection(pub Vec<Interval>);

impl Selection {
    /// Reads the files for their ranges alone.
    pub fn of(files: &[PathBuf], names: &[String], progress: &ProgressBar) -> Result<Vec<Self>> {
        let (mut selections, mut missing, mut others) =
            (Vec::new(), names.to_vec(), BTreeSet::new());
        for file in files {
            let (mut pairing, mut times) = (Pairing::default(), Intervals::default());
            let mut add = |range: Mark| {
                // A mark has no inside.
                if range.begin == range.end {
                    return;
                }
                if names.iter().any(|name| name.trim() == range.name.trim()) {
                    let span = span(&range, u64::MAX);
                    times.add((span.start, span.end));
                    missing.retain(|name| name.trim() != range.name.trim());
                }
                if others.len() < MAX_SUGGESTIONS {
                    others.insert(range.name);
                }
            };
            trace::read(file, progress, |event| {
                if let Event::Mark(mark) = event {
                    pairing.add(mark).map(&mut add);
                }
            })?;
            pairing.into_open().for_each(add);
            selections.push(Self(times.union().collect()));
        }
        let known = match others.is_empty() {
            true => "only `offload profile` records ranges, from ROCTx or NVTX".into(),
            false => format!("the ranges include {:?}", others.iter().format(", ")),
        };
        ensure!(
            missing.is_empty(),
            "no range is called {:?}; {known}",
            missing[0]
        );
        Ok(selections)
    }

    pub fn meets(&self, (start, end): Interval) -> bool {
        let next = self.0.partition_point(|selected| selected.1 <= start);
        self.0.get(next).is_some_and(|selected| selected.0 <= end)
    }

    pub fn has(&self, time: u64) -> bool {
        self.meets((time, time))
    }
}
