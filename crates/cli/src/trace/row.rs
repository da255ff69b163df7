//! What one row of a trace means. `docs/profiling.md` describes the rows.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Error;

use super::scanner::{Parsed, first_value};

/// Up to here a double is exact, and the nanoseconds of a span's end fit 64 bits.
const MAX_MICROSECONDS: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Call,
    Kernel,
    Copy,
    Fill,
    HostFunction,
}

/// A call or a piece of device work. Times are nanoseconds.
pub struct Span<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub thread: u64,
    pub start: u64,
    pub end: u64,
    pub nanoseconds: u64,
    pub bytes: u64,
    /// Empty for a call.
    pub device: &'a str,
    pub detail: &'a str,
    pub data: Option<&'a MappedData>,
}

/// One item of an OpenMP construct.
#[derive(Deserialize)]
#[serde(expecting = "an object that describes mapped data")]
pub struct MappedData {
    /// `None` in a program built without `-g`.
    pub variable: Option<String>,
    pub address: String,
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

#[derive(Deserialize)]
#[serde(expecting = "a row, which is an object")]
struct Row<'a> {
    #[serde(borrow)]
    ph: Cow<'a, str>,
    #[serde(borrow, default)]
    name: Cow<'a, str>,
    #[serde(borrow, default)]
    cat: Cow<'a, str>,
    pid: Option<u64>,
    tid: Option<u64>,
    ts: Option<Microseconds>,
    dur: Option<Microseconds>,
    #[serde(borrow, default)]
    args: Arguments<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object of arguments")]
struct Arguments<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    device: Cow<'a, str>,
    #[serde(borrow)]
    detail: Cow<'a, str>,
    data: Option<MappedData>,
    ns: Option<u64>,
    bytes: Option<u64>,
    count: Option<u64>,
}

/// Parses the row that `bytes` start with. `process` is that of the rows before it.
pub fn parse(bytes: &[u8], process: &mut Option<u64>, visit: &mut impl FnMut(Event)) -> Parsed<()> {
    let (row, length) = first_value::<Row>(bytes)?;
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
        _ => {}
    }
    Ok(((), length))
}

fn need<T>(field: Option<T>, name: &str) -> Result<T, Error> {
    field.ok_or_else(|| Error::custom(format_args!("this row has no \"{name}\"")))
}

impl Row<'_> {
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
        }))
    }
}
