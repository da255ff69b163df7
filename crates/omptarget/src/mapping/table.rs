//! Finds the mapping at a host address.
//!
//! Addresses are dealt out to shards in granules, and a mapping is in every shard that it touches.
//! So threads with their own data seldom share a lock, and a look-up that hits takes one.
//! A *wide* mapping would touch them all, and is in a shard of its own kind instead.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use offload::process::fork::Frozen;
use offload::process::lock::{Mutex, MutexGuard, Rank};
use smallvec::SmallVec;

use super::shard::Shard;
use super::{Mapping, Phase};

const GRANULE_BITS: u32 = 14;
const SHARDS: usize = u64::BITS as usize;
const WIDE_BYTES: usize = SHARDS << GRANULE_BITS;

#[repr(align(128))]
struct CacheLine(Mutex<Shard>);

pub struct Table {
    shards: Box<[CacheLine; SHARDS]>,
    /// By their starts, the sections whose objects start in an earlier granule. A pointer to such
    /// an object has to find its section, which that pointer's shard may not have.
    far: Mutex<BTreeMap<usize, Arc<Mapping>>>,
    has_far: AtomicBool,
    /// Locked after the other shards, and before `far`. Adding to it takes them all.
    wide: Mutex<Shard>,
    has_wide: AtomicBool,
}

impl Default for Table {
    fn default() -> Self {
        let shard = |_| CacheLine(Mutex::ranked(Rank::MappingShard, Shard::default()));
        Self {
            shards: Box::new(std::array::from_fn(shard)),
            far: Mutex::ranked(Rank::MappingShard, BTreeMap::new()),
            has_far: AtomicBool::new(false),
            wide: Mutex::ranked(Rank::MappingShard, Shard::default()),
            has_wide: AtomicBool::new(false),
        }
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
    let mut set = match granules.len() < SHARDS {
        true => granules.fold(0u64, |set, granule| set | 1 << shard_of(granule)),
        false => u64::MAX,
    };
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

#[inline]
fn is_far(mapping: &Mapping) -> bool {
    mapping.base >> GRANULE_BITS != mapping.host.start >> GRANULE_BITS
}

impl Table {
    #[inline]
    fn lock(&self, shard: usize) -> MutexGuard<'_, Shard> {
        self.shards[shard].0.lock()
    }

    /// A mapping that overlaps the range. An empty range stands for a pointer, which also matches
    /// a section that starts further on in the object that it points to.
    #[inline]
    pub fn find(&self, range: &Range<usize>) -> Option<Arc<Mapping>> {
        let first = shard_of(range.start >> GRANULE_BITS);
        let shard = self.lock(first);
        if range.is_empty() {
            let near = shard
                .at_or_above(range.start)
                .filter(|it| it.base <= range.start);
            let found = match self.has_far.load(Relaxed) {
                true => self.nearer_section(range.start, near),
                false => near.cloned(),
            };
            return self.or_wide(found, range);
        }
        let found = self.or_wide(shard.overlapping(range).cloned(), range);
        drop(shard);
        match found.is_some() || only_shard(range.clone()).is_some() {
            true => found,
            false => self.find_beyond(first, range),
        }
    }

    /// The lower of `found` and a wide mapping for the range.
    #[inline]
    fn or_wide(&self, found: Option<Arc<Mapping>>, range: &Range<usize>) -> Option<Arc<Mapping>> {
        let limit = found.as_ref().map_or(usize::MAX, |it| it.host.start);
        if limit <= range.start || !self.has_wide.load(Relaxed) {
            return found;
        }
        self.wide_below(limit, range).or(found)
    }

    #[inline(never)]
    fn wide_below(&self, limit: usize, range: &Range<usize>) -> Option<Arc<Mapping>> {
        let wide = self.wide.lock();
        let other = match range.is_empty() {
            true => (wide.at_or_above(range.start)).filter(|it| it.base <= range.start),
            false => wide.overlapping(range),
        };
        other.filter(|it| it.host.start < limit).cloned()
    }

    fn nearer_section(&self, pointer: usize, near: Option<&Arc<Mapping>>) -> Option<Arc<Mapping>> {
        let limit = near.map_or(usize::MAX, |it| it.host.start);
        let far = (limit > pointer).then(|| self.far.lock());
        let next = far
            .as_ref()
            .and_then(|far| far.range(pointer..limit).next());
        next.map(|(_, it)| it)
            .filter(|it| it.base <= pointer)
            .or(near)
            .cloned()
    }

    fn find_beyond(&self, first: usize, range: &Range<usize>) -> Option<Arc<Mapping>> {
        let mut others = shards_of(range.clone()).filter(|&shard| shard != first);
        others.find_map(|shard| self.lock(shard).overlapping(range).cloned())
    }

    /// Runs `change` with all the shards locked that the mapping belongs in.
    #[inline]
    fn change<T>(
        &self,
        mapping: &Mapping,
        change: impl FnOnce(&mut [MutexGuard<'_, Shard>]) -> T,
    ) -> T {
        let lock = |shard| self.lock(shard);
        match only_shard(mapping.host.clone()) {
            Some(shard) => change(&mut [lock(shard)]),
            None => change(
                &mut shards_of(mapping.host.clone())
                    .map(lock)
                    .collect::<SmallVec<[_; SHARDS]>>(),
            ),
        }
    }

    /// Fails with a mapping that is in the way.
    #[inline]
    pub fn insert(&self, mapping: &Arc<Mapping>) -> Result<(), Arc<Mapping>> {
        self.change(mapping, |shards| {
            let other = shards.iter().find_map(|it| it.overlapping(&mapping.host));
            if let Some(other) = self.or_wide(other.cloned(), &mapping.host) {
                return Err(other);
            }
            if mapping.host.len() >= WIDE_BYTES {
                let mut wide = self.wide.lock();
                wide.insert(Arc::clone(mapping));
                self.has_wide.store(true, Relaxed);
            } else {
                (shards.iter_mut()).for_each(|shard| shard.insert(Arc::clone(mapping)));
            }
            if is_far(mapping) {
                let mut far = self.far.lock();
                far.insert(mapping.host.start, Arc::clone(mapping));
                self.has_far.store(true, Relaxed);
            }
            Ok(())
        })
    }

    /// Does nothing if it is not in the table.
    #[inline]
    pub fn remove(&self, mapping: &Mapping) {
        let remove_far = || {
            if is_far(mapping) {
                let (mut far, start) = (self.far.lock(), mapping.host.start);
                far.extract_if(start..=start, |_, it| std::ptr::eq(&**it, mapping))
                    .next();
                self.has_far.store(!far.is_empty(), Relaxed);
            }
        };
        if mapping.host.len() >= WIDE_BYTES {
            let mut wide = self.wide.lock();
            wide.remove(mapping);
            self.has_wide.store(wide.iter().next().is_some(), Relaxed);
            return remove_far();
        }
        self.change(mapping, |shards| {
            shards.iter_mut().for_each(|shard| shard.remove(mapping));
            remove_far();
        });
    }

    /// Every mapping, by address.
    pub fn all(&self) -> Vec<Arc<Mapping>> {
        let mut all = BTreeMap::new();
        for shard in self.shards.iter().map(|it| &it.0).chain([&self.wide]) {
            all.extend(
                shard
                    .lock()
                    .iter()
                    .map(|it| (it.host.start, Arc::clone(it))),
            );
        }
        all.into_values().collect()
    }

    /// Locks it and every mapping for a fork. [`Table::remove_abandoned`] follows in the child.
    pub fn freeze(&'static self, frozen: &mut Frozen) {
        let mut mappings = Vec::new();
        for (index, shard) in self.shards.iter().enumerate() {
            let starts_here = |it: &&Arc<Mapping>| shard_of(it.host.start >> GRANULE_BITS) == index;
            mappings.extend(
                frozen
                    .lock(&shard.0, |_| {})
                    .iter()
                    .filter(starts_here)
                    .cloned(),
            );
        }
        mappings.extend(frozen.lock(&self.wide, |_| {}).iter().cloned());
        frozen.lock(&self.far, |_| {});
        for mapping in mappings {
            frozen.lock_in(mapping, |it| &it.state, Mapping::abandon_constructs);
        }
    }

    pub fn remove_abandoned(&self) {
        for mapping in self.all() {
            let phase = mapping.state.lock().phase;
            if phase != Phase::Present {
                self.remove(&mapping);
            }
        }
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
            if let Some(holder) = list.iter().find(|it| it.host.contains(&start)) {
                let is_found =
                    |range: &Range<usize>| Arc::ptr_eq(&table.find(range).unwrap(), holder);
                assert!(is_found(&range) && is_found(&(start..start)));
            }
            let mapping = Mapping::for_test(start, range.clone());
            assert_eq!(table.insert(&mapping).is_err(), expected);
            list.extend((!expected).then_some(mapping));
            if random(3) == 0 && !list.is_empty() {
                table.remove(&list.swap_remove(random(list.len())));
            }
        }
        assert_eq!(table.all().len(), list.len());
    }

    #[test]
    fn a_pointer_finds_the_lowest_section_of_its_object_however_far_away() {
        let (table, base) = (Table::default(), 1 << 20);
        let starts = [base + 8, base + (1 << 16), base + (1 << 30)];
        let sections = starts.map(|start| Mapping::for_test(base, start..start + 8));
        sections
            .iter()
            .for_each(|it| assert!(table.insert(it).is_ok()));
        let found = |pointer| table.find(&(pointer..pointer)).map(|it| it.host.start);
        assert_eq!(
            (found(base - 1), found(starts[1] + 8)),
            (None, Some(starts[2]))
        );
        for section in &sections {
            assert_eq!(found(base), Some(section.host.start));
            table.remove(section);
        }
        assert_eq!(found(base), None);
    }
}
