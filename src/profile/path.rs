//! Chooses a trace file that no other writer has.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::{Path, PathBuf};

use super::file::Medium;
use super::settings::TraceSettings;

/// More than the copies of this library that one process can have.
const MAX_NAMES_TRIED: u32 = 16;

/// Replaces `%p`, `%r` and `%%`, and returns the letters that it found.
fn expand(pattern: &OsStr, process: u32, rank: u32) -> (PathBuf, Vec<u8>) {
    let (mut path, mut found) = (Vec::new(), Vec::new());
    let mut bytes = pattern.as_bytes().iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        let letter = bytes.next_if(|next| byte == b'%' && b"pr%".contains(next));
        found.extend(letter);
        match letter {
            Some(b'p') => path.extend(process.to_string().bytes()),
            Some(b'r') => path.extend(rank.to_string().bytes()),
            _ => path.push(byte),
        }
    }
    (OsString::from_vec(path).into(), found)
}

/// `trace.json` becomes `trace.<tag>.json`.
fn tagged(path: &Path, tag: &str) -> PathBuf {
    let mut extension = OsString::from(tag);
    if let Some(old) = path.extension() {
        extension.extend([OsStr::new("."), old]);
    }
    path.with_extension(extension)
}

/// The names to try, best first. Other ranks and forked children cannot count on finding the
/// plain name locked, since its writer may already have ended.
fn candidates(
    settings: &TraceSettings,
    process: u32,
    is_forked: bool,
) -> impl Iterator<Item = PathBuf> {
    let rank = settings.rank.unwrap_or(0);
    let (mut path, letters) = expand(&settings.pattern, process, rank);
    if rank != 0 && !letters.contains(&b'r') && !letters.contains(&b'p') {
        path = tagged(&path, &format!("rank{rank}"));
    }
    let first = u32::from(is_forked && !letters.contains(&b'p'));
    (first..MAX_NAMES_TRIED).map(move |attempt| match attempt {
        0 => path.clone(),
        1 => tagged(&path, &process.to_string()),
        _ => tagged(&path, &format!("{process}-{attempt}")),
    })
}

/// An empty regular file, or a stream, with the name to call it by.
pub struct Destination {
    pub file: File,
    pub name: PathBuf,
    pub medium: Medium,
}

/// On failure, gives the name that failed.
pub fn open(
    settings: &TraceSettings,
    is_forked: bool,
) -> Result<Destination, (PathBuf, io::Error)> {
    let plain = PathBuf::from(&settings.pattern);
    let unnamed = |medium, file: io::Result<File>| {
        let name = plain.clone();
        match file {
            Ok(file) => Ok(Destination { file, name, medium }),
            Err(cause) => Err((name, cause)),
        }
    };
    if settings.pattern == "-" {
        return unnamed(Medium::StdoutAtExit, tempfile::tempfile());
    }
    let is_special = |found: Metadata| !found.is_file() && !found.is_dir();
    if plain.metadata().is_ok_and(is_special) {
        return unnamed(Medium::Stream, claim_stream(&plain, is_forked));
    }
    for name in candidates(settings, std::process::id(), is_forked) {
        match claim(&name) {
            Ok(Some(file)) => {
                return Ok(Destination {
                    file,
                    name,
                    medium: Medium::File,
                });
            }
            Ok(None) => {}
            Err(cause) => return Err((name, cause)),
        }
    }
    Err((
        plain,
        io::Error::other("other writers hold every name that was tried"),
    ))
}

/// A pipe cannot be told apart by a tag, so only its first writer gets it.
fn claim_stream(path: &Path, is_forked: bool) -> io::Result<File> {
    let taken = || io::Error::other("another writer is using it");
    if is_forked {
        return Err(taken());
    }
    let file = File::options().write(true).open(path)?;
    let is_pipe = file.metadata()?.file_type().is_fifo();
    match is_pipe.then(|| file.try_lock()) {
        Some(Err(TryLockError::WouldBlock)) => Err(taken()),
        _ => Ok(file),
    }
}

/// Tells this process from any other that has had its id. It stays the same across an `exec`.
pub fn process_identity() -> String {
    /// Among the fields that follow the program's name.
    const START_TIME: usize = 19;
    let status = fs::read("/proc/self/stat").unwrap_or_default();
    let fields = status
        .rsplit(|&byte| byte == b')')
        .next()
        .unwrap_or_default();
    let fields = String::from_utf8_lossy(fields);
    let started = fields
        .split_whitespace()
        .nth(START_TIME)
        .unwrap_or_default();
    format!("{}@{started}", std::process::id())
}

/// Whether this process wrote it before an `exec`.
fn is_own(file: &File) -> bool {
    let mut opening = [0; 256];
    let length = file.read_at(&mut opening, 0).unwrap_or(0);
    memchr::memmem::find(
        &opening[..length],
        format!("{:?}", process_identity()).as_bytes(),
    )
    .is_some()
}

/// Empties the file, unless another writer holds it or it is this process's.
fn claim(path: &Path) -> io::Result<Option<File>> {
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    // Some cluster file systems have no locks. There the tags have to do.
    if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) || is_own(&file) {
        return Ok(None);
    }
    file.set_len(0)?;
    Ok(Some(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_names(pattern: &str, rank: Option<u32>, is_forked: bool) -> Vec<String> {
        let settings = TraceSettings {
            pattern: pattern.into(),
            granularity_microseconds: 0,
            rank,
        };
        let names = candidates(&settings, 77, is_forked).take(2);
        names.map(|name| name.display().to_string()).collect()
    }

    #[test]
    fn placeholders_are_replaced_and_other_percent_signs_stay() {
        assert_eq!(
            first_names("a%p-%r-%%p-%x%", Some(3), false)[0],
            "a77-3-%p-%x%"
        );
    }

    #[test]
    fn writers_that_a_pattern_does_not_tell_apart_get_a_tag() {
        assert_eq!(
            first_names("t.json", Some(0), false),
            ["t.json", "t.77.json"]
        );
        assert_eq!(first_names("t.json", Some(2), false)[0], "t.rank2.json");
        assert_eq!(
            first_names("t%r.json", Some(2), true),
            ["t2.77.json", "t2.77-2.json"]
        );
        assert_eq!(first_names("t%p", None, true)[0], "t77");
    }
}
