//! Makes a construct's data present.
//!
//! A construct first does all its own work, and only then waits for mappings that other threads
//! are still filling. So two that share data cannot deadlock, in whatever order they name it.

use std::ops::Range;
use std::sync::Arc;

use super::{Construct, Item, Items, pause};
use crate::abi::{MapArrays, MapType, POINTER_BYTES};
use crate::device::{Moment, Storage};
use crate::mapping::{Mapping, Origin, Phase, State};
use crate::registry;
use crate::report::{Described, Failure, Result, Topic, fail};
use crate::settings::SETTINGS;

/// The outcome of looking for an item's data.
struct Acquired {
    mapping: Arc<Mapping>,
    is_new: bool,
    is_counted: bool,
}

#[inline]
pub(super) fn count<'a>(state: &'a mut State, item: &Item) -> &'a mut usize {
    if item.has(MapType::HOLD) {
        &mut state.held_references
    } else {
        &mut state.references
    }
}

impl Item {
    #[inline]
    pub(super) fn counts_in(&self, mapping: &Mapping) -> bool {
        !mapping.is_permanent()
            && (self.counts() || (mapping.origin == Origin::Member && mapping.host == self.range))
    }

    /// Whether it is a pointer to attach, whose device value the construct does not need itself.
    #[inline]
    fn only_attaches(&self) -> bool {
        let needs_value = MapType::PRIVATE | MapType::TARGET_PARAM | MapType::RETURN_PARAM;
        self.has(MapType::ATTACH) && !self.kind.intersects(needs_value)
    }

    /// An item for the pointer that leads to this one.
    pub(super) fn pointer(&self) -> Self {
        Self {
            base: self.base,
            range: self.base..self.base + POINTER_BYTES,
            kind: self.kind
                & (MapType::MEMBER_OF | MapType::HOLD | MapType::DELETE | MapType::CLOSE),
            name: self.name,
            argument: None,
            is_mapped: true,
            is_counted: false,
            is_pointer: true,
            mapping: None,
        }
    }
}

/// Tells the entries that need not even be read unless the construct makes a mapping. Clang adds
/// such an attachment for each mapped pointer.
#[inline]
pub(super) fn put_off_entries() -> impl Fn(MapType) -> bool + Copy {
    let is_allowed = !SETTINGS.always_attach;
    move |kind| kind == MapType::ATTACH && is_allowed
}

impl Construct<'_> {
    /// `read_put_off` adds the [`put_off_entries`].
    #[inline]
    pub(super) fn enter(&mut self, read_put_off: impl FnOnce(&mut Items) -> Result) -> Result {
        let mut must_wait = false;
        // Items for pointers are added on the way.
        let count = self.items.len();
        let mut from = 0;
        while let Some(index) = self.next_item(&mut from, count, |item| item.is_mapped) {
            self.trace_item("HostToDev", index, |construct| {
                construct.enter_item(index, &mut must_wait)
            })?;
        }
        // A pointer may lead to data that a later item has mapped.
        self.resolve_late_among(0..count, &mut must_wait)?;
        if !self.owned.is_empty() {
            let first = self.items.len();
            read_put_off(&mut self.items)?;
            self.resolve_late_among(first..self.items.len(), &mut must_wait)?;
        }
        self.publish();
        if must_wait {
            self.await_others()
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn resolve_late_among(&mut self, mut items: Range<usize>, must_wait: &mut bool) -> Result {
        let is_late = self.late_items();
        while let Some(index) = self.next_item(&mut items.start, items.end, &is_late) {
            self.resolve_late(index, must_wait)?;
        }
        Ok(())
    }

    /// The first wanted item from `from` up to `end`. Moves `from` past it.
    #[inline(always)]
    fn next_item(
        &self,
        from: &mut usize,
        end: usize,
        is_wanted: impl Fn(&Item) -> bool,
    ) -> Option<usize> {
        let index = *from + self.items[*from..end].iter().position(is_wanted)?;
        *from = index + 1;
        Some(index)
    }

    /// Returns whether it copied.
    #[inline(always)]
    fn enter_item(&mut self, index: usize, must_wait: &mut bool) -> Result<bool> {
        let Some(Acquired {
            mapping,
            is_new,
            is_counted,
        }) = self.acquire(index, must_wait)?
        else {
            return Ok(false);
        };
        let item = &self.items[index];
        let copies = item.has(MapType::TO)
            && (is_new || item.has(MapType::ALWAYS))
            && !item.range.is_empty();
        if copies {
            let copied = mapping.copy_in(&mut self.session, &item.range);
            copied.map_err(|cause| self.about(item, "cannot copy", &cause))?;
        }
        let item = &mut self.items[index];
        (item.mapping, item.is_counted) = (Some(mapping), is_counted);
        if item.has(MapType::PTR_AND_OBJ) {
            self.enter_pointer(index, must_wait)?;
        }
        Ok(copies)
    }

    fn enter_pointer(&mut self, pointee: usize, must_wait: &mut bool) -> Result {
        let (pointer, value) = (
            self.items[pointee].pointer(),
            self.items[pointee].device_object(),
        );
        let (index, place) = (self.items.len(), pointer.range.clone());
        self.items.push(pointer);
        self.enter_item(index, must_wait)?;
        match (&self.items[index].mapping, &self.items[pointee].mapping) {
            (Some(mapping), Some(target)) => {
                mapping.attach(&mut self.session, &place, value, target)
            }
            _ => Ok(()),
        }
    }

    /// Finds or makes an item's mapping. `None` if the device is to use the host's address.
    #[inline(always)]
    fn acquire(&mut self, index: usize, must_wait: &mut bool) -> Result<Option<Acquired>> {
        let (id, device, item) = (self.id(), self.device(), &self.items[index]);
        let mut attempts = 0;
        loop {
            let Some(mapping) = device.table.find(&item.range) else {
                let is_shared = registry::shares_memory() && !item.has(MapType::CLOSE);
                if item.has(MapType::PRESENT) && !is_shared {
                    self.tell_illegal(item, None);
                    return Err(self.absent(item, None));
                } else if is_shared || item.range.is_empty() {
                    self.tell_unmapped(item);
                    return Ok(None);
                }
                let mapping = self.make(item)?;
                if device.table.insert(&mapping).is_err() {
                    continue;
                }
                self.tell_created(item, &mapping);
                self.owned.push(Arc::clone(&mapping));
                return Ok(Some(Acquired {
                    mapping,
                    is_new: true,
                    is_counted: true,
                }));
            };
            if mapping.contains(&item.range)
                && item.counts_in(&mapping)
                && !item.has(MapType::HOLD)
                && mapping.extra.try_add()
            {
                self.tell_entered(item, &mapping);
                return Ok(Some(Acquired {
                    mapping,
                    is_new: false,
                    is_counted: true,
                }));
            }
            let mut state = mapping.state.lock();
            let is_new = match state.phase {
                Phase::Leaving(_) => {
                    drop(state);
                    pause(&mut attempts);
                    continue;
                }
                Phase::Arriving(maker) => {
                    *must_wait |= maker != id;
                    maker == id
                }
                Phase::Present => false,
            };
            if !item.range.is_empty()
                && !mapping.contains(&item.range)
                && !item.has(MapType::IMPLICIT)
            {
                drop(state);
                return Err(self.overlaps(item, &mapping));
            }
            let is_counted = item.counts_in(&mapping);
            *count(&mut state, item) += usize::from(is_counted);
            Mapping::await_contents(&mut state, &mut self.session)?;
            drop(state);
            self.tell_entered(item, &mapping);
            return Ok(Some(Acquired {
                mapping,
                is_new,
                is_counted,
            }));
        }
    }

    #[inline(never)]
    fn make(&self, item: &Item) -> Result<Arc<Mapping>> {
        let (object, range) = (item.object(), item.range.clone());
        let storage = Storage::like(self.device(), object, range.start, range.len());
        let storage = storage.map_err(|cause| self.about(item, "there is no room for", &cause))?;
        let origin = if item.counts() {
            Origin::Clause
        } else {
            Origin::Member
        };
        // A null base would claim every pointer below the section.
        let base = if object == 0 { range.start } else { object };
        let made = if self.device().is_host() {
            Moment::default()
        } else {
            self.moment()
        };
        let mut mapping = Mapping::new(
            range,
            base,
            storage,
            origin,
            (self.variable(item), made),
            self.id(),
        );
        *count(mapping.state.get_mut(), item) = 1;
        Ok(Arc::new(mapping))
    }

    /// A mapping that this construct uses without holding a reference, and whether it is new.
    pub(super) fn peek(
        &mut self,
        range: &Range<usize>,
        must_wait: &mut bool,
    ) -> Result<Option<(Arc<Mapping>, bool)>> {
        let Some(mapping) = self.device().table.find(range) else {
            return Ok(None);
        };
        let mut state = mapping.state.lock();
        let is_new = state.phase == Phase::Arriving(self.id());
        match state.phase {
            Phase::Leaving(_) => return Ok(None),
            Phase::Arriving(_) => *must_wait |= !is_new,
            Phase::Present => Mapping::await_contents(&mut state, &mut self.session)?,
        }
        drop(state);
        Ok(Some((mapping, is_new)))
    }

    /// Tells the items on which [`Self::resolve_late`] could have an effect.
    #[inline]
    fn late_items(&self) -> impl Fn(&Item) -> bool + use<> {
        let tries_all = !self.owned.is_empty() || SETTINGS.always_attach;
        move |item| {
            // Such a pointer is attached only if this construct has mapped it or its target.
            let only_attaches_new = item.only_attaches() && !item.has(MapType::ALWAYS);
            (tries_all || !(item.is_mapped || only_attaches_new))
                && item.mapping.is_none()
                && item.range.start != 0
                && (item.is_behind_pointer()
                    || !item.kind.intersects(MapType::LITERAL | MapType::PRIVATE))
        }
    }

    /// For items that only refer to data: unmatched pointers, attachments, captures by reference,
    /// and the entries that mappers stood in for.
    fn resolve_late(&mut self, index: usize, must_wait: &mut bool) -> Result {
        let (item, table) = (&self.items[index], &self.device().table);
        if Topic::Found.is_wanted() && item.only_attaches() {
            self.tell_attachment(item);
        }
        // Most such pointers are local variables, which are not mapped.
        if item.only_attaches()
            && table
                .find(&(item.base..item.base + POINTER_BYTES))
                .is_none()
        {
            return Ok(());
        }
        let start = item.range.start;
        let Some((pointee, pointee_is_new)) = self.peek(&(start..start), must_wait)? else {
            return Ok(());
        };
        let item = &mut self.items[index];
        item.mapping = Some(Arc::clone(&pointee));
        if !item.has(MapType::ATTACH) || item.has(MapType::PRIVATE) {
            return Ok(());
        }
        let (place, value) = (
            item.base..item.base + item.range.len().max(POINTER_BYTES),
            item.device_object(),
        );
        let always = item.has(MapType::ALWAYS) || SETTINGS.always_attach;
        match self.peek(&(place.start..place.start + POINTER_BYTES), must_wait)? {
            Some((pointer, is_new)) if always || is_new || pointee_is_new => {
                pointer.attach(&mut self.session, &place, value, &pointee)
            }
            _ => Ok(()),
        }
    }

    /// Lets other threads use the mappings that this construct has made.
    #[inline]
    fn publish(&mut self) {
        if self.owned.is_empty() {
            return;
        }
        let (id, filled) = (self.id(), self.session.event());
        while let Some(mapping) = self.owned.pop() {
            let mut state = mapping.state.lock();
            if state.phase == Phase::Arriving(id) {
                (state.phase, state.filled) = (Phase::Present, filled.clone());
            }
        }
    }

    #[cold]
    pub(super) fn await_others(&mut self) -> Result {
        for mapping in self.items.iter().filter_map(|item| item.mapping.as_ref()) {
            let mut attempts = 0;
            while matches!(mapping.state.lock().phase, Phase::Arriving(_)) {
                pause(&mut attempts);
            }
            Mapping::await_contents(&mut mapping.state.lock(), &mut self.session)?;
        }
        Ok(())
    }

    /// For `use_device_ptr` and `use_device_addr`.
    ///
    /// # Safety
    /// These are the arrays that the items were read from.
    #[inline]
    pub(super) unsafe fn return_addresses(&self, maps: &MapArrays) {
        for item in self
            .items
            .iter()
            .filter(|item| item.has(MapType::RETURN_PARAM))
        {
            if let Some(argument) = item.argument {
                // SAFETY: the caller's promise.
                unsafe { *maps.bases.add(argument as usize) = item.device_object() };
            }
        }
    }

    #[cold]
    fn about(&self, item: &Item, what: &str, cause: &Failure) -> Failure {
        fail!(
            "{what} {}: {}",
            Described(self.variable(item).as_ref(), &item.range),
            cause.0
        )
    }

    #[cold]
    fn overlaps(&self, item: &Item, mapping: &Mapping) -> Failure {
        self.tell_illegal(item, Some(mapping));
        fail!(
            "{} only partly overlaps {}, which is mapped already; a mapping cannot be extended",
            Described(self.variable(item).as_ref(), &item.range),
            mapping.describe()
        )
    }
}
