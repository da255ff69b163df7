//! What `LIBOMPTARGET_INFO` says of a construct, and the first lines of its errors.
//!
//! Scripts match these, so their words and their order are LLVM's. Nothing here changes a mapping.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Construct, Item};
use crate::abi::{MapArrays, MapType, POINTER_BYTES};
use crate::mapping::{Counts, Mapping, Phase, tell_table};
use crate::registry;
use crate::report::{Pointer, Topic, UNKNOWN, Variable, info, say};

const NOT_COUNTED: &str = " (update suppressed)";

fn clause(kind: MapType, size: i64) -> &'static str {
    let has = |bits| kind.contains(bits);
    match () {
        _ if has(MapType::ATTACH | MapType::ALWAYS) => "attach:always",
        _ if has(MapType::ATTACH) => "attach",
        _ if has(MapType::TO | MapType::FROM) => "tofrom",
        _ if has(MapType::TO) => "to",
        _ if has(MapType::FROM) => "from",
        _ if has(MapType::PRIVATE) => "private",
        _ if has(MapType::LITERAL) => "firstprivate",
        _ if size != 0 => "alloc",
        _ => "use_address",
    }
}

fn name(variable: Option<&Variable>) -> &str {
    Variable::expression(variable).unwrap_or(UNKNOWN)
}

/// The fields of a line about a mapping that was found. `action` is what became of one count.
fn found_fields(
    mapping: &Mapping,
    range: &Range<usize>,
    counts: Counts,
    action: &str,
    is_held: bool,
) -> String {
    let (on_dynamic, on_held) = if is_held { ("", action) } else { (action, "") };
    format!(
        "with HstPtrBegin={}, TgtPtrBegin={}, Size={}, DynRefCount={}{on_dynamic}, HoldRefCount={}{on_held}",
        Pointer(range.start),
        Pointer(mapping.translate(range.start)),
        range.len(),
        counts.dynamic_text(),
        counts.held
    )
}

/// For a look-up that changes no count.
#[inline]
pub fn tell_lookup(device: usize, mapping: &Mapping, range: &Range<usize>) {
    info!(
        Found,
        device,
        "Mapping exists {}",
        found_fields(mapping, range, mapping.counts(), NOT_COUNTED, false)
    );
}

/// The lines about the references that a construct gives up, the next one last. Each has the index
/// of its item.
pub type ExitLines = Vec<(usize, String)>;

impl Construct<'_> {
    fn place_or_unknown(&self) -> Arc<str> {
        self.place().unwrap_or_else(|| "unknown:0:0".into())
    }

    /// # Safety
    /// The arrays have `count` entries.
    #[cold]
    pub(super) unsafe fn announce(&self, what: &str, maps: &MapArrays, count: usize) {
        let (device, place) = (self.device(), self.place_or_unknown());
        info!(
            Constructs,
            device.number, "{what} at {place} with {count} arguments:"
        );
        for index in 0..count {
            // SAFETY: the caller's promise.
            let (kind, size) = unsafe { (*maps.kinds.add(index), *maps.sizes.add(index)) };
            let (variable, clause) = (self.site.entry_variable(index), clause(kind, size));
            let implicit = if kind.contains(MapType::IMPLICIT) {
                "(implicit)"
            } else {
                ""
            };
            info!(
                Constructs,
                device.number,
                "{clause}({})[{size}] {implicit}",
                name(variable.as_ref())
            );
        }
    }

    #[inline]
    pub(super) fn tell_tables(&self) {
        if Topic::Table.is_wanted() {
            let place = self.place_or_unknown();
            registry::devices().for_each(|device| tell_table(device.number, &device.table, &place));
        }
    }

    #[inline]
    pub(super) fn tell_created(&self, item: &Item, mapping: &Mapping) {
        info!(
            Changes,
            self.device().number,
            "Creating new map entry with HstPtrBase={}, HstPtrBegin={}, TgtAllocBegin={}, TgtPtrBegin={}, \
             Size={}, DynRefCount={}, HoldRefCount={}, Name={}",
            Pointer(item.object()),
            Pointer(item.range.start),
            Pointer(mapping.allocation_start()),
            Pointer(mapping.translate(item.range.start)),
            item.range.len(),
            u8::from(!item.has(MapType::HOLD)),
            u8::from(item.has(MapType::HOLD)),
            name(mapping.variable.as_ref())
        );
    }

    #[inline]
    pub(super) fn tell_removed(&self, mapping: &Mapping) {
        info!(
            Changes,
            self.device().number,
            "Removing map entry with HstPtrBegin={}, TgtPtrBegin={}, Size={}, Name={}",
            Pointer(mapping.host.start),
            Pointer(mapping.device_range().start),
            mapping.host.len(),
            name(mapping.variable.as_ref())
        );
    }

    /// For an item whose data was present when it was entered.
    #[inline]
    pub(super) fn tell_entered(&self, item: &Item, mapping: &Mapping) {
        let action = || {
            if item.counts() {
                " (incremented)"
            } else {
                NOT_COUNTED
            }
        };
        info!(
            Found,
            self.device().number,
            "Mapping exists{} {}, Name={}",
            if item.has(MapType::IMPLICIT) {
                " (implicit)"
            } else {
                ""
            },
            found_fields(
                mapping,
                &item.range,
                mapping.counts(),
                action(),
                item.has(MapType::HOLD)
            ),
            name(self.variable(item).as_ref())
        );
    }

    /// For an item that the device will use at the host's address.
    #[inline]
    pub(super) fn tell_unmapped(&self, item: &Item) {
        let (number, range) = (self.device().number, &item.range);
        if registry::shares_memory() {
            if !range.is_empty() {
                let (start, size) = (Pointer(range.start), range.len());
                info!(
                    Found,
                    number, "Return HstPtrBegin {start} Size={size} for unified shared memory"
                );
            }
        } else if !item.kind.is_empty()
            && !item.kind.intersects(MapType::IMPLICIT | MapType::MEMBER_OF)
        {
            info!(
                Unmapped,
                number,
                "variable {} does not have a valid device counterpart",
                name(self.variable(item).as_ref())
            );
        }
    }

    /// The look-ups of an attachment's target and pointer, if either is new.
    #[cold]
    pub(super) fn tell_attachment(&self, item: &Item) {
        let device = self.device();
        let ranges = [
            item.range.start..item.range.start,
            item.base..item.base + POINTER_BYTES,
        ];
        let found = ranges.clone().map(|range| device.table.find(&range));
        let is_new = |it: &Arc<Mapping>| it.state.lock().phase == Phase::Arriving(self.id());
        if item.has(MapType::ALWAYS) || found.iter().flatten().any(is_new) {
            for (mapping, range) in found.iter().map_while(Option::as_ref).zip(&ranges) {
                tell_lookup(device.number, mapping, range);
            }
        }
    }

    /// The look-ups of a region's parameters.
    #[cold]
    pub(super) fn tell_parameters(&self) {
        let is_parameter = |item: &&Item| {
            item.argument.is_some()
                && item.has(MapType::TARGET_PARAM)
                && !item.kind.intersects(MapType::LITERAL | MapType::PRIVATE)
        };
        for item in self.items.iter().filter(is_parameter) {
            item.mapping
                .iter()
                .for_each(|it| tell_lookup(self.device().number, it, &item.range));
        }
    }

    /// Works out ahead what the counts will be, since all fall before the first copy but each line
    /// stands before its own item's copy.
    #[cold]
    pub(super) fn exit_lines(&self) -> ExitLines {
        let (mut lines, mut all_counts) = (ExitLines::new(), HashMap::new());
        for (index, item) in self.items.iter().enumerate().rev() {
            let Some(mapping) = item.mapping.as_ref().filter(|_| item.is_mapped) else {
                continue;
            };
            let counts = all_counts
                .entry(Arc::as_ptr(mapping))
                .or_insert_with(|| mapping.counts());
            let (is_held, is_reset) = (item.has(MapType::HOLD), item.has(MapType::DELETE));
            let own = if is_held {
                Some(&mut counts.held)
            } else {
                counts.dynamic.as_mut()
            };
            if let Some(own) = own.filter(|_| item.is_counted) {
                *own = if is_reset { 0 } else { own.saturating_sub(1) };
            }
            let action = match (is_reset, counts.dynamic == Some(0) && counts.held == 0) {
                _ if !item.counts() && !item.is_counted => NOT_COUNTED,
                (true, true) => " (reset, delayed deletion)",
                (true, false) => " (reset)",
                (false, true) => " (decremented, delayed deletion)",
                (false, false) => " (decremented)",
            };
            if !item.is_pointer {
                lines.push((
                    index,
                    found_fields(mapping, &item.range, *counts, action, is_held),
                ));
            }
        }
        lines.reverse();
        lines
    }

    /// Those of the items from the last down to `index`.
    #[inline]
    pub(super) fn tell_exits(&self, lines: &mut ExitLines, index: usize) {
        while let Some((_, fields)) = lines.pop_if(|(at, _)| *at >= index) {
            info!(Found, self.device().number, "Mapping exists {fields}");
        }
    }

    /// `modifier` is `map type` or `motion`.
    #[cold]
    pub(super) fn tell_absent(&self, item: &Item, modifier: &str) {
        say(format_args!(
            "omptarget message: device mapping required by 'present' {modifier} modifier does not exist for host \
             address {} ({} bytes)",
            Pointer(item.range.start),
            item.range.len()
        ));
    }

    /// For an item that cannot be entered, perhaps because it overlaps a mapping.
    #[cold]
    pub(super) fn tell_illegal(&self, item: &Item, overlapped: Option<&Mapping>) {
        if let Some(mapping) = overlapped {
            say(format_args!(
                "omptarget message: explicit extension not allowed: host address specified is {} ({} bytes), but \
                 device allocation maps to host at {} ({} bytes)",
                Pointer(item.range.start),
                item.range.len(),
                Pointer(mapping.host.start),
                mapping.host.len()
            ));
        }
        let mut cause = "device failure or illegal mapping";
        if item.has(MapType::PRESENT) {
            self.tell_absent(item, "map type");
            cause = "'present' map type modifier";
        }
        say(format_args!(
            "omptarget error: Call to getTargetPointer returned null pointer ({cause})."
        ));
        if self.key.is_some() {
            say(format_args!(
                "omptarget error: Call to targetDataBegin failed, abort target.\n\
                 omptarget error: Failed to process data before launching the kernel."
            ));
        }
    }
}
