//! Why a construct fails. Scripts match the first lines, so those are LLVM's.

use std::ops::Range;

use offload::observe::openmp::Step;

use super::context::{Construct, place};
use super::item::Item;
use crate::abi::MapType;
use crate::device::{Device, publish};
use crate::mapping::Mapping;
use crate::report::{Described, Failure, Pointer, Site, fail, fatal_at, say};

/// Ends the program after a construct has failed.
#[cold]
pub fn give_up(device: &Device, site: &Site<'_>, key: Option<usize>, failure: &Failure) -> ! {
    device.end_if_lost();
    let place = place(device, site, key);
    publish(device.number, || Step::Fail {
        place: place.as_deref(),
    });
    fatal_at(place.as_deref(), place.is_none(), failure)
}

/// Whether a range meets the `present` modifier, given the mapping that overlaps it.
#[inline]
pub fn is_present(device: &Device, found: Option<&Mapping>, range: &Range<usize>) -> bool {
    found.map_or(device.shares_memory(), |it| {
        it.contains(range) || range.is_empty()
    })
}

fn say_absent(item: &Item, modifier: &str) {
    let (start, size) = (Pointer(item.range.start), item.range.len());
    say(format_args!(
        "omptarget message: device mapping required by 'present' {modifier} modifier does not \
         exist for host address {start} ({size} bytes)"
    ));
}

impl Construct<'_> {
    fn describe(&self, item: &Item) -> String {
        Described(self.variable(item).as_ref(), &item.range).to_string()
    }

    #[cold]
    pub fn about(&self, item: &Item, what: &str, cause: &Failure) -> Failure {
        fail!("{what} {}: {}", self.describe(item), cause.0)
    }

    /// `modifier` is `map type` or `motion`. `found` is a mapping that holds a part of the item.
    #[cold]
    pub fn absent(&self, item: &Item, modifier: &str, found: Option<&Mapping>) -> Failure {
        say_absent(item, modifier);
        let nearest = found.map_or(String::new(), |it| format!("; only {} is", it.describe()));
        let (item, device) = (self.describe(item), self.device().number);
        fail!("{item} has the 'present' modifier, but is not present on device {device}{nearest}")
    }

    /// For an item that is absent, or that overlaps a mapping.
    #[cold]
    pub fn cannot_enter(&self, item: &Item, overlapped: Option<&Mapping>) -> Failure {
        let failure = match overlapped {
            Some(mapping) => self.overlaps(item, mapping),
            None => self.absent(item, "map type", None),
        };
        let cause = match item.has(MapType::PRESENT) {
            true => "'present' map type modifier",
            false => "device failure or illegal mapping",
        };
        say(format_args!(
            "omptarget error: Call to getTargetPointer returned null pointer ({cause})."
        ));
        if self.is_region() {
            say(format_args!(
                "omptarget error: Call to targetDataBegin failed, abort target.\n\
                 omptarget error: Failed to process data before launching the kernel."
            ));
        }
        failure
    }

    fn overlaps(&self, item: &Item, mapping: &Mapping) -> Failure {
        let [named, mapped] = [&item.range, &mapping.host]
            .map(|it| format!("{} ({} bytes)", Pointer(it.start), it.len()));
        say(format_args!(
            "omptarget message: explicit extension not allowed: host address specified is \
             {named}, but device allocation maps to host at {mapped}"
        ));
        if item.has(MapType::PRESENT) {
            say_absent(item, "map type");
        }
        let (item, mapping) = (self.describe(item), mapping.describe());
        fail!(
            "{item} only partly overlaps {mapping}, which is mapped already; a mapping cannot be extended"
        )
    }
}
