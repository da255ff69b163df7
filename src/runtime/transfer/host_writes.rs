//! The ranges of host memory that steps in backlogs are going to write.
//!
//! A driver that reads a pageable source at once has also finished each earlier download. Ours may
//! still be waiting behind a host function, so an upload from such a range has to wait for its turn.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::backend::Address;
use crate::process::fork::Participant;
use crate::process::lock::{Mutex, Rank};

/// The logarithm of a range's size, its start and its end. A search then knows how far before an
/// address a range that covers it can start.
type Key = (u32, usize, usize);

/// How many steps write each range.
static WRITES: Mutex<BTreeMap<Key, usize>> = Mutex::new(BTreeMap::new());

pub static FORK: Participant = Participant {
    rank: Rank::Leaf,
    freeze: |frozen| {
        frozen.lock(&WRITES, |_| {});
    },
};

/// Counts as pending until it is dropped.
pub struct HostWrite(Key);

impl HostWrite {
    pub fn new(to: Address, size: usize) -> Self {
        let key = (size.ilog2(), to.get(), to.get() + size);
        *WRITES.lock().entry(key).or_default() += 1;
        Self(key)
    }

    pub fn any_overlaps(start: Address, size: usize) -> bool {
        let (writes, start, end) = (WRITES.lock(), start.get(), start.get() + size);
        let next_class = |least: u32| Some(writes.range((least, 0, 0)..).next()?.0.0);
        std::iter::successors(next_class(0), |class| next_class(class + 1)).any(|class| {
            let earliest = start.saturating_sub(2 << class);
            let mut near = writes.range((class, earliest, 0)..(class, end, 0));
            near.any(|(&(_, _, its_end), _)| its_end > start)
        })
    }
}

impl Drop for HostWrite {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = WRITES.lock().entry(self.0) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
