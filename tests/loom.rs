//! Model-checks the lock-free parts of the handle tables: loom runs every interleaving with up to
//! three preemptions, and fails on an access that is not ordered after the write before it.

#[path = "../src/capi/slot.rs"]
mod slot;

mod primitives {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicU32, AtomicU64};
}

use std::sync::Arc;

use loom::thread;
use primitives::AtomicU64;
use slot::{FreeList, Slot};

/// What `Table` does with slots, for a fixed number of them.
struct Slots {
    slots: Vec<Slot<&'static str>>,
    free: FreeList,
}

impl Slots {
    /// Every slot holds one of `values`, under the key at the same position.
    fn holding(values: &[&'static str]) -> (Arc<Self>, Vec<u64>) {
        // The last generation, so that the models also cover its wrapping round.
        let slots: Vec<_> = (0..values.len() as u32)
            .map(|at| Slot::new(7, u32::MAX, at))
            .collect();
        // SAFETY: the slots are new.
        let keys = slots
            .iter()
            .zip(values)
            .map(|(slot, &value)| unsafe { slot.fill(value) })
            .collect();
        (
            Arc::new(Self {
                slots,
                free: FreeList {
                    head: AtomicU64::new(0),
                },
            }),
            keys,
        )
    }

    fn insert(&self, value: &'static str) -> Option<u64> {
        let slot = self.free.pop(|index| self.slots.get(index as usize))?;
        // SAFETY: it was just popped.
        Some(unsafe { slot.fill(value) })
    }

    fn remove(&self, key: u64) -> Option<Visit> {
        let slot = &self.slots[slot::index_of(key) as usize];
        if !slot.retire_unpinned(key) {
            return self.visit(key, true);
        }
        Some(Visit {
            // SAFETY: it has just been retired without pins.
            value: unsafe { slot.vacate(&self.free) },
            removed: true,
            dropped: true,
        })
    }

    /// Reads a value, and removes it if asked to.
    fn visit(&self, key: u64, remove: bool) -> Option<Visit> {
        let slot = &self.slots[slot::index_of(key) as usize];
        // SAFETY: the pin is held until `unpin`, which says when to vacate.
        slot.pin(key).then(|| unsafe {
            let (value, removed) = (*slot.value(), remove && slot.retire());
            let dropped = slot.unpin().then(|| slot.vacate(&self.free));
            Visit {
                value,
                removed,
                dropped: dropped.is_some(),
            }
        })
    }
}

struct Visit {
    value: &'static str,
    removed: bool,
    dropped: bool,
}

/// Without a bound the models take minutes.
fn model(run: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(run);
}

fn spawn<R: 'static>(
    slots: &Arc<Slots>,
    work: impl FnOnce(&Slots) -> R + 'static,
) -> thread::JoinHandle<R> {
    let slots = slots.clone();
    thread::spawn(move || work(&slots))
}

#[test]
fn racing_users_and_removers_drop_a_value_once() {
    model(|| {
        let (slots, keys) = Slots::holding(&["value"]);
        let key = keys[0];
        let others = [false, true].map(|remove| spawn(&slots, move |it| it.visit(key, remove)));
        let mut visits = Vec::from_iter(slots.remove(key));
        visits.extend(others.into_iter().filter_map(|other| other.join().unwrap()));
        assert_eq!(visits.iter().filter(|visit| visit.removed).count(), 1);
        assert_eq!(visits.iter().filter(|visit| visit.dropped).count(), 1);
        assert!(!slots.slots[0].is_live());
    });
}

#[test]
fn a_stale_key_never_sees_the_next_value() {
    model(|| {
        let (slots, keys) = Slots::holding(&["old"]);
        let old = keys[0];
        let user = spawn(&slots, move |it| it.visit(old, false));
        let inserter = spawn(&slots, |it| it.insert("new"));
        slots.remove(old);
        assert!(
            user.join()
                .unwrap()
                .is_none_or(|visit| visit.value == "old")
        );
        let new = inserter
            .join()
            .unwrap()
            .or_else(|| slots.insert("new"))
            .unwrap();
        assert_eq!(new >> slot::TAG_SHIFT, 7);
        assert!(slots.visit(old, false).is_none());
        assert_eq!(slots.visit(new, false).unwrap().value, "new");
    });
}

#[test]
fn a_guessed_key_sees_a_whole_value_or_none() {
    model(|| {
        let (slots, keys) = Slots::holding(&["old"]);
        slots.visit(keys[0], true);
        let next = slots.slots[0].key();
        let guesser = spawn(&slots, move |it| it.visit(next, false));
        assert_eq!(slots.insert("new"), Some(next));
        assert!(
            guesser
                .join()
                .unwrap()
                .is_none_or(|visit| visit.value == "new")
        );
    });
}

/// While one pop is under way, its slot and the next are taken and the first comes back.
#[test]
fn the_free_list_hands_no_slot_out_twice() {
    model(|| {
        let (slots, keys) = Slots::holding(&["a", "b"]);
        keys.iter()
            .for_each(|&key| assert!(slots.visit(key, true).unwrap().dropped));
        let slow = spawn(&slots, |it| it.insert("slow"));
        let (first, second) = (slots.insert("first").unwrap(), slots.insert("second"));
        slots.visit(first, true);

        let mut held = Vec::from_iter(second.into_iter().chain(slow.join().unwrap()));
        held.extend((0..3).filter_map(|_| slots.insert("rest")));
        let mut indices: Vec<_> = held.into_iter().map(slot::index_of).collect();
        indices.sort();
        assert_eq!(indices, [0, 1]);
    });
}
