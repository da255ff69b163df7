//! Failures and warnings.

use std::fmt;

use offload::profile;

use super::{place, say};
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
