//! Unions of intervals of time. Rows come in any order, so all are kept, at about 4 bytes each.

use std::iter;

use integer_encoding::VarInt;
use itertools::Itertools;

/// Its start and end.
pub type Interval = (u64, u64);

const RUN_LENGTH: usize = 1 << 17;

#[derive(Default)]
pub struct Intervals {
    recent: Vec<Interval>,
    /// Each has disjoint intervals in order, as the gap before each and its length.
    runs: Vec<Vec<u8>>,
}

impl Intervals {
    pub fn add(&mut self, interval: Interval) {
        // A call's row follows those of the calls within it.
        while self
            .recent
            .pop_if(|last| interval.0 <= last.0 && last.1 <= interval.1)
            .is_some()
        {}
        self.recent.push(interval);
        if self.recent.len() == RUN_LENGTH {
            self.pack();
        }
    }

    fn pack(&mut self) {
        self.recent.sort_unstable();
        let (mut run, mut reached, mut bytes) = (Vec::new(), 0, [0; 10]);
        for (start, end) in joined(self.recent.drain(..)) {
            for number in [start - reached, end - start] {
                let length = number.encode_var(&mut bytes);
                run.extend(&bytes[..length]);
            }
            reached = end;
        }
        run.shrink_to_fit();
        self.runs.push(run);
    }

    pub fn absorb(&mut self, mut other: Self) {
        other.pack();
        self.runs.append(&mut other.runs);
    }

    /// Disjoint, and in order.
    pub fn union(&mut self) -> impl Iterator<Item = Interval> {
        self.pack();
        joined(self.runs.iter().map(|run| unpack(run)).kmerge())
    }

    pub fn length(&mut self) -> u64 {
        self.length_with(&mut Self::default())
    }

    pub fn length_with(&mut self, other: &mut Self) -> u64 {
        joined(self.union().merge(other.union()))
            .map(|(start, end)| end - start)
            .sum()
    }
}

fn unpack(mut run: &[u8]) -> impl Iterator<Item = Interval> {
    let mut reached = 0;
    let times = iter::from_fn(move || {
        let (step, length) = u64::decode_var(run)?;
        (run, reached) = (&run[length..], reached + step);
        Some(reached)
    });
    times.tuples()
}

fn joined(sorted: impl Iterator<Item = Interval>) -> impl Iterator<Item = Interval> {
    sorted.coalesce(|a, b| {
        if b.0 <= a.1 {
            Ok((a.0, a.1.max(b.1)))
        } else {
            Err((a, b))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_is_that_of_the_moments_covered() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut intervals, mut covered) = (Intervals::default(), vec![false; 16 * RUN_LENGTH]);
        for _ in 0..3 * RUN_LENGTH {
            let start = random.usize(..covered.len() - 9);
            let end = start + random.usize(..9);
            covered[start..end].fill(true);
            intervals.add((start as u64, end as u64));
        }
        assert_eq!(
            intervals.length(),
            covered.iter().filter(|&&it| it).count() as u64
        );
    }
}
