//! One `target`, `target data`, `target enter data`, `target exit data` or `target update`.

mod enter;
mod exit;
mod item;
mod narration;
mod region;
mod update;

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use offload::profile::{self, Span};
use smallvec::SmallVec;

pub use item::{Components, push_component};
use item::{Item, Items};
pub use narration::tell_lookup;
pub use region::run_region;
pub use update::note_clang_23;

use crate::abi::{Entry, Ident, MapArrays, MapType};
use crate::device::{Device, Moment, Session};
use crate::mapping::{ConstructId, Mapping, tell_table};
use crate::registry;
use crate::report::{Described, Failure, Result, Site, Topic, Variable, fail, fatal_at, traced};

/// It must not move once it has begun: its address is its name.
pub struct Construct<'a> {
    site: Site<'a>,
    /// The host address that stands for its kernel, if it is a region.
    key: Option<usize>,
    place: OnceCell<Option<Arc<str>>>,
    // Dropped first, which waits for the work that uses the mappings.
    session: Session,
    items: Items,
    /// The mappings that are arriving or leaving in its name, which other threads may wait for.
    owned: SmallVec<[Arc<Mapping>; 4]>,
}

#[derive(Clone, Copy)]
pub enum DataAction {
    Begin,
    End,
    Update,
}

impl DataAction {
    fn announcement(self, is_nowait: bool) -> String {
        let (what, entry_point) = match self {
            Self::Begin => ("Entering OpenMP data region", "being"),
            Self::End => ("Exiting OpenMP data region", "end"),
            Self::Update => ("Updating data within the OpenMP data region", "update"),
        };
        let nowait = if is_nowait { "_nowait" } else { "" };
        format!("{what} with {entry_point}{nowait}_mapper")
    }
}

/// `file:line:column` of a construct. `key` is that of a region.
fn place(device: &Device, site: &Site<'_>, key: Option<usize>) -> Option<String> {
    let symbol = |key| match device.kernel(key) {
        Ok(kernel) => Some(kernel.name.clone()),
        Err(_not_loaded) => registry::symbol_at(key),
    };
    site.place(None)
        .or_else(|| site.place(Some(&symbol(key?)?)))
}

/// Ends the program after a construct has failed.
#[cold]
pub fn give_up(device: &Device, site: &Site<'_>, key: Option<usize>, failure: &Failure) -> ! {
    device.end_if_lost();
    let place = place(device, site, key);
    tell_table(
        device.number,
        &device.table,
        place.as_deref().unwrap_or("unknown:0:0"),
    );
    fatal_at(place.as_deref(), place.is_none(), failure)
}

impl<'a> Construct<'a> {
    #[inline]
    fn new(site: Site<'a>, key: Option<usize>, device: &'static Device) -> Self {
        Self {
            site,
            key,
            place: OnceCell::new(),
            session: Session::new(device),
            items: Items::new(),
            owned: SmallVec::new(),
        }
    }

    #[inline]
    fn id(&self) -> ConstructId {
        ConstructId(std::ptr::from_ref(self).addr())
    }

    #[inline]
    fn device(&self) -> &'static Device {
        self.session.device
    }

    fn place(&self) -> Option<Arc<str>> {
        let find = || place(self.device(), &self.site, self.key).map(Arc::from);
        self.place.get_or_init(find).clone()
    }

    #[inline]
    fn variable(&self, item: &Item) -> Option<Variable> {
        self.site.variable(item.argument, item.name)
    }

    /// For a mapping that it makes or removes on a GPU.
    fn moment(&self) -> Moment {
        Moment::of_memory(self.site.has_names().then(|| self.place()).flatten())
    }

    /// Readies the device, and reads the entries that are wanted.
    ///
    /// # Safety
    /// As for [`item::read`].
    #[inline]
    unsafe fn begin(
        &mut self,
        announcement: impl FnOnce() -> String,
        maps: &MapArrays,
        count: usize,
        is_wanted: impl Fn(MapType) -> bool,
    ) -> Result {
        let (device, key) = (self.device(), self.key);
        // SAFETY: the caller's promise.
        unsafe {
            if Topic::Constructs.is_wanted() {
                self.announce(&announcement(), maps, count);
            }
            device.make_current();
            device
                .load_programs(|entry| Some(entry.address) == key || may_use(maps, count, entry))?;
            item::read(maps, count, &mut self.items, is_wanted)
        }
    }

    /// The one wait of a construct.
    #[inline]
    fn synchronize(&mut self) -> Result {
        traced(
            "Runtime: synchronize",
            || Ident::text(self.site.ident).into(),
            || self.session.finish(),
        )
    }

    /// Makes a row of the profile for what `work` does with an item. It says whether it copied.
    #[inline(always)]
    fn trace_item(
        &mut self,
        row: &'static str,
        index: usize,
        work: impl FnOnce(&mut Self) -> Result<bool>,
    ) -> Result {
        let span = profile::is_tracing().then(Span::begin);
        let copied = work(self);
        if let Some(span) = span {
            self.end_item_span(span, row, index, matches!(copied, Ok(true)));
        }
        copied.map(drop)
    }

    #[cold]
    fn end_item_span(&self, span: Span, row: &'static str, index: usize, copied: bool) {
        let item = &self.items[index];
        let detail = format!("{}Size={}B", Ident::text(self.site.ident), item.range.len());
        let data = serde_json::json!({
            "variable": Variable::expression(self.variable(item).as_ref()),
            "address": format!("{:#x}", item.range.start),
            "copied": if copied { item.range.len() } else { 0 },
        });
        span.end_with_data(row, &detail, &data.to_string());
    }

    /// `found` is a mapping that holds only a part of the item.
    #[cold]
    fn absent(&self, item: &Item, found: Option<&Mapping>) -> Failure {
        let nearest = found.map_or(String::new(), |found| {
            format!("; only {} is", found.describe())
        });
        fail!(
            "{} has the 'present' modifier, but is not present on device {}{nearest}",
            Described(self.variable(item).as_ref(), &item.range),
            self.device().number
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

/// Runs a construct that has no kernel.
///
/// # Safety
/// As for [`item::read`].
#[inline]
pub unsafe fn run_data(
    site: Site<'_>,
    device: &'static Device,
    (action, is_nowait): (DataAction, bool),
    maps: &MapArrays,
    count: usize,
) -> Result {
    let construct = &mut Construct::new(site, None, device);
    // SAFETY: the caller's promise.
    unsafe { construct.begin(|| action.announcement(is_nowait), maps, count, |_| true)? };
    match action {
        DataAction::Begin => {
            construct.enter(|_| Ok(()))?;
            // SAFETY: the caller's promise.
            unsafe { construct.return_addresses(maps) };
            construct.synchronize()?;
        }
        DataAction::End => {
            construct.find_for_exit()?;
            construct.exit()?;
        }
        DataAction::Update => {
            construct.update()?;
            construct.synchronize()?;
        }
    }
    construct.tell_tables();
    Ok(())
}

/// Whether a range meets the `present` modifier, given the mapping that overlaps it.
#[inline]
fn is_present(found: Option<&Mapping>, range: &Range<usize>) -> bool {
    found.map_or(registry::shares_memory(), |it| {
        it.contains(range) || range.is_empty()
    })
}

/// Waits a little for another thread's construct to finish with a mapping.
#[cold]
fn pause(attempts: &mut u32) {
    const YIELDS: u32 = 100;
    *attempts = attempts.saturating_add(1);
    match attempts.checked_sub(YIELDS) {
        None => std::thread::yield_now(),
        Some(sleeps) => std::thread::sleep(Duration::from_micros(sleeps.min(1000).into())),
    }
}
