//! Turns records into the rows of a Chrome trace. `docs/profiling.md` describes the format.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs, io};

use rustc_hash::FxHashMap;

use super::arrows::{Anchor, Arrow, Arrows};
use super::buffer::{Batch, Record};
use super::ending::{self, Ending};
use super::file::JsonFile;
use super::kernels::Kernels;
use super::recorder::DATA_SEPARATOR;
use super::row::Row;
use super::settings::TraceSettings;
use super::ticks::{PER_MICROSECOND, Resolution};
use super::totals::Totals;
use super::{path, preload};
use crate::observe::{Direction, Id, Kind, Operation, Part, now};

const FORMAT_VERSION: u32 = 2;
/// Made-up thread ids, above real ones and those of the totals.
const FIRST_QUEUE_THREAD: u64 = 1 << 24;
const FIRST_UNQUEUED_THREAD: u64 = 1 << 23;
const WRITE_BYTES: usize = 128 << 10;

/// A queue, or one thread's work on one device without a queue.
#[derive(PartialEq, Eq, Hash)]
enum TrackKey {
    Queue(u64),
    Unqueued { thread: u32, device: &'static str },
}

struct TrackState {
    thread: u64,
    last_end: u64,
}

#[derive(Default)]
struct ThreadState {
    name: String,
    was_active: bool,
}

pub struct Writer {
    pub name: PathBuf,
    // Dropped before the file.
    _ending: Option<ending::Place>,
    file: JsonFile,
    row: Row,
    origin: u64,
    granularity_microseconds: u64,
    resolution: Resolution,
    threads: FxHashMap<u32, ThreadState>,
    tracks: FxHashMap<TrackKey, TrackState>,
    unqueued_tracks: u64,
    /// By operation: the start of the first of its commands.
    started: FxHashMap<Id, u64>,
    kernels: Kernels,
    totals: Totals,
    arrows: Arrows,
    arrows_drawn: u64,
}

impl Writer {
    pub fn open(
        settings: &TraceSettings,
        origin: u64,
        is_forked: bool,
    ) -> Result<Self, (PathBuf, io::Error)> {
        let path::Destination { file, name, medium } = path::open(settings, is_forked)?;
        let wall_clock = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let beginning = (wall_clock.as_nanos() as u64).saturating_sub(now() - origin) / 1000;
        let other_data = serde_json::json!({
            "rank": settings.rank,
            "process": path::process_identity(),
            "granularity": settings.granularity_microseconds,
        });
        let mut opening = format!(
            "{{\"offloadTraceVersion\":{FORMAT_VERSION},\"beginningOfTime\":{beginning},\
             \"otherData\":{other_data},\"traceEvents\":["
        )
        .into_bytes();
        let program = env::current_exe().unwrap_or_default();
        let program = program.file_name().unwrap_or_default().to_string_lossy();
        let mut row = Row::new(std::process::id());
        opening.extend(&row.name(std::process::id().into(), "process_name", &program)[1..]);
        opening.extend(ending_row(&mut row, Ending::None));
        let offset = opening.len() - Ending::None.text().len() - "}}".len();
        let file = JsonFile::new(file, medium, &opening).map_err(|cause| (name.clone(), cause))?;
        Ok(Self {
            _ending: (!file.is_stream())
                .then(|| ending::Place::new(file.descriptor(), offset as u64)),
            file,
            name,
            row,
            origin,
            granularity_microseconds: settings.granularity_microseconds,
            resolution: Resolution::of(settings.granularity_microseconds),
            threads: FxHashMap::default(),
            tracks: FxHashMap::default(),
            unqueued_tracks: 0,
            started: FxHashMap::default(),
            kernels: Kernels::default(),
            totals: Totals::default(),
            arrows: Arrows::default(),
            arrows_drawn: 0,
        })
    }

    fn ticks(&self, time: u64) -> u64 {
        self.resolution.ticks(time.saturating_sub(self.origin))
    }

    pub fn add_batch(&mut self, batch: &Batch) -> io::Result<()> {
        // The process has outlived whatever was noted, such as an `exec` that failed.
        Ending::None.note();
        for record in &batch.records {
            match *record {
                Record::Thread { thread, ref name } => {
                    self.name_thread(thread, &batch.text[name.clone()])
                }
                Record::Call {
                    name,
                    thread,
                    start,
                    end,
                    operation,
                    nanoseconds,
                    ref detail,
                } => {
                    self.totals.add(name, nanoseconds);
                    let row = self.add_call(name, thread, start..end, &batch.text[detail.clone()]);
                    if let Some(operation) = operation
                        && let Some(arrow) = self.arrows.add_call(operation, row)
                    {
                        self.draw(&arrow);
                    }
                }
                Record::Work {
                    ref operation,
                    start,
                    end,
                } => self.add_work(operation, start, end),
                Record::Wait { from, to } => self.arrows.add_wait(from, to),
                Record::QueueGone(queue) => {
                    self.tracks.remove(&TrackKey::Queue(queue));
                    self.arrows.forget_queue(queue);
                }
                Record::Note {
                    name,
                    ref arguments,
                } => {
                    self.file
                        .push(self.row.note(name, &batch.text[arguments.clone()]));
                }
                Record::Mark {
                    phase,
                    is_copy,
                    thread,
                    id,
                    time,
                    ref name,
                } => {
                    let (time, phase) = (self.ticks(time), char::from(phase).to_string());
                    let row = self.row.begin(thread.into(), time, &phase);
                    row.text(",\"cat\":\"range\",\"name\":", &batch.text[name.clone()]);
                    row.number(",\"id\":", id);
                    self.file.push(row.end(if is_copy {
                        ",\"args\":{\"copy\":true}}"
                    } else {
                        "}"
                    }));
                }
                Record::Allocated {
                    device,
                    time,
                    bytes,
                } => {
                    let (process, time) = (std::process::id().into(), self.ticks(time));
                    let row = self.row.begin(process, time, "C");
                    row.raw(",\"name\":\"Allocated on ").raw(&device.short);
                    self.file
                        .push(row.number("\",\"args\":{\"bytes\":", bytes).end("}}"));
                }
            }
            if self.file.pending_bytes() >= WRITE_BYTES {
                self.file.flush()?;
            }
        }
        Ok(())
    }

    fn name_thread(&mut self, thread: u32, name: &str) {
        let known = &mut self.threads.entry(thread).or_default().name;
        if known != name {
            name.clone_into(known);
            self.file
                .push(self.row.name(thread.into(), "thread_name", name));
        }
    }

    fn add_call(
        &mut self,
        name: &'static str,
        thread: u32,
        time: std::ops::Range<u64>,
        detail: &str,
    ) -> Option<Anchor> {
        self.threads.entry(thread).or_default().was_active = true;
        let start = self.ticks(time.start);
        let duration = self.ticks(time.end) - start;
        if duration / PER_MICROSECOND < self.granularity_microseconds {
            return None;
        }
        let row = self
            .row
            .begin(thread.into(), start, "X")
            .time(",\"dur\":", duration);
        row.raw(",\"name\":\"").raw(name).raw("\"");
        self.file.push(match detail.split_once(DATA_SEPARATOR) {
            None if detail.is_empty() => row.end("}"),
            None => row.text(",\"args\":{\"detail\":", detail).end("}}"),
            Some((detail, data)) => row
                .text(",\"args\":{\"detail\":", detail)
                .raw(",\"data\":")
                .raw(data)
                .end("}}"),
        });
        Some(Anchor {
            thread: thread.into(),
            ticks: start,
        })
    }

    fn track(&mut self, operation: &Operation) -> &mut TrackState {
        let (device, caller) = (operation.device, operation.origin.id.thread());
        let key = match operation.point.queue {
            0 => TrackKey::Unqueued {
                thread: caller,
                device: &device.short,
            },
            queue => TrackKey::Queue(queue),
        };
        self.tracks.entry(key).or_insert_with_key(|key| {
            let (thread, subject) = match *key {
                TrackKey::Queue(queue) => (FIRST_QUEUE_THREAD + queue, format!("Queue {queue}")),
                TrackKey::Unqueued { .. } => {
                    self.unqueued_tracks += 1;
                    (
                        FIRST_UNQUEUED_THREAD + self.unqueued_tracks,
                        format!("Direct work of thread {caller}"),
                    )
                }
            };
            let name = format!("{subject} on {} ({})", device.short, device.model);
            self.file.push(self.row.name(thread, "thread_name", &name));
            TrackState {
                thread,
                last_end: 0,
            }
        })
    }

    fn add_work(&mut self, operation: &Operation, mut start: u64, end: u64) {
        match operation.part {
            Part::Whole => {}
            Part::First => {
                self.started.insert(operation.origin.id, start);
                return;
            }
            Part::Last => start = self.started.remove(&operation.origin.id).unwrap_or(start),
        }
        // Clocks are aligned only to about a microsecond. Order is known exactly, so it wins.
        let nanoseconds = end.saturating_sub(start);
        let least = self.resolution.least_nanoseconds();
        let track = self.track(operation);
        let start = start.max(operation.origin.time).max(track.last_end);
        track.last_end = end.max(start + least);
        let (thread, end) = (track.thread, track.last_end);
        let (start, end) = (self.ticks(start), self.ticks(end));
        let enqueued = preload::has_ranges().then(|| self.ticks(operation.origin.time));

        let row = self
            .row
            .begin(thread, start, "X")
            .time(",\"dur\":", end - start);
        describe(row, operation.kind, &mut self.kernels);
        if let Some(enqueued) = enqueued {
            row.time("\"enqueued\":", enqueued).raw(",");
        }
        row.raw("\"device\":\"")
            .raw(&operation.device.short)
            .number("\",\"ns\":", nanoseconds);
        self.file.push(row.end("}}"));

        let anchor = Anchor {
            thread,
            ticks: start,
        };
        if operation.point.queue != 0 {
            self.arrows.add_queued_work(operation.point, anchor);
        }
        if operation.origin.is_first_of_call
            && let Some(arrow) = self.arrows.add_called_work(operation.origin.id, anchor)
        {
            self.draw(&arrow);
        }
    }

    fn draw(&mut self, arrow: &Arrow) {
        self.arrows_drawn += 1;
        // "bp" binds the head to the row around it, rather than to the next one.
        for (end, phase, closing) in [(arrow.from, "s", "}"), (arrow.to, "f", ",\"bp\":\"e\"}")] {
            let row = self.row.begin(end.thread, end.ticks, phase);
            row.raw(",\"cat\":\"flow\",\"name\":\"")
                .raw(arrow.name)
                .number("\",\"id\":", self.arrows_drawn);
            self.file.push(row.end(closing));
        }
    }

    pub fn end_flush(&mut self) -> io::Result<()> {
        for arrow in self.arrows.take_waits() {
            self.draw(&arrow);
        }
        self.follow_renamed_threads();
        for change in self.kernels.changes() {
            self.file
                .push(self.row.note("unfinished", &change.to_string()));
        }
        self.file.flush()?;
        if self.file.is_stream() {
            return Ok(());
        }
        self.totals.write(&mut self.row, &mut self.file)
    }

    pub fn trim(&mut self) -> io::Result<()> {
        self.file.trim()
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.totals.write(&mut self.row, &mut self.file)?;
        if self.file.is_stream() {
            self.file.push(ending_row(&mut self.row, Ending::Exit));
            self.file.flush()?;
        }
        Ending::Exit.note();
        self.file.close()
    }

    /// Also forgets the threads that have ended.
    fn follow_renamed_threads(&mut self) {
        let active = self
            .threads
            .iter_mut()
            .filter_map(|(&id, thread)| std::mem::take(&mut thread.was_active).then_some(id));
        for thread in active.collect::<Vec<_>>() {
            match fs::read(format!("/proc/self/task/{thread}/comm")) {
                Ok(name) => self.name_thread(
                    thread,
                    &String::from_utf8_lossy(name.strip_suffix(b"\n").unwrap_or(&name)),
                ),
                Err(_) => drop(self.threads.remove(&thread)),
            }
        }
    }
}

fn ending_row(row: &mut Row, ending: Ending) -> &[u8] {
    row.note("ending", &format!("{{\"name\":{}}}", ending.text()))
}

/// Adds the name, the category and the first arguments.
fn describe(row: &mut Row, kind: Kind, kernels: &mut Kernels) {
    match kind {
        Kind::Launch {
            kernel,
            groups,
            threads,
            trip_count,
        } => {
            row.raw(",\"name\":")
                .raw(kernels.finish(kernel))
                .raw(",\"cat\":\"kernel\"");
            row.number(",\"args\":{\"teams\":", groups)
                .number(",\"threads\":", threads.into());
            match trip_count {
                0 => row.raw(","),
                _ => row.number(",\"trip_count\":", trip_count).raw(","),
            }
        }
        Kind::Copy {
            direction, bytes, ..
        } => {
            let direction = match direction {
                Direction::HostToDevice => "host to device",
                Direction::DeviceToHost => "device to host",
                Direction::DeviceToDevice => "device to device",
                Direction::HostToHost => "host to host",
            };
            row.raw(",\"name\":\"Copy ")
                .raw(direction)
                .raw("\",\"cat\":\"copy\",\"args\":{\"direction\":\"");
            row.raw(direction).number("\",\"bytes\":", bytes).raw(",")
        }
        Kind::Fill { bytes, .. } => row
            .number(
                ",\"name\":\"Fill\",\"cat\":\"fill\",\"args\":{\"bytes\":",
                bytes,
            )
            .raw(","),
        Kind::Foreign => row.raw(",\"name\":\"Library call\",\"cat\":\"kernel\",\"args\":{"),
        Kind::HostFunction => {
            row.raw(",\"name\":\"Host function\",\"cat\":\"host_function\",\"args\":{")
        }
    };
}
