//! The metadata rows that say something of a whole process or kernel.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Error;

use super::scanner::first_value;

pub enum Note {
    Ending(Ending),
    Kernel(Box<Resources>),
    Unfinished(Unfinished),
    Compared(Box<Comparison>),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
pub enum Ending {
    None,
    Exit,
    Shutdown,
    Exec,
    Abort,
    #[serde(rename = "_exit")]
    QuickExit,
    Failure,
}

/// What a kernel takes when it is launched with this many `threads`.
#[derive(Default, Deserialize)]
pub struct Resources {
    pub name: String,
    pub symbol: String,
    pub mode: Option<String>,
    pub threads: u64,
    pub registers: Option<u64>,
    pub scalar_registers: Option<u64>,
    pub spills: Option<u64>,
    pub scratch: Option<u64>,
    pub group_memory: Option<u64>,
    pub occupancy: Option<f64>,
}

#[derive(Deserialize)]
pub struct Unfinished {
    pub name: String,
    pub symbol: String,
    pub count: u64,
}

#[derive(Deserialize)]
pub struct Comparison {
    #[serde(rename = "name")]
    pub outcome: String,
    /// `file:line:column`
    pub place: Option<String>,
    pub variable: Option<String>,
    #[serde(default)]
    pub tofrom: bool,
    /// The device, and the host addresses of the mapping's start and end.
    pub range: Option<[u64; 3]>,
    #[serde(default)]
    pub bytes: u64,
}

/// Parses the row that `bytes` start with, if its `name` is a note's.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Option<Note>, Error> {
    fn arguments<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Row<T> {
            args: T,
        }
        Ok(first_value::<Row<T>>(bytes)?.0.args)
    }
    Ok(Some(match name {
        "ending" => Note::Ending(arguments(bytes)?),
        "kernel" => Note::Kernel(arguments(bytes)?),
        "unfinished" => Note::Unfinished(arguments(bytes)?),
        "compared" => Note::Compared(arguments(bytes)?),
        _ => return Ok(None),
    }))
}
