//! Holds records between the thread that makes them and the one that writes them.

use std::ops::Range;

use super::{Trace, flusher, with_locks, with_trace};
use crate::observe::{DeviceLabel, Id, Operation, Point};
use crate::process::fork::Frozen;
use crate::process::lock::{Mutex, Rank};

/// Records are spread by thread or queue, so that each one's stay in order and few share a lock.
pub const SHARDS: usize = 16;
/// At this size a shard wakes the profiler's thread.
const WAKE_BYTES: usize = 256 << 10;
/// At this size the recording thread does the writing, so memory is bounded and no row is dropped.
const MAX_BYTES: usize = 1 << 20;

#[repr(align(128))]
struct Shard(Mutex<Batch>);

static BUFFER: [Shard; SHARDS] =
    [const { Shard(Mutex::ranked(Rank::TraceRecords, Batch::EMPTY)) }; SHARDS];

/// A part of its batch's text.
pub type Text = Range<usize>;

pub enum Record {
    Thread {
        thread: u32,
        name: Text,
    },
    Call {
        name: &'static str,
        thread: u32,
        start: u64,
        end: u64,
        operation: Option<Id>,
        /// What it really took. A very short call is drawn longer.
        nanoseconds: u64,
        detail: Text,
    },
    Work {
        operation: Operation,
        start: u64,
        end: u64,
    },
    Wait {
        from: Point,
        to: Point,
    },
    QueueGone(u64),
    /// A metadata row, with its arguments as JSON.
    Note {
        name: &'static str,
        arguments: Text,
    },
    Mark {
        phase: u8,
        is_copy: bool,
        thread: u32,
        id: u64,
        time: u64,
        name: Text,
    },
    Allocated {
        device: &'static DeviceLabel,
        time: u64,
        bytes: u64,
    },
}

pub struct Batch {
    pub records: Vec<Record>,
    pub text: String,
}

impl Batch {
    pub const EMPTY: Self = Self {
        records: Vec::new(),
        text: String::new(),
    };

    fn bytes(&self) -> usize {
        self.records.len() * size_of::<Record>() + self.text.len()
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.text.clear();
    }
}

/// Adds the record that `make` builds around a copy of `text`.
#[inline]
pub fn push(key: u64, text: &str, make: impl FnOnce(Text) -> Record) {
    let (mut before, mut after) = (0, 0);
    with_locks(|| {
        let mut batch = BUFFER[key as usize % SHARDS].0.lock();
        before = batch.bytes();
        let start = batch.text.len();
        // With AVX-512, copying nothing from a dangling pointer takes longer than all the rest.
        if !text.is_empty() {
            batch.text.push_str(text);
        }
        batch.records.push(make(start..start + text.len()));
        after = batch.bytes();
    });
    if after >= MAX_BYTES {
        with_trace(Trace::flush);
    } else if before < WAKE_BYTES && after >= WAKE_BYTES {
        flusher::wake();
    }
}

/// Trades an empty batch for a shard's, unless that is empty too.
pub fn take(shard: usize, empty: &mut Batch) {
    let mut batch = BUFFER[shard].0.lock();
    if !batch.records.is_empty() {
        std::mem::swap(&mut *batch, empty);
    }
}

pub fn freeze(frozen: &mut Frozen) {
    for shard in &BUFFER {
        frozen.lock(&shard.0, Batch::clear);
    }
}
