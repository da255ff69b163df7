//! Failures and warnings.

use std::fmt;

use offload::observe::{self, Event};
use offload::process::lock::{Mutex, Rank};

use super::{Site, say};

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

#[cold]
pub fn fatal(site: Option<&Site<'_>>, failure: &Failure) -> ! {
    let place = site.and_then(|site| site.place(None));
    fatal_at(place.as_deref(), site.is_some() && place.is_none(), failure)
}

/// OpenMP requires the program to end when mandatory offloading fails. Scripts match the last line.
/// `lacks_lines` is for a program that was built without them.
#[cold]
pub fn fatal_at(place: Option<&str>, lacks_lines: bool, failure: &Failure) -> ! {
    // Every thread that uses a lost GPU comes here. The first tells all there is to say.
    static FIRST: Mutex<()> = Mutex::ranked(Rank::FatalError, ());
    let _until_the_end = FIRST.lock();
    let place = place.map_or(String::new(), |place| format!("{place}: "));
    let mut text = format!(
        "{place}omptarget error: {}\n",
        failure.0.replace('\n', "\nomptarget error: ")
    );
    if lacks_lines {
        text += "omptarget error: build with -g to see source locations and variable names\n";
    }
    say(format_args!(
        "{text}{place}omptarget fatal error 1: failure of target construct while offloading is mandatory"
    ));
    observe::publish(&Event::Flush);
    std::process::abort()
}
