//! Gives up a construct's references, and brings results back.
//!
//! All counts fall before anything is copied, so "the last reference" means the same to a struct
//! and to its members. While the construct's kernel may be running, only a reference that is the
//! last is given up: otherwise another thread could copy the data back too early.

use std::sync::Arc;

use offload::observe::openmp::Change;

use super::context::Construct;
use super::errors::is_present;
use super::item::Item;
use crate::abi::MapType;
use crate::mapping::{Mapping, Owner, Phase, References};
use crate::programs;
use crate::report::{Failure, Result};

#[derive(Clone, Copy, PartialEq)]
enum Release {
    All,
    OnlyLast,
}

enum Released {
    NotYet,
    Remains,
    Leaves,
}

impl Construct<'_> {
    /// For a construct that did not map the data itself.
    #[inline]
    pub fn find_for_exit(&mut self) -> Result {
        // Items for pointers are added on the way.
        let mut index = 0;
        while let Some(item) = self.items.get(index) {
            if item.is_mapped {
                self.find_item(index)?;
            }
            index += 1;
        }
        self.await_others()
    }

    #[inline]
    fn find_item(&mut self, index: usize) -> Result {
        let (device, range) = (self.device(), self.items[index].range.clone());
        let found = self.peek(&range)?.map(|(mapping, _)| mapping);
        let item = &self.items[index];
        if item.has(MapType::PRESENT) && !is_present(device, found.as_deref(), &range) {
            return Err(self.last_absent(item));
        }
        let item = &mut self.items[index];
        let deletes = item.has(MapType::DELETE);
        // An item is present only if all of it is.
        let Some(mapping) = found.filter(|it| it.contains(&range) || item.may_exceed_mapping())
        else {
            if programs::shares_memory() && !range.is_empty() {
                device
                    .shared_ranges
                    .lock()
                    .exit(&range, deletes, |start| self.counted.add(start));
            }
            self.publish_absent(index);
            return Ok(());
        };
        // Clang puts `delete` on the members alone, so there it speaks for their parent.
        item.is_counted = self.counted.add_mapping(&mapping, item) || deletes;
        item.mapping = Some(mapping);
        if item.has(MapType::PTR_AND_OBJ) {
            let pointer = item.pointer();
            self.items.push(pointer);
        }
        Ok(())
    }

    /// LLVM goes through an exit's items backwards, and scripts match the one that it names.
    #[cold]
    fn last_absent(&self, first: &Item) -> Failure {
        let found = |item: &Item| self.device().table.find(&item.range);
        let is_absent = |item: &&Item| {
            item.is_mapped
                && item.has(MapType::PRESENT)
                && !is_present(self.device(), found(item).as_deref(), &item.range)
        };
        let item = self.items.iter().rfind(is_absent).unwrap_or(first);
        self.absent(item, "map type", found(item).as_deref())
    }

    /// Ends with the construct's wait.
    #[inline]
    pub fn exit(&mut self) -> Result {
        // Results that are enqueued behind a long kernel would tie up a copy engine, and their data
        // would count as gone all that time. A second trip to the device costs little beside it.
        let has_waited = self.session.should_finish_first();
        if has_waited {
            self.synchronize()?;
        }
        let release = if self.session.has_work() {
            Release::OnlyLast
        } else {
            Release::All
        };
        let has_kept = self.release_items(release);
        self.copy_results()?;
        match has_waited {
            true => self.session.finish()?,
            false => self.synchronize()?,
        }
        self.remove_leaving();
        if has_kept {
            // Usually others still hold the data, and this needs no second wait.
            self.release_items(Release::All);
            self.copy_results()?;
            self.session.finish()?;
            self.remove_leaving();
        }
        Ok(())
    }

    /// Returns whether it has kept a reference.
    #[inline]
    fn release_items(&mut self, release: Release) -> bool {
        let (is_region, mut has_kept) = (self.is_region(), false);
        for index in (0..self.items.len()).rev() {
            let item = &self.items[index];
            let Some(mapping) = item
                .mapping
                .as_ref()
                .filter(|_| item.is_mapped && !item.has_left)
            else {
                continue;
            };
            let is_counted = item.is_counted;
            if is_counted && item.has_count_in(mapping) {
                match release_one(mapping, item, is_region, release) {
                    Released::NotYet => {
                        has_kept = true;
                        continue;
                    }
                    Released::Remains => {}
                    Released::Leaves => self.owned.push(Arc::clone(mapping)),
                }
            }
            self.publish_change(index, mapping, || Change::Left { is_counted });
            self.items[index].has_left = true;
        }
        has_kept
    }

    #[inline]
    fn copy_results(&mut self) -> Result {
        let has_leaving = !self.owned.is_empty();
        if !has_leaving && !self.items.iter().any(|it| it.has(MapType::ALWAYS)) {
            return Ok(());
        }
        let is_leaving =
            |it: &Mapping| has_leaving && it.state.lock().phase == Phase::Leaving(Owner::current());
        for index in (0..self.items.len()).rev() {
            let item = &self.items[index];
            if item.has(MapType::FROM)
                && item.is_mapped
                && !item.range.is_empty()
                && let Some(mapping) = &item.mapping
                && (item.has(MapType::ALWAYS) || is_leaving(mapping))
            {
                self.trace_item("DevToHost", index, |construct| {
                    let item = &mut construct.items[index];
                    item.kind.remove(MapType::FROM);
                    let mapping = item.mapping.as_ref().expect("it was just seen");
                    construct
                        .session
                        .copy_out(mapping, &item.range, Some(index))
                        .map(|()| true)
                })?;
            }
        }
        Ok(())
    }

    #[inline]
    fn remove_leaving(&mut self) {
        let device = self.device();
        for mapping in &self.owned {
            let _started = self.start_removal(mapping);
            if let Some(history) = &device.history {
                history.note_unmapped(mapping, self.moment());
            }
            device.table.remove(mapping);
        }
        self.owned.clear();
    }
}

#[inline]
fn release_one(mapping: &Mapping, item: &Item, is_region: bool, release: Release) -> Released {
    if is_region && !item.kind.intersects(MapType::DELETE | MapType::HOLD) {
        match release {
            Release::OnlyLast if mapping.extra.exist() => return Released::NotYet,
            Release::All if mapping.extra.try_remove() => return Released::Remains,
            _ => {}
        }
    }
    let mut state = mapping.lock_counts();
    let before = *state.references(item.is_held());
    let mut after = if item.has(MapType::DELETE) {
        References::default()
    } else {
        before
    };
    *after.of(is_region) = after.of(is_region).saturating_sub(1);
    let is_last = state.total() == before.total() - after.total() && !mapping.is_permanent();
    if release == Release::OnlyLast && !is_last {
        return Released::NotYet;
    }
    *state.references(item.is_held()) = after;
    if is_last && !matches!(state.phase, Phase::Leaving(_)) {
        state.phase = Phase::Leaving(Owner::current());
        return Released::Leaves;
    }
    mapping.unlock_counts(state);
    Released::Remains
}
