//! What a construct keeps while it runs.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use offload::observe::Id;
use offload::observe::openmp::{Directive, Step};
use smallvec::SmallVec;

use super::item::{self, Item, Items};
use crate::abi::{Entry, Ident, MapArrays, MapType};
use crate::device::{Device, Session, is_observed, publish};
use crate::mapping::{Mapping, Moment};
use crate::programs;
use crate::report::{Result, Site, Variable, traced};

pub struct Construct<'a> {
    pub site: Site<'a>,
    /// The host address that stands for its kernel, if it is a region.
    pub key: Option<usize>,
    place: OnceCell<Option<Arc<str>>>,
    /// Set once its beginning has been published, to the construct that was current before.
    pub outer: Option<Option<Id>>,
    // Dropped before the mappings, which waits for the work that uses them.
    pub session: Session,
    pub items: Items,
    pub counted: Counted,
    /// The mappings that are arriving or leaving in its name, which other threads may wait for.
    pub owned: SmallVec<[Arc<Mapping>; 4]>,
    /// Whether it uses a mapping that another thread is still filling.
    pub must_wait: bool,
}

/// What a construct has counted. It changes each count once, however many of its items share it.
#[derive(Default)]
pub struct Counted {
    first: SmallVec<[usize; Self::FEW]>,
    rest: Option<HashSet<usize>>,
}

impl Counted {
    const FEW: usize = 32;

    /// Returns whether this is the first time.
    #[inline]
    pub fn add(&mut self, address: usize) -> bool {
        if self.first.contains(&address) {
            false
        } else if self.first.len() < Self::FEW {
            self.first.push(address);
            true
        } else {
            self.rest.get_or_insert_default().insert(address)
        }
    }

    /// Likewise, for the one of a mapping's two counts that an item changes.
    #[inline]
    pub fn add_mapping(&mut self, mapping: &Arc<Mapping>, item: &Item) -> bool {
        self.add(Self::key(mapping, item))
    }

    /// For an item that counts in any case, and so needs no search.
    #[inline]
    pub fn note_mapping(&mut self, mapping: &Arc<Mapping>, item: &Item) {
        if self.first.len() < Self::FEW {
            self.first.push(Self::key(mapping, item));
        } else {
            self.add_mapping(mapping, item);
        }
    }

    #[inline]
    fn key(mapping: &Arc<Mapping>, item: &Item) -> usize {
        Arc::as_ptr(mapping).addr() + usize::from(item.is_held())
    }
}

fn symbol(device: &Device, key: usize) -> Option<String> {
    match device.find_kernel(key) {
        Ok(kernel) => Some(kernel.name.clone()),
        Err(_not_loaded) => programs::symbol_at(key),
    }
}

/// `file:line:column` of a construct. `key` is that of a region.
pub fn place(device: &Device, site: &Site<'_>, key: Option<usize>) -> Option<String> {
    site.place(None)
        .or_else(|| site.place(Some(&symbol(device, key?)?)))
}

/// How the detail of each of a construct's calls starts.
pub fn location<'a>(device: &Device, site: &Site<'a>, key: Option<usize>) -> Cow<'a, str> {
    site.location(|| symbol(device, key?))
}

impl<'a> Construct<'a> {
    #[inline]
    pub fn new(site: Site<'a>, key: Option<usize>, device: &'static Device) -> Self {
        Self {
            site,
            key,
            place: OnceCell::new(),
            outer: None,
            session: Session::new(device),
            items: Items::new(),
            counted: Counted::default(),
            owned: SmallVec::new(),
            must_wait: false,
        }
    }

    #[inline]
    pub fn is_region(&self) -> bool {
        self.key.is_some()
    }

    #[inline]
    pub fn device(&self) -> &'static Device {
        self.session.device
    }

    pub fn place(&self) -> Option<&Arc<str>> {
        let read = || place(self.device(), &self.site, self.key).map(Arc::from);
        let find = || match &self.device().history {
            Some(history) => {
                let text = Ident::c_text(self.site.ident);
                let source = (
                    text.as_ptr().addr(),
                    self.site.names_address(),
                    self.key.unwrap_or(0),
                );
                history.place(source, text, read)
            }
            None => read(),
        };
        self.place.get_or_init(find).as_ref()
    }

    #[inline]
    pub fn variable(&self, item: &Item) -> Option<Variable> {
        let read = || self.site.variable(item.argument, item.name);
        match &self.device().history {
            Some(history) if !item.name.as_ptr().is_null() => {
                let index = item.argument.map_or(usize::MAX, |it| it as usize);
                let source = (item.name.as_ptr().addr(), self.site.names_address(), index);
                history.variable(source, item.name.as_c_str(), read)
            }
            _ => read(),
        }
    }

    /// For a mapping that it makes or removes on a GPU.
    pub fn moment(&self) -> Moment {
        Moment::now(
            self.site
                .has_names()
                .then(|| self.place().cloned())
                .flatten(),
        )
    }

    /// Readies the device, and reads the entries that are wanted.
    ///
    /// # Safety
    /// As for [`item::read`].
    #[inline]
    pub unsafe fn begin(
        &mut self,
        (directive, is_nowait): (Directive, bool),
        maps: &MapArrays,
        count: usize,
        is_wanted: impl Fn(MapType) -> bool,
    ) -> Result {
        let (device, key) = (self.device(), self.key);
        // SAFETY: the caller's promise.
        unsafe {
            if is_observed() {
                self.publish_begin(directive, is_nowait, maps, count);
            }
            device.hardware.check()?;
            device.make_current();
            device
                .load_programs(|entry| Some(entry.address) == key || may_use(maps, count, entry))?;
            publish(device.number, || Step::Ready);
            item::read(maps, count, &mut self.items, is_wanted)
        }
    }

    /// The one wait of a construct.
    #[inline]
    pub fn synchronize(&mut self) -> Result {
        let (device, site, key) = (self.device(), &self.site, self.key);
        traced(
            "Runtime: synchronize",
            || location(device, site, key).into(),
            || self.session.finish(),
        )
    }
}

/// Whether a construct's clauses may name a program's variable or function.
///
/// # Safety
/// As for [`item::read`].
unsafe fn may_use(maps: &MapArrays, count: usize, entry: &Entry) -> bool {
    let (start, end) = (entry.address, entry.address + entry.size.max(1));
    // SAFETY: the caller's promise.
    (0..count).any(|index| unsafe {
        let (base, begin) = (*maps.bases.add(index), *maps.begins.add(index));
        let size = (*maps.sizes.add(index)).max(1) as usize;
        let has_mapper = !maps.mappers.is_null() && (*maps.mappers.add(index)).is_some();
        has_mapper
            || (start..end).contains(&base)
            || (begin < end && start < begin.saturating_add(size))
    })
}
