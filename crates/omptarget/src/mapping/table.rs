//! Finds the mapping at a host address.
//!
//! Addresses are dealt out to shards in granules, and a mapping is listed in every shard that it
//! touches. So threads with their own data seldom share a lock, and a look-up that hits takes one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustix_futex_sync::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::Mapping;
use super::listing::Listing;

const GRANULE_BITS: u32 = 14;
const SHARDS: usize = u64::BITS as usize;

#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Listing>);

pub struct Table(Box<[Shard; SHARDS]>);

impl Default for Table {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Shard::default())))
    }
}

/// Neighbouring granules get neighbouring shards. Threads' stacks and heaps lie powers of two
/// apart, so each run of granules starts at a scrambled one.
#[inline]
fn shard_of(granule: usize) -> usize {
    let run = (granule / SHARDS) as u64;
    (granule + (run.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize) % SHARDS
}

/// The shards that a range touches, in rising order.
#[inline]
fn shards_of(range: Range<usize>) -> impl Iterator<Item = usize> {
    let granules = range.start >> GRANULE_BITS..((range.end - 1) >> GRANULE_BITS) + 1;
    let mut set = granules
        .take(2 * SHARDS)
        .fold(0u64, |set, granule| set | 1 << shard_of(granule));
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// The shard of a range that lies in one granule, as most do.
#[inline]
fn only_shard(range: Range<usize>) -> Option<usize> {
    let granule = range.start >> GRANULE_BITS;
    (granule == (range.end - 1) >> GRANULE_BITS).then(|| shard_of(granule))
}

impl Table {
    /// A mapping that overlaps the range. An empty range stands for a pointer, which also matches
    /// a section that starts further on in the object that it points to.
    #[inline(always)]
    pub fn find(&self, range: &Range<usize>) -> Option<Arc<Mapping>> {
        let first = shard_of(range.start >> GRANULE_BITS);
        let listing = self.0[first].0.lock();
        if range.is_empty() {
            let next = listing.at_or_above(range.start);
            return next.filter(|next| next.base <= range.start).cloned();
        }
        if let Some(found) = listing.overlapping(range) {
            return Some(Arc::clone(found));
        }
        drop(listing);
        match only_shard(range.clone()) {
            Some(_) => None,
            None => self.find_beyond(first, range),
        }
    }

    #[inline(never)]
    fn find_beyond(&self, first: usize, range: &Range<usize>) -> Option<Arc<Mapping>> {
        let mut others = shards_of(range.clone()).filter(|&shard| shard != first);
        others.find_map(|shard| self.0[shard].0.lock().overlapping(range).cloned())
    }

    /// Runs `change` with all the listings locked that the mapping belongs in.
    #[inline]
    fn change<T>(
        &self,
        mapping: &Mapping,
        change: impl FnOnce(&mut [MutexGuard<'_, Listing>]) -> T,
    ) -> T {
        let (range, lock) = (mapping.base..mapping.host.end, |shard: usize| {
            self.0[shard].0.lock()
        });
        match only_shard(range.clone()) {
            Some(shard) => change(&mut [lock(shard)]),
            None => change(&mut shards_of(range).map(lock).collect::<SmallVec<[_; 4]>>()),
        }
    }

    /// Fails with a mapping that is in the way.
    #[inline]
    pub fn insert(&self, mapping: &Arc<Mapping>) -> Result<(), Arc<Mapping>> {
        self.change(mapping, |listings| {
            if let Some(other) = listings.iter().find_map(|it| it.overlapping(&mapping.host)) {
                return Err(Arc::clone(other));
            }
            for listing in listings {
                listing.insert(Arc::clone(mapping));
            }
            Ok(())
        })
    }

    /// The mapping must be in the table.
    #[inline]
    pub fn remove(&self, mapping: &Mapping) {
        self.change(mapping, |listings| {
            for listing in listings {
                listing.remove(mapping);
            }
        });
    }

    /// Every mapping, by address.
    pub fn all(&self) -> Vec<Arc<Mapping>> {
        let mut all = BTreeMap::new();
        for shard in self.0.iter() {
            all.extend(
                shard
                    .0
                    .lock()
                    .iter()
                    .map(|it| (it.host.start, Arc::clone(it))),
            );
        }
        all.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_list_for_ranges_of_any_size() {
        let (table, mut list) = (Table::default(), Vec::<Arc<Mapping>>::new());
        let mut seed = 1u64;
        let mut random = |bound: usize| {
            seed = seed
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            (seed >> 33) as usize % bound
        };
        for _ in 0..5000 {
            let (start, bits) = (4096 + random(1 << 27), random(24));
            let range = start..start + 1 + random(1 << bits);
            let overlaps =
                |other: &Mapping| other.host.start < range.end && range.start < other.host.end;
            let expected = list.iter().any(|other| overlaps(other));
            assert_eq!(
                table.find(&range).is_some_and(|found| overlaps(&found)),
                expected
            );
            let mapping = Mapping::permanent(range.clone(), 0, None);
            assert_eq!(table.insert(&mapping).is_err(), expected);
            list.extend((!expected).then_some(mapping));
            if random(3) == 0 && !list.is_empty() {
                table.remove(&list.swap_remove(random(list.len())));
            }
        }
        assert_eq!(table.all().len(), list.len());
    }
}
