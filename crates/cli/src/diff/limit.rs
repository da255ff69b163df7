//! `--limit TOTAL=PERCENT`.

use std::str::FromStr;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Total {
    Time,
    Bytes,
    Launches,
    Allocations,
}

#[derive(Clone, Copy)]
pub struct Limit {
    pub total: Total,
    pub percent: f64,
}

impl Limit {
    pub fn is_exceeded(self, before: u64, after: u64) -> bool {
        after.saturating_sub(before) as f64 * 100.0 > self.percent * before as f64
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (total, amount) = text.split_once('=').ok_or("write it as in bytes=5%")?;
        let total = Total::from_str(total.trim(), true)
            .map_err(|_| "the totals are bytes, launches, allocations and time")?;
        let (number, is_percent) = amount
            .trim()
            .strip_suffix('%')
            .map_or((amount, false), |number| (number, true));
        match number.trim().parse::<f64>() {
            Ok(percent) if percent == 0.0 || is_percent && percent > 0.0 && percent.is_finite() => {
                Ok(Self { total, percent })
            }
            _ => Err("a limit is a rise in percent, such as 5% or 0%".into()),
        }
    }
}
