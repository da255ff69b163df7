//! One bit for each byte of a block.

use std::ops::Range;

pub struct Bits(Vec<u8>);

/// A bit for each byte that differs, of up to eight.
#[inline]
fn differences(a: &[u8], b: &[u8]) -> u16 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    /// Moves the top bit of each byte into the top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let (Ok(a), Ok(b)) = (a.try_into(), b.try_into()) else {
        return (a.iter().zip(b).rev()).fold(0, |bits, (a, b)| bits << 1 | u16::from(a != b));
    };
    let word = u64::from_le_bytes(a) ^ u64::from_le_bytes(b);
    let is_nonzero = (((word & LOW_BITS) + LOW_BITS) | word) & !LOW_BITS;
    (is_nonzero.wrapping_mul(GATHER) >> 56) as u16
}

impl Bits {
    pub fn new(count: usize) -> Self {
        // `put` touches two bytes.
        Self(vec![0; count / 8 + 2])
    }

    pub fn get(&self, index: usize) -> bool {
        self.0[index / 8] >> (index % 8) & 1 != 0
    }

    /// Replaces up to eight.
    #[inline]
    fn put(&mut self, start: usize, count: usize, bits: u16) {
        if start.is_multiple_of(8) && count == 8 {
            return self.0[start / 8] = bits as u8;
        }
        let pair = &mut self.0[start / 8..][..2];
        let kept = u16::from_le_bytes([pair[0], pair[1]]) & !(((1 << count) - 1) << (start % 8));
        pair.copy_from_slice(&(kept | bits << (start % 8)).to_le_bytes());
    }

    /// Sets those from `start` on where two runs of one length differ, and clears the others.
    #[inline(always)]
    pub fn mark_differences(&mut self, start: usize, a: &[u8], b: &[u8]) {
        let ((words_a, rest_a), (words_b, rest_b)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
        for (index, (a, b)) in words_a.iter().zip(words_b).enumerate() {
            self.put(start + 8 * index, 8, differences(a, b));
        }
        if !rest_a.is_empty() {
            self.put(
                start + 8 * words_a.len(),
                rest_a.len(),
                differences(rest_a, rest_b),
            );
        }
    }

    pub fn clear(&mut self, range: Range<usize>) {
        let head = range.len().min(range.start.wrapping_neg() % 8);
        let (whole, tail) = ((range.len() - head) / 8, (range.len() - head) % 8);
        self.put(range.start, head, 0);
        self.0[(range.start + head) / 8..][..whole].fill(0);
        self.put(range.end - tail, tail, 0);
    }

    /// The indices of those that are set.
    pub fn ones(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let bytes = (range.start / 8..range.end.div_ceil(8)).filter(|&byte| self.0[byte] != 0);
        (bytes.flat_map(|byte| 8 * byte..8 * byte + 8))
            .filter(move |index| range.contains(index) && self.get(*index))
    }
}

#[cfg(test)]
mod tests {
    use super::Bits;

    #[test]
    fn agrees_with_a_list_of_booleans() {
        const COUNT: usize = 64;
        let (mut bits, mut model) = (Bits::new(COUNT), [false; COUNT]);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let start = random.usize(..=COUNT);
            let range = start..random.usize(start..=COUNT);
            if random.u8(..4) == 0 {
                bits.clear(range.clone());
                model[range].fill(false);
            } else {
                let mut run = || -> Vec<u8> {
                    range
                        .clone()
                        .map(|_| [0, 1, 0x80, 0xff][random.usize(..4)])
                        .collect()
                };
                let (a, b) = (run(), run());
                bits.mark_differences(start, &a, &b);
                range.for_each(|index| model[index] = a[index - start] != b[index - start]);
            }
            let asked = random.usize(..COUNT / 2)..random.usize(COUNT / 2..=COUNT);
            assert!(
                bits.ones(asked.clone())
                    .eq(asked.filter(|&index| model[index]))
            );
        }
    }
}
