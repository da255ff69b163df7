//! Walks the two outer levels of a JSON file, and has `serde_json` parse each value from memory.
//! That is several times as fast as `serde_json`'s own reader, which takes a byte at a time.

use std::io::Read;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Error as _};
use serde_json::{Deserializer, Error};

const READ_BYTES: u64 = 256 << 10;
const MAX_VALUE_MIB: usize = 16;

/// Why reading cannot go on.
pub enum Stop {
    End,
    Invalid(String),
}

/// A value, and how many bytes it took.
pub type Parsed<T> = Result<(T, usize), Error>;

/// The value that `bytes` start with.
pub fn first_value<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Parsed<T> {
    let mut values = Deserializer::from_slice(bytes).into_iter();
    let value = values.next().ok_or_else(|| Error::custom("no value"))??;
    Ok((value, values.byte_offset()))
}

#[derive(Clone, Copy, Default)]
struct Position {
    lines_before: usize,
    bytes_before_in_line: usize,
}

impl Position {
    fn after(self, bytes: &[u8]) -> Self {
        Self {
            lines_before: self.lines_before + memchr::memchr_iter(b'\n', bytes).count(),
            bytes_before_in_line: match memchr::memrchr(b'\n', bytes) {
                Some(newline) => bytes.len() - newline - 1,
                None => self.bytes_before_in_line + bytes.len(),
            },
        }
    }
}

pub struct Scanner<R> {
    source: R,
    buffer: Vec<u8>,
    buffer_start: Position,
    used: usize,
}

impl<R: Read> Scanner<R> {
    pub fn new(source: R) -> Self {
        Self {
            source,
            buffer: Vec::new(),
            buffer_start: Position::default(),
            used: 0,
        }
    }

    /// `line:column` of the next byte, which after a failure is the one at fault.
    pub fn position(&self) -> String {
        let here = self.buffer_start.after(&self.buffer[..self.used]);
        let (line, column) = (here.lines_before + 1, here.bytes_before_in_line + 1);
        format!("{line}:{column}")
    }

    fn read_more(&mut self) -> Result<(), Stop> {
        self.buffer_start = self.buffer_start.after(&self.buffer[..self.used]);
        self.buffer.drain(..self.used);
        self.used = 0;
        if self.buffer.len() > MAX_VALUE_MIB << 20 {
            let cause = format!("this value is longer than the limit of {MAX_VALUE_MIB} MiB");
            return Err(Stop::Invalid(cause));
        }
        let mut chunk = self.source.by_ref().take(READ_BYTES);
        match chunk.read_to_end(&mut self.buffer) {
            Ok(0) => Err(Stop::End),
            Ok(_) => Ok(()),
            Err(cause) => Err(Stop::Invalid(cause.to_string())),
        }
    }

    /// Skips space, and returns the byte after it.
    fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match self.buffer.get(self.used) {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.used += 1,
                Some(&byte) => return Ok(byte),
                None => self.read_more()?,
            }
        }
    }

    fn accept(&mut self, byte: u8) -> Result<bool, Stop> {
        let is_next = self.peek()? == byte;
        self.used += usize::from(is_next);
        Ok(is_next)
    }

    pub fn expect(&mut self, byte: u8, meaning: &str) -> Result<(), Stop> {
        if self.accept(byte)? {
            return Ok(());
        }
        Err(unexpected(self.peek()?, meaning))
    }

    pub fn expect_end(&mut self) -> Result<(), Stop> {
        match self.peek() {
            Ok(byte) => Err(unexpected(byte, "the end of the file")),
            Err(Stop::End) => Ok(()),
            Err(invalid) => Err(invalid),
        }
    }

    /// Reads the items of an array or object that has been opened, and its `closing` bracket.
    pub fn items(
        &mut self,
        closing: u8,
        mut read_item: impl FnMut(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let separator = format!("`,` or `{}`", char::from(closing));
        if self.accept(closing)? {
            return Ok(());
        }
        loop {
            read_item(self)?;
            if self.accept(closing)? {
                return Ok(());
            }
            self.expect(b',', &separator)?;
        }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T, Stop> {
        // A number that reaches the end of the buffer may have more digits.
        loop {
            self.peek()?;
            let mut rest = self.buffer[self.used..].iter();
            if !rest.all(is_in_number) {
                return self.parse(|bytes| first_value(bytes));
            }
            self.read_more()?;
        }
    }

    /// Calls `parse` with more and more of the file, until that holds a whole value.
    pub fn parse<T>(&mut self, mut parse: impl FnMut(&[u8]) -> Parsed<T>) -> Result<T, Stop> {
        self.peek()?;
        loop {
            let rest = &self.buffer[self.used..];
            let error = match parse(rest) {
                Ok((value, length)) => {
                    self.used += length;
                    return Ok(value);
                }
                Err(error) => error,
            };
            let (line, column) = (error.line(), error.column());
            let lines = rest.split_inclusive(|&byte| byte == b'\n');
            let before = lines.take(line.saturating_sub(1)).map(<[u8]>::len);
            let read = before.sum::<usize>() + column;
            // Half a number, such as `1.`, counts as a mistake rather than as an early end.
            if error.is_eof() || read >= rest.len() && rest.last().is_some_and(is_in_number) {
                self.read_more()?;
                continue;
            }
            self.used += read.saturating_sub(1);
            let message = error.to_string();
            let cause = message.trim_end_matches(&format!(" at line {line} column {column}"));
            return Err(Stop::Invalid(cause.into()));
        }
    }
}

fn unexpected(byte: u8, expected: &str) -> Stop {
    let found = byte.escape_ascii();
    Stop::Invalid(format!("expected {expected}, but found `{found}`"))
}

fn is_in_number(byte: &u8) -> bool {
    b"0123456789+-.eE".contains(byte)
}
