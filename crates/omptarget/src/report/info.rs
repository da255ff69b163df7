//! The lines that `LIBOMPTARGET_INFO` asks for. Scripts match them, so their form is LLVM's.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::say;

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
        say(format_args!("omptarget device {device} info: {text}"));
    }
}

/// An address with all its sixteen digits.
pub struct Pointer(pub usize);

impl fmt::Display for Pointer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#018x}", self.0)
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
