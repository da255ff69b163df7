//! A growing JSON file that stays valid, even if the process is killed in the middle of a write.
//!
//! Linux cuts a write short only between pages. So the closing brackets stand far ahead, behind
//! spaces; rows replace those spaces; and no row crosses into another page. Whatever part of a
//! write lands, it is whole rows. Only moving the brackets, two tiny writes in a row for every few
//! megabytes, leaves the file open for a moment.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::fs::FileExt;

use crate::process::thread::without_sigpipe;

const PAGE: u64 = 4096;
const CLOSING: &[u8] = b"\n]}\n";
const LEAST_GROWTH: u64 = 16 << 10;
const MOST_GROWTH: u64 = 8 << 20;
static SPACES: [u8; 64 << 10] = [b' '; _];

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    File,
    /// A pipe or terminal: written once, in order, and valid only when closed.
    Stream,
    /// A temporary file, so that neither the program's output nor another trace lands among rows.
    StdoutAtExit,
}

pub struct JsonFile {
    file: File,
    medium: Medium,
    /// Where `pending` goes.
    written: u64,
    /// Where the closing brackets stand.
    closing: u64,
    pending: Vec<u8>,
}

impl JsonFile {
    /// `opening` ends inside an array, after at least one element.
    pub fn new(mut file: File, medium: Medium, opening: &[u8]) -> io::Result<Self> {
        let is_stream = medium == Medium::Stream;
        check_size_limit(PAGE)?;
        let start = [opening, if is_stream { b"" } else { CLOSING }].concat();
        without_sigpipe(|| file.write_all(&start))?;
        let written = opening.len() as u64;
        Ok(Self {
            file,
            medium,
            written,
            closing: written,
            pending: Vec::new(),
        })
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn is_stream(&self) -> bool {
        self.medium == Medium::Stream
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// Adds an element, which starts with its comma. Returns its place in the file.
    pub fn push(&mut self, row: &[u8]) -> u64 {
        let room = PAGE - (self.written + self.pending.len() as u64) % PAGE;
        if row.len() as u64 > room && !self.is_stream() {
            self.pending.extend_from_slice(&SPACES[..room as usize]);
        }
        self.pending.extend_from_slice(row);
        self.written + (self.pending.len() - row.len()) as u64
    }

    /// Replaces a flushed element with one of the same length.
    pub fn replace(&self, place: u64, row: &[u8]) -> io::Result<()> {
        self.file.write_all_at(row, place)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let end = self.written + self.pending.len() as u64;
        if self.is_stream() {
            self.file.write_all(&self.pending)?;
        } else {
            if end > self.closing {
                self.grow(end + (end / 8).clamp(LEAST_GROWTH, MOST_GROWTH))?;
            }
            self.file.write_all_at(&self.pending, self.written)?;
        }
        self.written = end;
        self.pending.clear();
        Ok(())
    }

    /// A full disk shows while only spaces are being added, so the file stays valid.
    fn grow(&mut self, closing: u64) -> io::Result<()> {
        let length = closing + CLOSING.len() as u64;
        check_size_limit(length)?;
        for place in (self.closing + CLOSING.len() as u64..length).step_by(SPACES.len()) {
            self.file.write_all_at(
                &SPACES[..SPACES.len().min((length - place) as usize)],
                place,
            )?;
        }
        self.move_closing(closing)
    }

    fn move_closing(&mut self, closing: u64) -> io::Result<()> {
        self.file
            .write_all_at(&SPACES[..CLOSING.len()], self.closing)?;
        self.closing = closing;
        self.file.write_all_at(CLOSING, closing)
    }

    /// Gives the spaces back. More rows may still follow.
    pub fn trim(&mut self) -> io::Result<()> {
        if !self.is_stream() && self.closing > self.written {
            self.move_closing(self.written)?;
            self.file.set_len(self.written + CLOSING.len() as u64)?;
        }
        Ok(())
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.trim()?;
        match self.medium {
            Medium::File => Ok(()),
            Medium::Stream => self.file.write_all(CLOSING),
            Medium::StdoutAtExit => {
                // The standard library's stdout has a lock, which a fork could leave held.
                let mut stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
                self.file.rewind()?;
                io::copy(&mut self.file, &mut stdout).map(drop)
            }
        }
    }
}

/// Writing past `ulimit -f` would end the program with a signal.
fn check_size_limit(length: u64) -> io::Result<()> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: 0,
    };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if length > limit.rlim_cur {
        Err(io::ErrorKind::FileTooLarge.into())
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn elements(bytes: &[u8]) -> usize {
        let document: serde_json::Value = serde_json::from_slice(bytes).unwrap();
        document["rows"].as_array().unwrap().len()
    }

    #[test]
    fn a_write_that_stops_at_any_page_leaves_valid_json() {
        let stored = tempfile::NamedTempFile::new().unwrap();
        let mut file =
            JsonFile::new(stored.reopen().unwrap(), Medium::File, b"{\"rows\":[0").unwrap();
        file.grow(20 * PAGE).unwrap();
        let before = fs::read(&stored).unwrap();
        for length in 0..300 {
            file.push(format!(",\n\"{}\"", "x".repeat(length)).as_bytes());
        }
        file.flush().unwrap();
        let after = fs::read(&stored).unwrap();
        let cuts = (0..after.len()).step_by(PAGE as usize);
        let counts: Vec<_> = cuts
            .map(|cut| elements(&[&after[..cut], &before[cut..]].concat()))
            .collect();
        assert!(
            counts.is_sorted() && counts[0] == 1 && counts[20] == 301,
            "{counts:?}"
        );
    }

    #[test]
    fn rows_can_follow_a_trim() {
        let stored = tempfile::NamedTempFile::new().unwrap();
        let mut file =
            JsonFile::new(stored.reopen().unwrap(), Medium::File, b"{\"rows\":[0").unwrap();
        for row in [b",1", b",2"] {
            file.push(row);
            file.flush().unwrap();
            file.trim().unwrap();
        }
        assert_eq!(
            fs::read_to_string(&stored).unwrap(),
            "{\"rows\":[0,1,2\n]}\n"
        );
    }
}
