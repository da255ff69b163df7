//! The spans that the page draws, kept to a number that a browser handles.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::statistics::ByName;
use crate::trace::{Kind, Memory, Span};

const MAX_BLOCKS: usize = 100_000;
const MAX_CURVE_POINTS: usize = 20_000;
const MAX_TRACKS: usize = 1000;
/// In nanoseconds. Doubling it leads to whole microseconds.
const FINEST_RESOLUTION: u64 = 125;

/// One span, or several short ones that follow each other. Times are nanoseconds.
struct Block {
    track: usize,
    start: u64,
    end: u64,
    kind: Kind,
    /// `None` if its spans have different names.
    name: Option<usize>,
    count: u64,
    nanoseconds: u64,
    bytes: u64,
}

impl Block {
    fn absorb(&mut self, next: &Self) {
        if next.nanoseconds > self.nanoseconds {
            self.kind = next.kind;
        }
        self.name = self.name.filter(|_| self.name == next.name);
        self.end = self.end.max(next.end);
        self.count += next.count;
        self.nanoseconds = self.nanoseconds.saturating_add(next.nanoseconds);
        self.bytes = self.bytes.saturating_add(next.bytes);
    }
}

#[derive(Serialize)]
struct Track {
    file: usize,
    thread: u64,
    has_ranges: bool,
    name: String,
}

/// The bytes allocated on a device.
#[derive(Serialize)]
struct Curve {
    file: usize,
    device: String,
    /// Times and bytes.
    points: Vec<(u64, u64)>,
    /// Of the points within an interval of this length, only the highest and the last are kept.
    #[serde(skip)]
    resolution: u64,
}

impl Curve {
    fn add(&mut self, point: (u64, u64)) {
        self.points.push(point);
        if self.points.len() < 2 * MAX_CURVE_POINTS {
            return;
        }
        while self.points.len() > MAX_CURVE_POINTS {
            self.resolution = self
                .resolution
                .max((point.0 / MAX_CURVE_POINTS as u64).max(1));
            let cells = self
                .points
                .chunk_by(|a, b| a.0 / self.resolution == b.0 / self.resolution);
            let kept =
                cells.flat_map(|cell| [cell.iter().max_by_key(|point| point.1), cell.last()]);
            self.points = kept.flatten().copied().dedup().collect();
            self.resolution =
                self.resolution
                    .saturating_mul(if self.points.len() > MAX_CURVE_POINTS {
                        2
                    } else {
                        1
                    });
        }
    }
}

#[derive(Default)]
pub struct Timeline {
    tracks: Vec<Track>,
    track_indices: FxHashMap<(usize, u64, bool), usize>,
    curves: Vec<Curve>,
    names: Vec<String>,
    name_indices: ByName<Option<usize>>,
    blocks: Vec<Block>,
    /// Spans shorter than this are merged if they start in the same interval of this length.
    resolution: u64,
    lacks_tracks: bool,
}

impl Timeline {
    pub fn name_thread(&mut self, file: usize, thread: u64, name: &str) {
        if let Some(track) = self.track(file, thread, false) {
            self.tracks[track].name = name.into();
        }
    }

    pub fn add_memory(&mut self, file: usize, memory: &Memory) {
        let mut of_file = self
            .curves
            .iter_mut()
            .rev()
            .take_while(|curve| curve.file == file);
        let point = (memory.time, memory.bytes);
        match of_file.find(|curve| curve.device == memory.device) {
            Some(curve) => curve.add(point),
            None => self.curves.push(Curve {
                file,
                device: memory.device.into(),
                points: vec![point],
                resolution: 0,
            }),
        }
    }

    fn track(&mut self, file: usize, thread: u64, has_ranges: bool) -> Option<usize> {
        if let Some(&index) = self.track_indices.get(&(file, thread, has_ranges)) {
            return Some(index);
        }
        let index = self.tracks.len();
        if index == MAX_TRACKS {
            self.lacks_tracks = true;
            return None;
        }
        let name = format!(
            "{} {thread}",
            if has_ranges {
                "Ranges of thread"
            } else {
                "Thread"
            }
        );
        self.tracks.push(Track {
            file,
            thread,
            has_ranges,
            name,
        });
        self.track_indices.insert((file, thread, has_ranges), index);
        Some(index)
    }

    pub fn add_span(&mut self, file: usize, span: &Span, label: &str, location: Option<&str>) {
        let Some(track) = self.track(file, span.thread, span.kind == Kind::Range) else {
            return;
        };
        let located = location.map(|location| [label, location].join(" at "));
        let (label, mut name) = (located.as_deref().unwrap_or(label), None);
        self.name_indices.update(label, |index| {
            if index.is_none() {
                *index = Some(self.names.len());
                self.names.push(label.into());
            }
            name = *index;
        });
        self.blocks.push(Block {
            track,
            start: span.start,
            end: span.end,
            kind: span.kind,
            name,
            count: 1,
            nanoseconds: span.nanoseconds,
            bytes: span.bytes,
        });
        if self.blocks.len() == 2 * MAX_BLOCKS {
            self.compact();
        }
    }

    /// Puts the blocks in order, and merges as few as brings them within the limit.
    pub fn compact(&mut self) {
        // A call comes before those nested in it, but after one that ended as it began.
        let order = |b: &Block| (b.track, b.start, b.end > b.start, Reverse(b.end));
        self.blocks.sort_by_key(order);
        self.merge_short_blocks();
        while self.blocks.len() > MAX_BLOCKS {
            self.resolution = (2 * self.resolution).max(FINEST_RESOLUTION);
            self.merge_short_blocks();
        }
    }

    fn merge_short_blocks(&mut self) {
        let resolution = self.resolution;
        let is_short = |block: &Block| block.count > 1 || block.end - block.start < resolution;
        let cell = |block: &Block| is_short(block).then(|| (block.track, block.start / resolution));
        self.blocks.dedup_by(|next, kept| {
            let are_neighbours = cell(kept).is_some() && cell(kept) == cell(next);
            if are_neighbours {
                kept.absorb(next);
            }
            are_neighbours
        });
    }

    /// What the timeline does not show.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let merged = format!(
            "The timeline draws at most {MAX_BLOCKS} blocks, so neighbouring spans shorter than \
             {} µs are merged. The tables count every row.",
            self.resolution as f64 / 1000.0
        );
        let tracks = format!("The timeline has only the first {MAX_TRACKS} threads and queues.");
        let notes = [(self.resolution > 0, merged), (self.lacks_tracks, tracks)];
        notes
            .into_iter()
            .filter_map(|(applies, note)| applies.then_some(note))
    }

    /// The data of `timeline.js`.
    pub fn to_json(
        &self,
        processes: impl Serialize,
        kernels: &[&str],
    ) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Data<'a, P, B> {
            processes: P,
            tracks: &'a [Track],
            names: &'a [String],
            /// Longest first.
            kernels: &'a [&'a str],
            curves: &'a [Curve],
            blocks: Vec<B>,
        }
        let blocks = self.blocks.iter().map(|block| {
            let place = (block.track, block.start, block.end - block.start);
            let sums = (block.count, block.nanoseconds, block.bytes);
            (place, block.kind, block.name, sums)
        });
        serde_json::to_string(&Data {
            processes,
            tracks: &self.tracks,
            names: &self.names,
            kernels,
            curves: &self.curves,
            blocks: blocks.collect(),
        })
    }
}
