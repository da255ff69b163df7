//! `target update`, of contiguous and of strided sections.

use std::ops::Range;

use offload::observe::openmp::Step;

use super::context::Construct;
use super::errors::is_present;
use super::events::publish_lookup;
use super::item::Item;
use super::strided::{Section, steps};
use crate::abi::MapType;
use crate::device::{is_observed, publish};
use crate::loader;
use crate::report::{Failure, Result, Variable, fail};

impl Construct<'_> {
    /// `sizes` is the compiler's array.
    #[inline]
    pub fn update(&mut self, sizes: *const i64) -> Result {
        for index in 0..self.items.len() {
            let item = &self.items[index];
            if !item.is_mapped {
                continue;
            } else if item.has(MapType::NON_CONTIG) {
                self.update_strided(index, sizes)?;
            } else {
                if item.name.has_two_colons() {
                    self.refuse_lost_step(item)?;
                }
                let range = item.range.clone();
                // LLVM has no row for an update, so it gets a name of its own.
                let row = if item.has(MapType::TO) {
                    "UpdateToDev"
                } else {
                    "UpdateToHost"
                };
                self.trace_item(row, index, |construct| {
                    construct.update_range(index, &range)
                })?;
            }
        }
        Ok(())
    }

    /// Clang 22 describes a section as contiguous if its step is a variable.
    #[cold]
    fn refuse_lost_step(&self, item: &Item) -> Result {
        match Variable::expression(self.variable(item).as_ref()) {
            Some(expression) if steps(expression).contains(&true) => Err(fail!(
                "cannot update '{expression}': the compiler's description is ambiguous, since it \
                 leaves out a step that is not a constant"
            )),
            _ => Ok(()),
        }
    }

    fn update_strided(&mut self, index: usize, sizes: *const i64) -> Result {
        let item = &self.items[index];
        if item.range.is_empty() {
            return Ok(());
        }
        let variable = self.variable(item);
        let expression = Variable::expression(variable.as_ref());
        // Clang makes a constant of the array unless it has to compute one of its sizes.
        let is_constant = || !loader::object_of(sizes.cast()).is_null();
        let read = || {
            // SAFETY: such an entry points to its dimensions.
            let mut section = unsafe {
                Section::read(
                    item.object(),
                    item.range.start,
                    item.range.len(),
                    is_constant,
                )
            }?;
            expression.map_or(Ok(()), |it| section.check_against(it))?;
            if !item.is_whole() {
                section.start = self.start_of_member(item, section.element)?;
            }
            Ok(section)
        };
        let section = read().map_err(|cause: Failure| {
            let name = expression.map_or("a strided section".into(), |it| format!("'{it}'"));
            fail!("cannot update {name}: {}", cause.0)
        })?;
        section.for_each_piece(section.start, 0, &mut |range| {
            // Messages name the piece.
            self.items[index].range = range.clone();
            self.update_range(index, &range).map(drop)
        })
    }

    /// Clang leaves out where a member lies in its struct. But the parent's entry reaches from
    /// the lowest member to the highest, and of a strided one it takes the first element.
    fn start_of_member(&self, member: &Item, element: usize) -> Result<usize> {
        let is_sibling =
            |it: &&Item| it.kind.parent() == member.kind.parent() && !std::ptr::eq(*it, member);
        let siblings = || self.items.iter().filter(is_sibling);
        let parent = self
            .items
            .iter()
            .find(|it| it.argument.map(|at| at as usize) == member.kind.parent());
        match parent
            .filter(|_| !siblings().any(|it| it.has(MapType::NON_CONTIG) || it.is_behind_pointer()))
            .map(|it| &it.range)
        {
            Some(span) if siblings().all(|it| it.range.start != span.start) => Ok(span.start),
            Some(span) if siblings().all(|it| it.range.end != span.end) => {
                Ok(span.end.wrapping_sub(element))
            }
            _ => Err(fail!(
                "clang's description is ambiguous, since it leaves out where the member lies; \
                 give it a directive of its own"
            )),
        }
    }

    /// Returns whether it copied.
    #[inline]
    fn update_range(&mut self, index: usize, range: &Range<usize>) -> Result<bool> {
        let found = match self.items[index]
            .mapping
            .take_if(|last| last.contains(range))
        {
            Some(last) => Some(last),
            None => self.peek(range)?.map(|(mapping, _)| mapping),
        };
        let item = &self.items[index];
        if item.has(MapType::PRESENT) && !is_present(self.device(), found.as_deref(), range) {
            return Err(self.absent(item, "motion", found.as_deref()));
        }
        if is_observed() {
            let variable = self.variable(item);
            publish(self.device().number, || Step::Update {
                host: range.clone(),
                variable: Variable::expression(variable.as_ref()),
                is_mapped: found.is_some() || self.device().shares_memory(),
            });
        }
        self.items[index].mapping = found;
        self.await_others()?;
        let item = &self.items[index];
        let Some(mapping) = &item.mapping else {
            return Ok(false);
        };
        publish_lookup(self.device(), mapping, range);
        if item.has(MapType::FROM) {
            self.session.copy_out(mapping, range, None)?;
        } else if item.has(MapType::TO) {
            self.session.copy_in(mapping, range)?;
        }
        Ok(item.kind.intersects(MapType::TO | MapType::FROM))
    }
}
