//! Tells subscribers what a construct does. Nothing here changes a mapping.

use std::ops::Range;

use offload::observe::openmp::{self, Action, Change, Clause, Data, Directive, Map, Step};
use offload::observe::{Id, Span};

use super::context::{Construct, location};
use super::item::Item;
use crate::abi::{MapArrays, MapType};
use crate::device::{Device, Started, is_observed, publish};
use crate::mapping::Mapping;
use crate::report::{Result, Variable};

fn map<'a>(change: Change, mapping: &'a Mapping, range: &Range<usize>) -> Map<'a> {
    let (references, held_references) = mapping.counts();
    Map {
        change,
        item: None,
        map_type: 0,
        host: range.clone(),
        device_start: mapping.translate(range.start),
        references,
        held_references,
        variable: Variable::expression(mapping.variable.as_ref()),
    }
}

/// For a look-up that changes no count.
#[inline]
pub fn publish_lookup(device: &Device, mapping: &Mapping, range: &Range<usize>) {
    publish(device.number, || {
        Step::Map(map(Change::LookedUp, mapping, range))
    });
}

impl Construct<'_> {
    /// # Safety
    /// The arrays have `count` entries.
    #[cold]
    pub unsafe fn publish_begin(
        &mut self,
        directive: Directive,
        is_nowait: bool,
        maps: &MapArrays,
        count: usize,
    ) {
        self.outer = Some(Id::make_current(Some(Id::next())));
        let variables: Vec<_> = (0..count)
            .map(|index| self.site.entry_variable(index))
            .collect();
        let clauses = variables.iter().enumerate().map(|(index, variable)| {
            // SAFETY: the caller's promise.
            let (kind, size) = unsafe { (*maps.kinds.add(index), *maps.sizes.add(index)) };
            Clause {
                map_type: kind.bits(),
                size,
                variable: Variable::expression(variable.as_ref()),
            }
        });
        let (place, clauses) = (self.place().map(|it| &**it), &clauses.collect::<Vec<_>>());
        openmp::publish(
            self.device().number,
            Step::Begin {
                directive,
                is_nowait,
                place,
                clauses,
            },
        );
    }

    #[inline]
    pub fn publish_end(&self) {
        publish(self.device().number, || Step::End {
            place: self.place().map(|it| &**it),
        });
        self.outer.map(Id::make_current);
    }

    /// The mapping is not locked.
    #[inline]
    pub fn publish_change(&self, index: usize, mapping: &Mapping, change: impl FnOnce() -> Change) {
        if is_observed() {
            self.publish_change_now(index, mapping, change());
        }
    }

    #[cold]
    fn publish_change_now(&self, index: usize, mapping: &Mapping, change: Change) {
        let item = &self.items[index];
        let variable = self.variable(item);
        let map = Map {
            item: (!item.is_pointer).then_some(index),
            map_type: item.kind.bits(),
            variable: Variable::expression(variable.as_ref()),
            ..map(change, mapping, &item.range)
        };
        openmp::publish(self.device().number, Step::Map(map));
    }

    /// The look-ups of a region's parameters.
    #[cold]
    pub fn publish_parameters(&self) {
        let is_parameter = |item: &&Item| {
            item.argument.is_some()
                && item.has(MapType::TARGET_PARAM)
                && !item.kind.intersects(MapType::LITERAL | MapType::PRIVATE)
        };
        for item in self.items.iter().filter(is_parameter) {
            (item.mapping.iter()).for_each(|it| publish_lookup(self.device(), it, &item.range));
        }
    }

    #[inline]
    pub fn start_free(&self, mapping: &Mapping) -> Option<Started> {
        self.device().start(|| Action::Free {
            address: mapping.translate(mapping.host.start),
        })
    }

    /// Tells that a mapping goes, and starts the freeing of its memory.
    #[inline]
    pub fn start_removal(&self, mapping: &Mapping) -> Option<Started> {
        is_observed().then(|| {
            std::hint::cold_path();
            let removed = map(Change::Removed, mapping, &mapping.host);
            openmp::publish(self.device().number, Step::Map(removed));
            self.start_free(mapping)
        })?
    }

    /// For an item that the device will use at the host's address.
    #[inline]
    pub fn publish_unmapped(&self, item: &Item) {
        if is_observed() {
            let variable = self.variable(item);
            let clause = Clause {
                map_type: item.kind.bits(),
                size: item.range.len() as i64,
                variable: Variable::expression(variable.as_ref()),
            };
            let (start, is_shared) = (item.range.start, self.device().shares_memory());
            openmp::publish(
                self.device().number,
                Step::Unmapped {
                    clause,
                    start,
                    is_shared,
                },
            );
        }
    }

    /// For an item of an exit that has no mapping.
    #[inline]
    pub fn publish_absent(&self, index: usize) {
        let item = &self.items[index];
        if is_observed() && item.has(MapType::FROM) && !item.range.is_empty() {
            let variable = self.variable(item);
            publish(self.device().number, || Step::Update {
                host: item.range.clone(),
                variable: Variable::expression(variable.as_ref()),
                is_mapped: self.device().shares_memory(),
            });
        }
    }

    /// Publishes as a call what `work` does with an item. It says whether it copied.
    #[inline]
    pub fn trace_item(
        &mut self,
        name: &'static str,
        index: usize,
        work: impl FnOnce(&mut Self) -> Result<bool>,
    ) -> Result {
        let span = Span::if_wanted();
        let copied = work(self);
        if let Some(span) = span {
            self.end_item_span(span, name, index, matches!(copied, Ok(true)));
        }
        copied.map(drop)
    }

    #[cold]
    fn end_item_span(&self, span: Span, name: &'static str, index: usize, copied: bool) {
        let item = &self.items[index];
        let (detail, variable) = (
            format!(
                "{}Size={}B",
                location(self.device(), &self.site, self.key),
                item.range.len()
            ),
            self.variable(item),
        );
        let data = Data {
            variable: Variable::expression(variable.as_ref()),
            address: item.range.start,
            copied: if copied { item.range.len() } else { 0 },
        };
        span.end(name, &detail, Some(data));
    }
}
