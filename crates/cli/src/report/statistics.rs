//! Sums over the rows that share a name.

use hdrhistogram::Histogram;
use rustc_hash::FxHashMap;

/// With more durations than this, the median comes from a histogram.
pub const MAX_EXACT_DURATIONS: usize = 10_000;
/// Gives a median within 0.1%.
const SIGNIFICANT_DIGITS: u8 = 3;

/// Values by name. Looking up a known name allocates nothing.
#[derive(Default)]
pub struct ByName<T>(pub FxHashMap<String, T>);

impl<T: Default> ByName<T> {
    pub fn update(&mut self, name: &str, change: impl FnOnce(&mut T)) {
        match self.0.get_mut(name) {
            Some(value) => change(value),
            None => change(self.0.entry(name.into()).or_default()),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub count: u64,
    pub nanoseconds: u64,
}

impl Sum {
    pub fn add(&mut self, count: u64, nanoseconds: u64) {
        self.count = self.count.saturating_add(count);
        self.nanoseconds = self.nanoseconds.saturating_add(nanoseconds);
    }

    pub fn mean(self) -> u64 {
        self.nanoseconds / self.count.max(1)
    }
}

#[derive(Default)]
pub struct Statistics {
    pub sum: Sum,
    pub maximum: u64,
    pub bytes: u64,
    durations: Vec<u64>,
    histogram: Option<Box<Histogram<u64>>>,
}

impl Statistics {
    pub fn add(&mut self, nanoseconds: u64, bytes: u64) {
        self.sum.add(1, nanoseconds);
        self.maximum = self.maximum.max(nanoseconds);
        self.bytes = self.bytes.saturating_add(bytes);
        if let Some(histogram) = &mut self.histogram {
            return record(histogram, nanoseconds);
        }
        self.durations.push(nanoseconds);
        if self.durations.len() > MAX_EXACT_DURATIONS {
            let mut histogram = Histogram::new(SIGNIFICANT_DIGITS).expect("up to 5 are allowed");
            for duration in std::mem::take(&mut self.durations) {
                record(&mut histogram, duration);
            }
            self.histogram = Some(Box::new(histogram));
        }
    }

    pub fn is_median_exact(&self) -> bool {
        self.histogram.is_none()
    }

    /// Of an even number of durations, the mean of the middle two.
    pub fn median(&self) -> u64 {
        let middle = [(self.sum.count - 1) / 2, self.sum.count / 2];
        let [low, high] = match &self.histogram {
            Some(histogram) => middle.map(|index| {
                let quantile = (index as f64 + 0.5) / self.sum.count as f64;
                let value = histogram.value_at_quantile(quantile);
                histogram.median_equivalent(value).min(self.maximum)
            }),
            None => {
                let mut durations = self.durations.clone();
                middle.map(|index| *durations.select_nth_unstable(index as usize).1)
            }
        };
        low.midpoint(high)
    }
}

fn record(histogram: &mut Histogram<u64>, nanoseconds: u64) {
    let recorded = histogram.record(nanoseconds.min(u64::MAX >> 2));
    recorded.expect("the histogram grows to take any duration of up to a century");
}
