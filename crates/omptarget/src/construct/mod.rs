//! One `target`, `target data`, `target enter data`, `target exit data` or `target update`.

mod enter;
mod exit;
mod item;
mod region;
mod update;

use std::sync::Arc;
use std::time::Duration;

use offload::profile::{self, Span};
use smallvec::SmallVec;

pub use item::{Components, push_component};
use item::{Item, Items};
pub use region::run_region;
pub use update::note_clang_23;

use crate::abi::{Ident, MapArrays, MapType};
use crate::device::{Device, Session};
use crate::mapping::{ConstructId, Mapping};
use crate::report::{self, Described, Result, Topic, info, traced};

/// It must not move once it has begun: its address is its name.
pub struct Construct<'a> {
    ident: Option<&'a Ident>,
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

impl<'a> Construct<'a> {
    #[inline]
    fn new(ident: Option<&'a Ident>, device: &'static Device) -> Self {
        Self {
            ident,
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

    /// # Safety
    /// As for [`item::read`].
    #[inline]
    unsafe fn read(
        &mut self,
        what: &str,
        maps: &MapArrays,
        count: usize,
        is_wanted: impl Fn(MapType) -> bool,
    ) -> Result {
        // SAFETY: the caller's promise.
        unsafe { item::read(maps, count, &mut self.items, is_wanted)? };
        if Topic::Constructs.is_wanted() {
            self.announce(what, count);
        }
        Ok(())
    }

    #[cold]
    fn announce(&self, what: &str, count: usize) {
        let (number, place) = (self.device().number, report::place(self.ident));
        info!(
            Constructs,
            number,
            "{what} at {} with {count} arguments:",
            place.as_deref().unwrap_or("an unknown place")
        );
        for item in self.items.iter().filter(|item| item.argument.is_some()) {
            let name = item.name.expression();
            info!(
                Constructs,
                number,
                "{}({})[{}]",
                item.clause(),
                name.as_deref().unwrap_or("unknown"),
                item.range.len()
            );
        }
    }

    /// The one wait of a construct.
    #[inline]
    fn synchronize(&mut self) -> Result {
        traced(
            "Runtime: synchronize",
            || Ident::text(self.ident).into(),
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
        let detail = format!("{}Size={}B", Ident::text(self.ident), item.range.len());
        let data = serde_json::json!({
            "variable": item.name.expression(),
            "address": format!("{:#x}", item.range.start),
            "copied": if copied { item.range.len() } else { 0 },
        });
        span.end_with_data(row, &detail, &data.to_string());
    }
}

/// Runs a construct that has no kernel.
///
/// # Safety
/// As for [`item::read`].
#[inline]
pub unsafe fn run_data(
    ident: Option<&Ident>,
    device: &'static Device,
    action: DataAction,
    maps: &MapArrays,
    count: usize,
) -> Result {
    let construct = &mut Construct::new(ident, device);
    let what = match action {
        DataAction::Begin => "Entering OpenMP data region",
        DataAction::End => "Exiting OpenMP data region",
        DataAction::Update => "Updating OpenMP data",
    };
    // SAFETY: the caller's promise.
    unsafe { construct.read(what, maps, count, |_| true)? };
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
    if Topic::Table.is_wanted() {
        dump_table(device);
    }
    Ok(())
}

#[cold]
pub fn dump_table(device: &Device) {
    let mappings = device.table.all();
    let tell = |text: std::fmt::Arguments<'_>| Topic::Table.tell(device.number, text);
    tell(format_args!(
        "OpenMP Host-Device pointer mappings: {}",
        mappings.len()
    ));
    for mapping in mappings {
        let state = mapping.lock_counts();
        let counts = match mapping.is_permanent() {
            true => "permanent".to_owned(),
            false => format!(
                "references {}, held {}",
                state.references, state.held_references
            ),
        };
        drop(state);
        tell(format_args!(
            "{} is at {:#x}, {counts}",
            mapping.describe(),
            mapping.translate(mapping.host.start)
        ));
    }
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

#[cold]
fn absent(item: &Item, device: &Device, found: Option<&Mapping>) -> report::Failure {
    let name = item.name.expression();
    let nearest = found.map_or(String::new(), |found| {
        format!("; only {} is", found.describe())
    });
    report::fail!(
        "{} has the 'present' modifier, but is not present on device {}{nearest}",
        Described(name.as_deref(), &item.range),
        device.number
    )
}
