//! The spans that the page draws, kept to a number that a browser handles.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::statistics::ByName;
use crate::trace::{Event, Kind, Span};

const MAX_BLOCKS: usize = 100_000;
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
    name: String,
}

#[derive(Default)]
pub struct Timeline {
    tracks: Vec<Track>,
    track_indices: FxHashMap<(usize, u64), usize>,
    names: Vec<String>,
    name_indices: ByName<Option<usize>>,
    blocks: Vec<Block>,
    /// Spans shorter than this are merged if they start in the same interval of this length.
    resolution: u64,
    lacks_tracks: bool,
}

impl Timeline {
    pub fn add(&mut self, file: usize, event: &Event) {
        match *event {
            Event::Span(ref span) => self.add_span(file, span),
            Event::ThreadName(thread, name) => {
                if let Some(track) = self.track(file, thread) {
                    self.tracks[track].name = name.into();
                }
            }
            Event::Total { .. } | Event::ProcessName(_) => {}
        }
    }

    fn track(&mut self, file: usize, thread: u64) -> Option<usize> {
        if let Some(&index) = self.track_indices.get(&(file, thread)) {
            return Some(index);
        }
        let index = self.tracks.len();
        if index == MAX_TRACKS {
            self.lacks_tracks = true;
            return None;
        }
        let name = format!("Thread {thread}");
        self.tracks.push(Track { file, thread, name });
        self.track_indices.insert((file, thread), index);
        Some(index)
    }

    fn add_span(&mut self, file: usize, span: &Span) {
        let Some(track) = self.track(file, span.thread) else {
            return;
        };
        let mut name = None;
        self.name_indices.update(span.name, |index| {
            if index.is_none() {
                *index = Some(self.names.len());
                self.names.push(span.name.into());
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
    pub fn to_json(&self, processes: impl Serialize) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Data<'a, P, B> {
            processes: P,
            tracks: &'a [Track],
            names: &'a [String],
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
            blocks: blocks.collect(),
        })
    }
}
