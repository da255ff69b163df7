//! What one row of a trace means. `docs/profiling.md` describes the rows.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Error;

use super::compact;
use super::notes::{self, Note};
use super::scanner::{Parsed, first_value};

/// Up to here a double is exact, and the nanoseconds of a span's end fit 64 bits.
const MAX_MICROSECONDS: f64 = (1u64 << 53) as f64;
const COUNTER: &str = "Allocated on ";

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Call,
    Kernel,
    Copy,
    Fill,
    HostFunction,
    /// One of the program's own, put together from its two marks.
    Range,
}

/// A call or a piece of device work. Times are nanoseconds.
pub struct Span<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub thread: u64,
    pub start: u64,
    pub end: u64,
    /// When the host asked for it, as far as the trace says.
    pub enqueued: u64,
    pub nanoseconds: u64,
    pub bytes: u64,
    /// Empty for a call.
    pub device: &'a str,
    pub detail: &'a str,
    pub data: Option<&'a MappedData<'a>>,
    pub shape: Shape,
}

/// Of a launch.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub teams: Option<u64>,
    pub threads: Option<u64>,
    pub trip_count: Option<u64>,
}

/// One item of an OpenMP construct.
#[derive(Deserialize)]
#[serde(expecting = "an object that describes mapped data")]
pub struct MappedData<'a> {
    /// `None` in a program built without `-g`.
    pub variable: Option<Cow<'a, str>>,
    pub address: Cow<'a, str>,
    /// In bytes.
    pub copied: u64,
}

pub enum Event<'a> {
    Span(Span<'a>),
    Total {
        name: &'a str,
        count: u64,
        nanoseconds: u64,
    },
    ProcessName(&'a str),
    ThreadName(u64, &'a str),
    Memory(Memory<'a>),
    Mark(Mark),
    Note(Note),
}

/// The bytes that are allocated on a device from this time on.
pub struct Memory<'a> {
    pub device: &'a str,
    pub time: u64,
    pub bytes: u64,
}

/// Where a range of the program's begins or ends, or both.
pub struct Mark {
    pub id: u64,
    pub name: String,
    pub thread: u64,
    pub begin: Option<u64>,
    pub end: Option<u64>,
    /// Another trace of this process has it too.
    pub is_copy: bool,
}

/// A time in a file, which may have a fraction.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Microseconds(pub f64);

fn nanoseconds(microseconds: f64) -> u64 {
    (microseconds * 1000.0 + 0.5) as u64
}

impl TryFrom<f64> for Microseconds {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        if (0.0..=MAX_MICROSECONDS).contains(&value) {
            return Ok(Self(value));
        }
        Err(format!("the time {value:?} is not between 0 and 2^53 µs"))
    }
}

#[derive(Default, Deserialize)]
#[serde(expecting = "a row, which is an object")]
pub struct Row<'a> {
    #[serde(borrow)]
    pub ph: Cow<'a, str>,
    #[serde(borrow, default)]
    pub name: Cow<'a, str>,
    #[serde(borrow, default)]
    pub cat: Cow<'a, str>,
    pub pid: Option<u64>,
    pub tid: Option<u64>,
    pub ts: Option<Microseconds>,
    pub dur: Option<Microseconds>,
    #[serde(borrow, default)]
    pub args: Arguments<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object of arguments")]
pub struct Arguments<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub device: Cow<'a, str>,
    #[serde(borrow)]
    pub detail: Cow<'a, str>,
    pub data: Option<MappedData<'a>>,
    pub ns: Option<u64>,
    pub bytes: Option<u64>,
    pub count: Option<u64>,
    pub teams: Option<u64>,
    pub threads: Option<u64>,
    pub trip_count: Option<u64>,
    pub enqueued: Option<Microseconds>,
    pub copy: bool,
}

/// Fields that few rows have, and that are parsed only for those.
#[derive(Deserialize)]
struct WithId {
    id: u64,
}

/// Parses the row that `bytes` start with. `process` is that of the rows before it.
pub fn parse(bytes: &[u8], process: &mut Option<u64>, visit: &mut impl FnMut(Event)) -> Parsed<()> {
    let (mut row, mut length) = (Row::default(), 0);
    if compact::parse(bytes, &mut row, &mut length).is_none() {
        (row, length) = first_value(bytes)?;
    }
    if let Some(id) = row.pid
        && *process.get_or_insert(id) != id
    {
        return Err(Error::custom(format_args!(
            "this row is of another process ({id}); give each process's trace as its own file"
        )));
    }
    match (&*row.ph, &*row.name) {
        ("X", _) => visit(row.complete_event()?),
        ("M", "process_name") => visit(Event::ProcessName(&row.args.name)),
        ("M", "thread_name") => visit(Event::ThreadName(need(row.tid, "tid")?, &row.args.name)),
        ("M", name) => notes::parse(name, bytes)?
            .into_iter()
            .for_each(|note| visit(Event::Note(note))),
        ("C", name) if name.starts_with(COUNTER) => visit(Event::Memory(Memory {
            device: &name[COUNTER.len()..],
            time: row.time()?,
            bytes: need(row.args.bytes, "args.bytes")?,
        })),
        (phase @ ("b" | "e" | "i"), name) if row.cat == "range" => visit(Event::Mark(Mark {
            id: first_value::<WithId>(bytes)?.0.id,
            name: name.into(),
            thread: need(row.tid, "tid")?,
            begin: Some(row.time()?).filter(|_| phase != "e"),
            end: Some(row.time()?).filter(|_| phase != "b"),
            is_copy: row.args.copy,
        })),
        _ => {}
    }
    Ok(((), length))
}

fn need<T>(field: Option<T>, name: &str) -> Result<T, Error> {
    field.ok_or_else(|| Error::custom(format_args!("this row has no \"{name}\"")))
}

impl Row<'_> {
    fn time(&self) -> Result<u64, Error> {
        Ok(nanoseconds(need(self.ts, "ts")?.0))
    }

    fn complete_event(&self) -> Result<Event<'_>, Error> {
        let kind = match &*self.cat {
            "kernel" => Kind::Kernel,
            "copy" => Kind::Copy,
            "fill" => Kind::Fill,
            "host_function" => Kind::HostFunction,
            _ => Kind::Call,
        };
        let (start, duration) = (need(self.ts, "ts")?.0, need(self.dur, "dur")?.0);
        let name = need(Some(&*self.name).filter(|name| !name.is_empty()), "name")?;
        if let (Kind::Call, Some(name), Some(count)) =
            (kind, name.strip_prefix("Total "), self.args.count)
        {
            return Ok(Event::Total {
                name,
                count,
                nanoseconds: nanoseconds(duration),
            });
        }
        let device = Some(&*self.args.device).filter(|name| !name.is_empty() || kind == Kind::Call);
        Ok(Event::Span(Span {
            kind,
            name,
            thread: need(self.tid, "tid")?,
            start: nanoseconds(start),
            // Rounded as a start is, so that spans which nest or touch still do.
            end: nanoseconds(start + duration),
            enqueued: nanoseconds(self.args.enqueued.map_or(start, |time| time.0)),
            nanoseconds: match kind {
                Kind::Call => nanoseconds(duration),
                _ => need(self.args.ns, "args.ns")?,
            },
            bytes: match kind {
                Kind::Copy | Kind::Fill => need(self.args.bytes, "args.bytes")?,
                _ => 0,
            },
            device: need(device, "args.device")?,
            detail: &self.args.detail,
            data: self.args.data.as_ref(),
            shape: Shape {
                teams: self.args.teams,
                threads: self.args.threads,
                trip_count: self.args.trip_count,
            },
        }))
    }
}
