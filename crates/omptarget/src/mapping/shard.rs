//! Mappings that do not overlap, in order of address.
//!
//! They are kept in sorted runs of bounded length. Finding a neighbour takes two binary searches,
//! which is several times quicker than a `BTreeMap`'s `range`.

use std::ops::Range;
use std::sync::Arc;

use super::Mapping;

const LONGEST_RUN: usize = 64;

/// The bounds are repeated here so that a search visits only the mapping that it finds.
struct Slot {
    start: usize,
    end: usize,
    mapping: Arc<Mapping>,
}

struct Run {
    /// No entry of this run ends later, and every entry of the next does.
    bound: usize,
    entries: Vec<Slot>,
}

/// The last run's bound is `usize::MAX`. No other run is empty.
#[derive(Default)]
pub struct Shard(Vec<Run>);

impl Shard {
    /// The run, and the place in it, for an entry that ends at `end`.
    #[inline]
    fn place(&self, end: usize) -> Option<(usize, usize)> {
        let run = self.0.partition_point(|run| run.bound < end);
        let entries = &self.0.get(run)?.entries;
        Some((run, entries.partition_point(|entry| entry.end < end)))
    }

    /// The mapping that holds `address`, or else the next one above it.
    #[inline]
    pub fn at_or_above(&self, address: usize) -> Option<&Arc<Mapping>> {
        self.entry_at_or_above(address).map(|entry| &entry.mapping)
    }

    #[inline]
    fn entry_at_or_above(&self, address: usize) -> Option<&Slot> {
        let (run, index) = self.place(address.checked_add(1)?)?;
        let in_next_run = || self.0.get(run + 1)?.entries.first();
        self.0[run].entries.get(index).or_else(in_next_run)
    }

    /// The lowest mapping that overlaps the range.
    #[inline]
    pub fn overlapping(&self, range: &Range<usize>) -> Option<&Arc<Mapping>> {
        let entry = self.entry_at_or_above(range.start)?;
        (entry.start < range.end).then_some(&entry.mapping)
    }

    /// It must overlap no other.
    #[inline]
    pub fn insert(&mut self, mapping: Arc<Mapping>) {
        let Range { start, end } = mapping.host;
        let (run, index) = self.place(end).unwrap_or_else(|| {
            let (bound, entries) = (usize::MAX, Vec::new());
            self.0.push(Run { bound, entries });
            (0, 0)
        });
        let entries = &mut self.0[run].entries;
        entries.insert(
            index,
            Slot {
                start,
                end,
                mapping,
            },
        );
        if entries.len() == LONGEST_RUN {
            let entries: Vec<_> = entries.drain(..LONGEST_RUN / 2).collect();
            let bound = entries[entries.len() - 1].end;
            self.0.insert(run, Run { bound, entries });
        }
    }

    #[inline]
    pub fn remove(&mut self, mapping: &Mapping) {
        let Some((run, index)) = self.place(mapping.host.end) else {
            return;
        };
        let Run { bound, entries } = &mut self.0[run];
        if entries
            .get(index)
            .is_some_and(|entry| std::ptr::eq(&*entry.mapping, mapping))
        {
            entries.remove(index);
        }
        if entries.is_empty() && *bound != usize::MAX {
            self.0.remove(run);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Mapping>> {
        let entries = self.0.iter().flat_map(|run| &run.entries);
        entries.map(|entry| &entry.mapping)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_tree_while_runs_split_and_vanish() {
        const SLOTS: usize = 1009;
        let (mut shard, mut tree) = (Shard::default(), BTreeMap::new());
        // Each pass visits every slot in another order, and fills or empties it.
        for stride in [1, 389, SLOTS - 1, 1, 577, SLOTS - 1] {
            for step in 0..SLOTS {
                let start = 10 * (step * stride % SLOTS);
                match tree.remove(&(start + 7)) {
                    Some(mapping) => shard.remove(&Arc::clone(&mapping)),
                    None => {
                        let mapping = Mapping::for_test(start, start..start + 7);
                        shard.insert(Arc::clone(&mapping));
                        tree.insert(start + 7, mapping);
                    }
                }
                for address in (start.saturating_sub(12)..start + 12).chain([0]) {
                    let expected = tree.range(address + 1..).next().map(|(_, it)| &it.host);
                    assert_eq!(shard.at_or_above(address).map(|it| &it.host), expected);
                }
            }
            assert_eq!(shard.iter().count(), tree.len());
        }
        assert_eq!(shard.0.len(), 1);
    }
}
