//! What users are told: errors, `LIBOMPTARGET_INFO`, and rows of the profile.

use std::ffi::{CStr, c_char};
use std::fmt;
use std::io::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use offload::profile::{self, Span};

use crate::abi::Ident;

/// Why a construct or routine cannot go on.
#[derive(Clone, Debug)]
pub struct Failure(pub Box<str>);

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl From<offload::Error> for Failure {
    #[cold]
    fn from(error: offload::Error) -> Self {
        Self(error.details().into())
    }
}

macro_rules! fail {
    ($($text:tt)+) => { $crate::report::Failure(format!($($text)+).into()) };
}
pub(crate) use fail;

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
    std::io::stderr().write_all(line.as_bytes()).ok();
}

pub fn warn(text: fmt::Arguments<'_>) {
    say(format_args!("omptarget warning: {text}"));
}

/// For a routine that can report failure to its caller.
pub fn error(routine: &str, failure: &Failure) {
    say(format_args!("omptarget error: {routine}: {}", failure.0));
}

/// OpenMP requires the program to end when mandatory offloading fails. Scripts match the last line.
#[cold]
pub fn fatal(ident: Option<&Ident>, failure: &Failure) -> ! {
    let (place, hint) = match place(ident) {
        Some(place) => (format!("{place}: "), ""),
        None if ident.is_some() => (
            String::new(),
            "\nomptarget error: build with -g to see source locations and variable names",
        ),
        None => (String::new(), ""),
    };
    say(format_args!(
        "{place}omptarget error: {}{hint}\n\
         {place}omptarget fatal error 1: failure of target construct while offloading is mandatory",
        failure.0
    ));
    profile::settle();
    std::process::abort()
}

/// `file:line:column`, if the program has debug information.
pub fn place(ident: Option<&Ident>) -> Option<String> {
    let text = Ident::text(ident);
    // From the end, since a file's name may hold a semicolon.
    let mut fields = text.strip_prefix(';')?.strip_suffix(";;")?.rsplitn(4, ';');
    let (column, line, _function, file) = (
        fields.next()?,
        fields.next()?,
        fields.next()?,
        fields.next()?,
    );
    let file = file.rsplit('/').next()?;
    (line != "0").then(|| format!("{file}:{line}:{column}"))
}

/// A mapped expression as clang gives it with `-g`: `;expression;file;line;column;;`.
#[derive(Clone, Copy)]
pub struct Name(*const c_char);

impl Name {
    /// # Safety
    /// `text` is null, or a C string that outlives the name.
    #[inline]
    pub unsafe fn new(text: *const c_char) -> Self {
        Self(text)
    }

    #[inline]
    pub fn as_ptr(self) -> *const c_char {
        self.0
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.0.is_null() { other } else { self }
    }

    #[inline]
    pub fn expression(self) -> Option<Box<str>> {
        // SAFETY: the promise of `new`.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })?;
        let text = text.to_string_lossy();
        text.split(';')
            .nth(1)
            .filter(|name| *name != "unknown")
            .map(Into::into)
    }
}

/// A range of host memory and the expression behind it, for a message.
pub struct Described<'a>(pub Option<&'a str>, pub &'a Range<usize>);

impl fmt::Display for Described<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(name, range) = self;
        match name {
            Some(name) => write!(formatter, "'{name}'")?,
            None => write!(formatter, "the data")?,
        }
        write!(
            formatter,
            " at {:#x}..{:#x} ({} bytes)",
            range.start,
            range.end,
            range.len()
        )
    }
}

/// The bits of `LIBOMPTARGET_INFO`.
#[derive(Clone, Copy)]
pub enum Topic {
    Constructs = 1,
    Found = 2,
    Table = 4,
    Changes = 8,
    Launches = 16,
    Copies = 32,
    Unmapped = 64,
}

pub static TOPICS: AtomicU32 = AtomicU32::new(0);

impl Topic {
    #[inline]
    pub fn is_wanted(self) -> bool {
        TOPICS.load(Relaxed) & self as u32 != 0
    }

    pub fn tell(self, device: usize, text: fmt::Arguments<'_>) {
        let component = if let Self::Launches = self {
            "\"PluginInterface\""
        } else {
            "omptarget"
        };
        say(format_args!("{component} device {device} info: {text}"));
    }
}

macro_rules! info {
    ($topic:ident, $device:expr, $($text:tt)+) => {
        if $crate::report::Topic::$topic.is_wanted() {
            std::hint::cold_path();
            $crate::report::Topic::$topic.tell($device, format_args!($($text)+));
        }
    };
}
pub(crate) use info;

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
