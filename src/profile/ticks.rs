//! The unit of a trace's times.

/// A sixteenth of a microsecond is exact in binary floating point, so a viewer that adds a start
/// to a duration gets the very end that we meant.
pub const PER_MICROSECOND: u64 = 16;

/// What follows the whole microseconds, for each remainder.
pub const FRACTIONS: [&str; PER_MICROSECOND as usize] = [
    "", ".0625", ".125", ".1875", ".25", ".3125", ".375", ".4375", ".5", ".5625", ".625", ".6875",
    ".75", ".8125", ".875", ".9375",
];

#[derive(Clone, Copy)]
pub enum Resolution {
    /// As in LLVM's files.
    Microsecond,
    /// Tells apart the short calls that a granularity of 0 shows.
    Tick,
}

impl Resolution {
    pub fn of(granularity_microseconds: u64) -> Self {
        match granularity_microseconds {
            0 => Self::Tick,
            _ => Self::Microsecond,
        }
    }

    /// Rounds down. Both ends of a span go through this, so that spans which nest still do.
    #[inline]
    pub fn ticks(self, nanoseconds: u64) -> u64 {
        match self {
            Self::Microsecond => nanoseconds / 1000 * PER_MICROSECOND,
            Self::Tick => nanoseconds * PER_MICROSECOND / 1000,
        }
    }

    /// How long a row is drawn at least: enough to last a tick wherever it starts.
    pub fn least_nanoseconds(self) -> u64 {
        match self {
            Self::Microsecond => 0,
            Self::Tick => 1000u64.div_ceil(PER_MICROSECOND),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fraction_is_its_sixteenths() {
        for (ticks, fraction) in FRACTIONS.into_iter().enumerate() {
            assert_eq!(format!("0{fraction}").parse(), Ok(ticks as f64 / 16.0));
        }
    }
}
