//! The lines that `LIBOMPTARGET_INFO` asks for.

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
