//! What users are told: errors, and the names and places that go into them.

mod failure;
mod source;

use std::fmt;

use offload::observe::Span;

pub(crate) use failure::fail;
pub use failure::{Failure, Result, error, fatal, fatal_at, warn};
pub use source::{Described, Name, Site, UNKNOWN, Variable};

/// An address with all its sixteen digits.
pub struct Pointer(pub usize);

impl fmt::Display for Pointer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#018x}", self.0)
    }
}

/// Writes through C's own buffer, so that the text keeps its place in the program's output.
pub fn print(text: &str) {
    // SAFETY: the format prints that many bytes.
    unsafe { libc::printf(c"%.*s".as_ptr(), text.len() as libc::c_int, text.as_ptr()) };
}

/// Writes whole lines, with whatever else a terminal would act on escaped.
pub fn say(text: fmt::Arguments<'_>) {
    let escape = |c: char| {
        if c.is_control() && c != '\n' {
            c.escape_default().to_string()
        } else {
            c.into()
        }
    };
    let line: String = format!("{text}\n").chars().map(escape).collect();
    offload::stderr::write(&line);
}

/// Publishes `work` as a call, which a profile shows as a row.
#[inline]
pub fn traced<T>(
    name: &'static str,
    detail: impl FnOnce() -> String,
    work: impl FnOnce() -> T,
) -> T {
    let span = Span::if_wanted();
    let result = work();
    if let Some(span) = span {
        std::hint::cold_path();
        span.end(name, &detail(), None);
    }
    result
}
