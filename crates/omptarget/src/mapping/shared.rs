//! The host ranges that data constructs have mapped in place, under unified shared memory.
//!
//! They need no device memory. They are only remembered, so that an inner `close` map finds them
//! and makes no copy of its own. `close` is a hint, so remembering too much does no harm.

use std::collections::BTreeMap;
use std::ops::Range;

/// The start and the references of each range, by its end. Ranges that overlap are merged.
#[derive(Default)]
pub struct SharedRanges(BTreeMap<usize, (usize, usize)>);

impl SharedRanges {
    /// The end of the lowest one that overlaps.
    pub fn overlapping(&self, range: &Range<usize>) -> Option<usize> {
        let (&end, &(start, _)) = self.0.range(range.start + 1..).next()?;
        (start < range.end).then_some(end)
    }

    /// `counts` is given the merged range's start, and says whether to add a reference.
    pub fn enter(&mut self, mut range: Range<usize>, counts: impl FnOnce(usize) -> bool) {
        let mut references = 0;
        while let Some((end, (start, its))) = self
            .overlapping(&range)
            .and_then(|end| self.0.remove_entry(&end))
        {
            range = range.start.min(start)..range.end.max(end);
            references += its;
        }
        references += usize::from(counts(range.start));
        self.0.insert(range.end, (range.start, references));
    }

    pub fn exit(
        &mut self,
        range: &Range<usize>,
        deletes: bool,
        counts: impl FnOnce(usize) -> bool,
    ) {
        if let Some((end, (start, references))) = self
            .overlapping(range)
            .and_then(|end| self.0.remove_entry(&end))
        {
            let left = references.saturating_sub(counts(start).into());
            self.0
                .extend((left > 0 && !deletes).then_some((end, (start, left))));
        }
    }
}
