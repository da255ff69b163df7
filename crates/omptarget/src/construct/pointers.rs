//! Items that only refer to data: unmatched pointers, attachments, captures by reference, and the
//! entries that mappers stood in for. They are looked up once all other items have been entered.

use std::ops::Range;
use std::sync::Arc;

use super::context::Construct;
use super::events::publish_lookup;
use super::item::Item;
use crate::abi::{MapType, POINTER_BYTES};
use crate::device::is_observed;
use crate::mapping::{Mapping, Owner, Phase};
use crate::report::Result;
use crate::settings::SETTINGS;

/// Tells the entries that need not even be read unless the construct makes a mapping. Clang adds
/// such an attachment for each mapped pointer.
#[inline]
pub fn optional_attachments() -> impl Fn(MapType) -> bool + Copy {
    let is_allowed = !SETTINGS.always_attach;
    move |kind| kind == MapType::ATTACH && is_allowed
}

impl Item {
    /// Whether it is a pointer to attach, whose device value the construct does not need itself.
    #[inline]
    fn only_attaches(&self) -> bool {
        let needs_value = MapType::PRIVATE | MapType::TARGET_PARAM | MapType::RETURN_PARAM;
        self.has(MapType::ATTACH) && !self.kind.intersects(needs_value)
    }

    /// Whether a look-up could have an effect. `tries_all` is for when a mapping has been made.
    #[inline]
    fn is_unresolved(&self, tries_all: bool) -> bool {
        // Such a pointer is attached only if this construct has mapped it or its target.
        let only_attaches_new = || self.only_attaches() && !self.has(MapType::ALWAYS);
        self.mapping.is_none()
            && (tries_all || !(self.is_mapped || only_attaches_new()))
            && self.range.start != 0
            && (self.is_behind_pointer()
                || !self.kind.intersects(MapType::LITERAL | MapType::PRIVATE))
    }
}

impl Construct<'_> {
    /// Whether it has made data present that a pointer may have to follow.
    #[inline]
    pub fn may_attach(&self) -> bool {
        !self.owned.is_empty() || self.device().is_zero_copy()
    }

    /// Follows mapping a pointer's target in place. If the pointer is `declare target`, the device
    /// has a copy of it, which needs the host's value.
    #[cold]
    pub fn point_at_host(&mut self, place: &Range<usize>) -> Result {
        if self.device().is_zero_copy()
            && let Some((holder, _)) = self.peek(place)?
        {
            self.session.copy_in(&holder, place)?;
        }
        Ok(())
    }

    #[inline]
    pub fn resolve_pointers(&mut self, items: Range<usize>) -> Result {
        let tries_all = self.may_attach() || SETTINGS.always_attach;
        for index in items {
            if self.items[index].is_unresolved(tries_all) {
                self.resolve(index)?;
            }
        }
        Ok(())
    }

    fn resolve(&mut self, index: usize) -> Result {
        let item = &self.items[index];
        let (target, pointer) = (
            item.range.start..item.range.start,
            item.base..item.base.wrapping_add(POINTER_BYTES),
        );
        if item.only_attaches() {
            if is_observed() {
                self.publish_attachment(item, [&target, &pointer]);
            }
            // Most such pointers are local variables, which are not mapped.
            if self.device().table.find(&pointer).is_none() {
                return Ok(());
            }
        }
        let Some((pointee, pointee_is_new)) = self.peek(&target)? else {
            let item = &self.items[index];
            return match item.only_attaches() {
                true => self
                    .point_at_host(&(item.base..item.base + item.range.len().max(POINTER_BYTES))),
                false => Ok(()),
            };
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
        match self.peek(&pointer)? {
            Some((holder, is_new)) if always || is_new || pointee_is_new => {
                self.session.attach(&holder, &place, value, &pointee)
            }
            _ => Ok(()),
        }
    }

    /// The look-ups of an attachment's target and pointer, if either is new.
    #[cold]
    fn publish_attachment(&self, item: &Item, ranges: [&Range<usize>; 2]) {
        let device = self.device();
        let found = ranges.map(|range| device.table.find(range));
        let is_new = |it: &Arc<Mapping>| it.state.lock().phase == Phase::Arriving(Owner::current());
        if item.has(MapType::ALWAYS) || found.iter().flatten().any(is_new) {
            for (mapping, range) in found.iter().map_while(Option::as_ref).zip(ranges) {
                publish_lookup(device, mapping, range);
            }
        }
    }
}
