//! Finds and makes mappings, while other threads do the same.
//!
//! A construct first does all its own work, and only then waits for mappings that other threads
//! are still filling. So two that share data cannot deadlock, in whatever order they name it.

use std::ops::Range;
use std::sync::Arc;

use offload::observe::openmp::Change;
use offload::process::Backoff;

use super::context::Construct;
use super::item::Item;
use crate::abi::MapType;
use crate::mapping::{Mapping, Owner, Phase, Storage};
use crate::report::Result;

impl Construct<'_> {
    /// Gives an item its mapping, unless the device is to use the host's address. Returns whether
    /// this construct has made that mapping.
    #[inline]
    pub fn acquire(&mut self, index: usize) -> Result<bool> {
        let mut backoff = None;
        loop {
            let acquired = match self.device().table.find(&self.items[index].range) {
                Some(mapping) => self.join(index, mapping)?,
                None if self.stays_on_host(index)? => return Ok(false),
                None => self.create(index)?.then_some(true),
            };
            match acquired {
                Some(is_new) => return Ok(is_new),
                None => backoff.get_or_insert_with(Backoff::new).pause(),
            }
        }
    }

    /// For an item that has no mapping.
    #[inline]
    fn stays_on_host(&mut self, index: usize) -> Result<bool> {
        let (device, item) = (self.device(), &self.items[index]);
        let is_shared = device.shares_memory()
            && (!item.has(MapType::CLOSE)
                || device.is_zero_copy()
                || device
                    .shared_ranges
                    .lock()
                    .overlapping(&item.range)
                    .is_some());
        if item.has(MapType::PRESENT) && !is_shared {
            return Err(self.cannot_enter(item, None));
        }
        if is_shared && !self.is_region() && !device.is_zero_copy() && !item.range.is_empty() {
            device
                .shared_ranges
                .lock()
                .enter(item.range.clone(), |start| self.counted.add(start));
        }
        let stays = is_shared || item.range.is_empty();
        if stays {
            self.publish_unmapped(item);
        }
        Ok(stays)
    }

    /// Returns false if another thread has been quicker.
    fn create(&mut self, index: usize) -> Result<bool> {
        let (device, item) = (self.device(), &self.items[index]);
        let mapping = Arc::new(self.make(item)?);
        if device.table.insert(&mapping).is_err() {
            drop(self.start_free(&mapping));
            return Ok(false);
        }
        self.counted.note_mapping(&mapping, item);
        self.publish_change(index, &mapping, || Change::Created {
            base: item.object(),
            allocation: mapping.allocation_start(),
        });
        self.owned.push(Arc::clone(&mapping));
        let item = &mut self.items[index];
        (item.mapping, item.is_counted) = (Some(mapping), true);
        Ok(true)
    }

    fn make(&self, item: &Item) -> Result<Mapping> {
        let (device, object, range) = (self.device(), item.object(), item.range.clone());
        let allocate = || Storage::like(&device.hardware, object, range.start, range.len());
        let storage = device.allocating((range.start, range.len(), false), allocate, |it| it.start);
        let storage = storage.map_err(|cause| self.about(item, "there is no room for", &cause))?;
        // A null base would claim every pointer below the section.
        let base = if object == 0 { range.start } else { object };
        // SAFETY: a program keeps what it maps valid whenever it has that copied.
        let mut mapping = unsafe { Mapping::arriving(range, base, storage, self.variable(item)) };
        if device.history.is_some() {
            mapping.made = self.moment();
        }
        *mapping
            .state
            .get_mut()
            .references(item.is_held())
            .of(self.is_region()) = 1;
        Ok(mapping)
    }

    /// Returns whether this construct has made the mapping, or `None` if it is leaving.
    #[inline]
    fn join(&mut self, index: usize, mapping: Arc<Mapping>) -> Result<Option<bool>> {
        let (item, is_region) = (&self.items[index], self.is_region());
        // A region gives up all that it takes, so it may count an item twice, as LLVM does.
        let counts_anyway = is_region && item.is_whole();
        let is_inside = mapping.contains(&item.range);
        let (is_counted, is_new);
        if counts_anyway && is_inside && !item.is_held() && mapping.extra.try_add() {
            self.counted.note_mapping(&mapping, item);
            (is_counted, is_new) = (true, false);
        } else {
            let mut state = mapping.state.lock();
            is_new = match state.phase {
                Phase::Leaving(_) => return Ok(None),
                Phase::Arriving(maker) => maker == Owner::current(),
                Phase::Present => false,
            };
            if !is_inside && !item.may_exceed_mapping() {
                drop(state);
                return Err(self.cannot_enter(item, Some(&mapping)));
            }
            self.must_wait |= !is_new && state.phase != Phase::Present;
            is_counted = self.counted.add_mapping(&mapping, item) || counts_anyway;
            if is_counted && item.has_count_in(&mapping) {
                *state.references(item.is_held()).of(is_region) += 1;
            }
            self.session.follow_contents(&mapping, state)?;
        }
        self.publish_change(index, &mapping, || Change::Entered { is_counted });
        let item = &mut self.items[index];
        (item.mapping, item.is_counted) = (Some(mapping), is_counted);
        Ok(Some(is_new))
    }

    /// A mapping that this construct uses without holding a reference, and whether it is new.
    pub fn peek(&mut self, range: &Range<usize>) -> Result<Option<(Arc<Mapping>, bool)>> {
        let Some(mapping) = self.device().table.find(range) else {
            return Ok(None);
        };
        let state = mapping.state.lock();
        let is_new = match state.phase {
            Phase::Leaving(_) => return Ok(None),
            Phase::Arriving(maker) => maker == Owner::current(),
            Phase::Present => false,
        };
        self.must_wait |= !is_new && state.phase != Phase::Present;
        self.session.follow_contents(&mapping, state)?;
        Ok(Some((mapping, is_new)))
    }

    /// Lets other threads use the mappings that this construct has made.
    #[inline]
    pub fn share_new_mappings(&mut self) {
        if self.owned.is_empty() {
            return;
        }
        let filled = self.session.event();
        while let Some(mapping) = self.owned.pop() {
            let mut state = mapping.state.lock();
            if matches!(state.phase, Phase::Arriving(_)) {
                (state.phase, state.filled) = (Phase::Present, filled.clone());
            }
        }
    }

    /// Waits for the other threads that are filling its items' mappings.
    #[inline]
    pub fn await_others(&mut self) -> Result {
        if !std::mem::take(&mut self.must_wait) {
            return Ok(());
        }
        for mapping in self.items.iter().filter_map(|item| item.mapping.as_ref()) {
            let mut backoff = Backoff::new();
            while matches!(mapping.state.lock().phase, Phase::Arriving(_)) {
                backoff.pause();
            }
            self.session
                .follow_contents(mapping, mapping.state.lock())?;
        }
        Ok(())
    }
}
