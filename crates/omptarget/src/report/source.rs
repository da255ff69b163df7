//! What clang tells of the program's source, in the form that messages give it.

use std::ffi::{CStr, c_char};
use std::fmt;
use std::ops::Range;

use crate::abi::Ident;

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
