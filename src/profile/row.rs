//! Formats the rows of a trace. Millions are written, so they are put together from pieces.

use super::ticks::{FRACTIONS, PER_MICROSECOND};

/// A JSON string.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// One row at a time, each starting with the comma that follows the last.
pub struct Row {
    bytes: Vec<u8>,
    prefix: usize,
}

impl Row {
    pub fn new(process: u32) -> Self {
        let bytes = format!(",\n{{\"pid\":{process},\"tid\":").into_bytes();
        Self {
            prefix: bytes.len(),
            bytes,
        }
    }

    /// Starts a row. `phase` is Chrome's letter for its kind.
    #[inline]
    pub fn begin(&mut self, thread: u64, ticks: u64, phase: &str) -> &mut Self {
        self.bytes.truncate(self.prefix);
        self.number("", thread)
            .time(",\"ts\":", ticks)
            .raw(",\"ph\":\"")
            .raw(phase)
            .raw("\"")
    }

    /// Adds text that is JSON already.
    #[inline]
    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.bytes.extend_from_slice(json.as_bytes());
        self
    }

    #[inline]
    pub fn number(&mut self, before: &str, value: u64) -> &mut Self {
        self.raw(before).raw(itoa::Buffer::new().format(value))
    }

    /// Adds a time, as microseconds.
    #[inline]
    pub fn time(&mut self, before: &str, ticks: u64) -> &mut Self {
        self.number(before, ticks / PER_MICROSECOND)
            .raw(FRACTIONS[(ticks % PER_MICROSECOND) as usize])
    }

    pub fn text(&mut self, before: &str, text: &str) -> &mut Self {
        self.raw(before);
        serde_json::to_writer(&mut self.bytes, text).expect("a vector takes any bytes");
        self
    }

    /// A row that names a process or a thread.
    pub fn name(&mut self, thread: u64, what: &str, name: &str) -> &[u8] {
        self.begin(thread, 0, "M")
            .text(",\"cat\":\"\",\"name\":", what);
        self.text(",\"args\":{\"name\":", name).end("}}")
    }

    /// A metadata row of the whole process. `arguments` are JSON.
    pub fn note(&mut self, name: &str, arguments: &str) -> &[u8] {
        self.begin(std::process::id().into(), 0, "M")
            .text(",\"cat\":\"\",\"name\":", name);
        self.raw(",\"args\":").raw(arguments).end("}")
    }

    #[inline]
    pub fn end(&mut self, brackets: &str) -> &[u8] {
        &self.raw(brackets).bytes
    }
}
