//! Makes a construct's data present.

use super::context::Construct;
use super::item::Items;
use crate::abi::{MapArrays, MapType};
use crate::report::Result;

impl Construct<'_> {
    /// `read_attachments` adds the entries that matter only if the construct makes a mapping.
    #[inline]
    pub fn enter(&mut self, read_attachments: impl FnOnce(&mut Items) -> Result) -> Result {
        // Items for pointers are added on the way.
        let count = self.items.len();
        for index in 0..count {
            if self.items[index].is_mapped {
                self.trace_item("HostToDev", index, |construct| construct.enter_item(index))?;
            }
        }
        // A pointer may lead to data that a later item has mapped.
        self.resolve_pointers(0..count)?;
        if self.may_attach() {
            let first = self.items.len();
            read_attachments(&mut self.items)?;
            self.resolve_pointers(first..self.items.len())?;
            self.session.copy_attached()?;
        }
        self.share_new_mappings();
        self.await_others()
    }

    /// Returns whether it copied.
    #[inline]
    fn enter_item(&mut self, index: usize) -> Result<bool> {
        let is_new = self.acquire(index)?;
        let item = &self.items[index];
        let Some(mapping) = &item.mapping else {
            if item.has(MapType::PTR_AND_OBJ) {
                self.point_at_host(&item.pointer().range)?;
            }
            return Ok(false);
        };
        let copies = item.has(MapType::TO)
            && (is_new || item.has(MapType::ALWAYS))
            && !item.range.is_empty();
        if copies {
            let copied = self.session.copy_in(mapping, &item.range);
            copied.map_err(|cause| self.about(item, "cannot copy", &cause))?;
        }
        if item.has(MapType::PTR_AND_OBJ) {
            self.enter_pointer(index)?;
        }
        Ok(copies)
    }

    fn enter_pointer(&mut self, pointee: usize) -> Result {
        let (pointer, value) = (
            self.items[pointee].pointer(),
            self.items[pointee].device_object(),
        );
        let (index, place) = (self.items.len(), pointer.range.clone());
        self.items.push(pointer);
        self.enter_item(index)?;
        match (&self.items[index].mapping, &self.items[pointee].mapping) {
            (Some(holder), Some(target)) => self.session.attach(holder, &place, value, target),
            _ => Ok(()),
        }
    }

    /// For `use_device_ptr` and `use_device_addr`.
    ///
    /// # Safety
    /// These are the arrays that the items were read from.
    #[inline]
    pub unsafe fn return_addresses(&self, maps: &MapArrays) {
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
}
