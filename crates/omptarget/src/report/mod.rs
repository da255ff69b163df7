//! What users are told: errors, `LIBOMPTARGET_INFO`, and rows of the profile.

mod failure;
mod info;
mod source;

use std::fmt;

use offload::profile::{self, Span};

pub(crate) use failure::fail;
pub use failure::{Failure, Result, error, fatal, fatal_at, warn};
pub(crate) use info::info;
pub use info::{Pointer, TOPICS, Topic};
pub use source::{Described, Name, Site, UNKNOWN, Variable};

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

/// Makes `work` a row of the profile, if there is one.
#[inline(always)]
pub fn traced<T>(
    name: &'static str,
    detail: impl FnOnce() -> String,
    work: impl FnOnce() -> T,
) -> T {
    let span = profile::is_tracing().then(Span::begin);
    let result = work();
    if let Some(span) = span {
        std::hint::cold_path();
        span.end(name, &detail());
    }
    result
}
