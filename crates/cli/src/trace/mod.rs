//! Reading trace files, ours and LLVM's, a row at a time.

mod compact;
mod notes;
mod row;
mod scanner;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use notes::{Comparison, Ending, Note, Resources, Unfinished};
use row::Microseconds;
pub use row::{Event, Kind, MappedData, Mark, Memory, Shape, Span};
use scanner::{Scanner, Stop};

const NEWEST_VERSION: u64 = 2;
const OTHER_KIND: &str = "this command reads only its own traces and LLVM's";

/// What a file says besides its rows.
#[derive(Default)]
pub struct Header {
    /// `None` in LLVM's files.
    pub version: Option<u64>,
    /// Time 0, in microseconds since the epoch. LLVM writes it last, so it may be cut off.
    pub beginning: Option<u64>,
    pub settings: Settings,
    pub process: Option<u64>,
    /// Where the file ends, if that is too early.
    pub cut_off_at: Option<String>,
    has_rows: bool,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "an object")]
pub struct Settings {
    pub rank: Option<u32>,
    pub granularity: Option<u64>,
}

/// The files that `paths` name or contain, each once.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let found = in_directory(path)?;
            ensure!(!found.is_empty(), "{} has no .json file", path.display());
            files.extend(found);
        } else {
            files.push(path.clone());
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

pub fn in_directory(dir: &Path) -> Result<Vec<PathBuf>> {
    let list = || -> io::Result<Vec<_>> { fs::read_dir(dir)?.map(|e| Ok(e?.path())).collect() };
    let mut files = list().with_context(|| format!("cannot list {}", dir.display()))?;
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    files.sort();
    Ok(files)
}

/// Hands each row of a file to `visit`.
pub fn read(path: &Path, progress: &ProgressBar, visit: impl FnMut(Event)) -> Result<Header> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(progress.wrap_read(file));
    let (mut scanner, mut header) = (Scanner::new(text), Header::default());
    let result = read_object(&mut scanner, &mut header, visit);
    let place = format!("{}:{}", path.display(), scanner.position());
    match result {
        Ok(()) if header.has_rows && header.beginning.is_some() => {}
        Ok(()) if header.has_rows => bail!("{place}: not an offload trace: no \"beginningOfTime\""),
        Ok(()) => bail!("{place}: not a trace: no \"traceEvents\""),
        Err(Stop::End) if header.has_rows => header.cut_off_at = Some(place),
        Err(Stop::End) => bail!("{place}: the file ends before its first row"),
        Err(Stop::Invalid(cause)) if header.version.is_none() && header.has_rows => {
            bail!("{place}: {cause}; if this is not an offload trace, note that {OTHER_KIND}")
        }
        Err(Stop::Invalid(cause)) => bail!("{place}: {cause}"),
    }
    Ok(header)
}

fn read_object(
    scanner: &mut Scanner<impl Read>,
    header: &mut Header,
    mut visit: impl FnMut(Event),
) -> Result<(), Stop> {
    scanner.expect(b'{', "a trace, which is a JSON object")?;
    scanner.items(b'}', |scanner| {
        let key: String = scanner.value()?;
        scanner.expect(b':', "`:`")?;
        match key.as_str() {
            "offloadTraceVersion" => header.version = Some(known_version(scanner.value()?)?),
            "beginningOfTime" => header.beginning = Some(scanner.value::<Microseconds>()?.0 as u64),
            "otherData" => header.settings = scanner.value()?,
            "traceEvents" => {
                scanner.expect(b'[', "a list of rows")?;
                header.has_rows = true;
                scanner.items(b']', |scanner| {
                    scanner.parse(|bytes| row::parse(bytes, &mut header.process, &mut visit))
                })?;
            }
            "rocprofiler-sdk-tool" => {
                return Err(Stop::Invalid(format!(
                    "this is rocprofv3's JSON, not an offload trace; {OTHER_KIND}"
                )));
            }
            _ => match scanner.value::<IgnoredAny>() {
                // No trace has a long or broken value before its rows.
                Err(Stop::Invalid(_)) if header.version.is_none() && !header.has_rows => {
                    return Err(Stop::Invalid(format!(
                        "not an offload trace: it has {key:?}, and {OTHER_KIND}"
                    )));
                }
                skipped => drop(skipped?),
            },
        }
        Ok(())
    })?;
    scanner.expect_end()
}

fn known_version(version: u64) -> Result<u64, Stop> {
    if version > NEWEST_VERSION {
        return Err(Stop::Invalid(format!(
            "the trace has format version {version}, and this command reads up to version \
             {NEWEST_VERSION}; use the `offload` of the release that wrote it"
        )));
    }
    Ok(version)
}
