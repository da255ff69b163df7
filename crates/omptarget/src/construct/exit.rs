//! Gives up a construct's references, and brings results back.
//!
//! All counts fall before anything is copied, so "the last reference" means the same to a struct
//! and to its members. While the construct's kernel may be running, only a reference that is the
//! last is given up: otherwise another thread could copy the data back too early.

use super::enter::count;
use super::narration::ExitLines;
use super::{Construct, Item, is_present};
use crate::abi::MapType;
use crate::mapping::Phase;
use crate::report::{Failure, Result, Topic};

#[derive(Clone, Copy, PartialEq)]
enum Release {
    All,
    OnlyLast,
}

/// What a pass over the items has left to do.
#[derive(Default)]
struct Released {
    has_leaving: bool,
    has_kept: bool,
}

impl Construct<'_> {
    /// For a construct that did not map the data itself.
    #[inline]
    pub(super) fn find_for_exit(&mut self) -> Result {
        let (mut index, mut must_wait) = (0, false);
        while let Some(item) = self.items.get(index) {
            if item.is_mapped {
                let range = item.range.clone();
                let found = self
                    .peek(&range, &mut must_wait)?
                    .map(|(mapping, _)| mapping);
                let item = &self.items[index];
                if item.has(MapType::PRESENT) && !is_present(found.as_deref(), &range) {
                    return Err(self.last_absent(item));
                }
                let item = &mut self.items[index];
                // Clang puts `delete` on the members alone, so there it speaks for their parent.
                item.is_counted = found.as_ref().is_some_and(|mapping| {
                    item.counts_in(mapping)
                        || (item.has(MapType::DELETE) && !mapping.is_permanent())
                });
                item.mapping = found;
                if item.has(MapType::PTR_AND_OBJ) && item.mapping.is_some() {
                    let pointer = item.pointer();
                    self.items.push(pointer);
                }
            }
            index += 1;
        }
        if must_wait {
            self.await_others()
        } else {
            Ok(())
        }
    }

    /// LLVM goes through an exit's items backwards, and scripts match the one that it names.
    #[cold]
    fn last_absent(&self, first: &Item) -> Failure {
        let found = |item: &Item| self.device().table.find(&item.range);
        let is_absent = |item: &&Item| {
            item.is_mapped
                && item.has(MapType::PRESENT)
                && !is_present(found(item).as_deref(), &item.range)
        };
        let item = self.items.iter().rfind(is_absent).unwrap_or(first);
        self.tell_absent(item, "map type");
        self.absent(item, found(item).as_deref())
    }

    /// Ends with the construct's wait.
    #[inline]
    pub(super) fn exit(&mut self) -> Result {
        // Results that are enqueued behind a long kernel would tie up a copy engine, and their data
        // would count as gone all that time. A second trip to the device costs little beside it.
        let has_waited = self.session.may_take_long();
        if has_waited {
            self.synchronize()?;
        }
        let lines = &mut match Topic::Found.is_wanted() {
            true => self.exit_lines(),
            false => ExitLines::new(),
        };
        let first = self.release(if self.session.has_work() {
            Release::OnlyLast
        } else {
            Release::All
        });
        self.copy_results(&first, lines, |item| item.has(MapType::ALWAYS))?;
        self.tell_exits(lines, 0);
        if has_waited {
            self.session.finish()?;
        } else {
            self.synchronize()?;
        }
        self.remove_leaving(&first);
        if first.has_kept {
            // Usually others still hold the data, and this needs no second wait.
            let second = self.release(Release::All);
            self.copy_results(&second, lines, |_| false)?;
            self.session.finish()?;
            self.remove_leaving(&second);
        }
        Ok(())
    }

    #[inline]
    fn release(&mut self, release: Release) -> Released {
        let (id, mut released) = (self.id(), Released::default());
        for item in self.items.iter_mut().rev().filter(|item| item.is_counted) {
            let Some(mapping) = &item.mapping else {
                continue;
            };
            if !item.kind.intersects(MapType::DELETE | MapType::HOLD) {
                match release {
                    Release::OnlyLast if mapping.extra.exist() => {
                        released.has_kept = true;
                        continue;
                    }
                    Release::All if mapping.extra.try_remove() => {
                        item.is_counted = false;
                        continue;
                    }
                    _ => {}
                }
            }
            let mut state = mapping.lock_counts();
            let own = *count(&mut state, item);
            let dropped = if item.has(MapType::DELETE) {
                own
            } else {
                own.min(1)
            };
            let is_last = state.references + state.held_references == dropped;
            if release == Release::OnlyLast && !is_last {
                released.has_kept = true;
                continue;
            }
            *count(&mut state, item) -= dropped;
            if is_last && !matches!(state.phase, Phase::Leaving(_)) {
                (state.phase, released.has_leaving) = (Phase::Leaving(id), true);
                drop(state);
                self.owned.push(mapping.clone());
            } else {
                mapping.unlock_counts(state);
            }
            item.is_counted = false;
        }
        released
    }

    #[inline]
    fn copy_results(
        &mut self,
        released: &Released,
        lines: &mut ExitLines,
        is_forced: impl Fn(&Item) -> bool,
    ) -> Result {
        if !released.has_leaving && !self.items.iter().any(&is_forced) {
            return Ok(());
        }
        let leaving = Phase::Leaving(self.id());
        for index in (0..self.items.len()).rev() {
            let item = &self.items[index];
            if item.is_mapped
                && item.has(MapType::FROM)
                && !item.range.is_empty()
                && let Some(mapping) = &item.mapping
                && (is_forced(item)
                    || (released.has_leaving && mapping.state.lock().phase == leaving))
            {
                self.tell_exits(lines, index);
                self.trace_item("DevToHost", index, |construct| {
                    let item = &mut construct.items[index];
                    item.kind.remove(MapType::FROM);
                    let mapping = item.mapping.as_ref().expect("it was just seen");
                    mapping
                        .copy_out(&mut construct.session, &item.range)
                        .map(|()| true)
                })?;
            }
        }
        Ok(())
    }

    #[inline]
    fn remove_leaving(&mut self, released: &Released) {
        if released.has_leaving {
            let device = self.device();
            for mapping in &self.owned {
                self.tell_removed(mapping);
                if !device.is_host() {
                    device.history.add_freed(mapping.block(Some(self.moment())));
                }
                device.table.remove(mapping);
            }
            self.owned.clear();
        }
    }
}
