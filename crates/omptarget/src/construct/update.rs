//! `target update`, of contiguous and of strided sections.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Construct, is_present, tell_lookup};
use crate::abi::{Dimension, MapType};
use crate::report::{Result, fail};

/// Far more than any array has.
const MAX_DIMENSIONS: usize = 256;

/// Settles which clang described a section of single bytes, where the two forms look alike.
static HAS_SEEN_CLANG_23: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn note_clang_23() {
    if !HAS_SEEN_CLANG_23.load(Relaxed) {
        HAS_SEEN_CLANG_23.store(true, Relaxed);
    }
}

/// A strided section: equal pieces, repeated along each axis.
#[derive(Debug, PartialEq)]
struct Section {
    start: usize,
    piece: usize,
    /// Count and stride, outermost first.
    axes: Vec<(usize, usize)>,
}

impl Section {
    /// The last dimension describes one element.
    fn new(base: usize, dimensions: &[Dimension], prefer_clang_23: bool) -> Option<Self> {
        let (element, dimensions) = dimensions.split_last()?;
        let mut piece = element.count * element.stride;
        let offsets_are_bytes = if piece == 1 {
            prefer_clang_23
        } else {
            element.stride == 1
        };
        let offset = |(axis, dimension): (usize, &Dimension)| match axis + 1 == dimensions.len() {
            _ if offsets_are_bytes => dimension.offset,
            true => dimension.offset.wrapping_mul(piece),
            // Clang 22 gives no size for a row. This is right unless the axis has both an offset
            // and a step.
            false => dimension.offset.wrapping_mul(dimension.stride),
        };
        let start = dimensions
            .iter()
            .enumerate()
            .map(offset)
            .fold(base, usize::wrapping_add);
        let mut axes: Vec<_> = dimensions
            .iter()
            .map(|dimension| (dimension.count, dimension.stride))
            .collect();
        while let Some((count, _)) =
            axes.pop_if(|&mut (count, stride)| stride == piece || count == 1)
        {
            piece = piece.checked_mul(count)?;
        }
        Some(Self { start, piece, axes })
    }

    fn for_each_piece(
        &self,
        start: usize,
        axis: usize,
        visit: &mut impl FnMut(Range<usize>) -> Result,
    ) -> Result {
        let Some(&(count, stride)) = self.axes.get(axis) else {
            return visit(start..start.saturating_add(self.piece));
        };
        (0..count).try_for_each(|step| {
            self.for_each_piece(
                start.wrapping_add(step.wrapping_mul(stride)),
                axis + 1,
                visit,
            )
        })
    }
}

/// An entry's size counts its dimensions, except that for one axis whose length is a variable,
/// clang 22 passes bytes.
fn dimension_count(size: usize, [axis, next]: &[Dimension; 2]) -> usize {
    let is_element = next.offset == 0 && next.count == 1;
    if is_element && axis.count.checked_mul(next.stride) == Some(size) {
        2
    } else {
        size
    }
}

impl Construct<'_> {
    #[inline]
    pub(super) fn update(&mut self) -> Result {
        for index in 0..self.items.len() {
            let item = &self.items[index];
            if !item.is_mapped {
                continue;
            } else if item.has(MapType::NON_CONTIG) {
                self.update_strided(index)?;
            } else {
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

    fn update_strided(&mut self, index: usize) -> Result {
        let item = &self.items[index];
        if item.range.is_empty() {
            return Ok(());
        }
        let first = std::ptr::with_exposed_provenance::<Dimension>(item.range.start);
        // SAFETY: a section has at least one axis, and its element.
        let count = dimension_count(item.range.len(), unsafe { &*first.cast() });
        // SAFETY: such an entry points to that many dimensions.
        let dimensions =
            (count <= MAX_DIMENSIONS).then(|| unsafe { std::slice::from_raw_parts(first, count) });
        let prefer_clang_23 =
            HAS_SEEN_CLANG_23.load(Relaxed) || env!("CARGO_CRATE_NAME").ends_with("23");
        let section = dimensions
            .and_then(|dimensions| Section::new(item.object(), dimensions, prefer_clang_23));
        let section = section.ok_or_else(|| {
            fail!(
                "a strided section has {count} dimensions or an impossible size; the limit is \
                 {MAX_DIMENSIONS}"
            )
        })?;
        section.for_each_piece(section.start, 0, &mut |range| {
            // Messages name the piece.
            self.items[index].range = range.clone();
            self.update_range(index, &range).map(drop)
        })
    }

    /// Returns whether it copied.
    #[inline]
    fn update_range(&mut self, index: usize, range: &Range<usize>) -> Result<bool> {
        let mut must_wait = false;
        let found = match self.items[index]
            .mapping
            .take_if(|last| last.contains(range))
        {
            Some(last) => Some(last),
            None => self
                .peek(range, &mut must_wait)?
                .map(|(mapping, _)| mapping),
        };
        let item = &self.items[index];
        if item.has(MapType::PRESENT) && !is_present(found.as_deref(), range) {
            self.tell_absent(item, "motion");
            return Err(self.absent(item, found.as_deref()));
        }
        self.items[index].mapping = found;
        if must_wait {
            self.await_others()?;
        }
        let item = &self.items[index];
        let Some(mapping) = &item.mapping else {
            return Ok(false);
        };
        tell_lookup(self.device().number, mapping, range);
        if item.has(MapType::FROM) {
            mapping.copy_out(&mut self.session, range)?;
        } else if item.has(MapType::TO) {
            mapping.copy_in(&mut self.session, range)?;
        }
        Ok(item.kind.intersects(MapType::TO | MapType::FROM))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(dimensions: &[[usize; 3]]) -> Vec<Range<usize>> {
        let dimensions: Vec<_> = dimensions
            .iter()
            .map(|&[offset, count, stride]| Dimension {
                offset,
                count,
                stride,
            })
            .collect();
        let (section, mut pieces) = (Section::new(0, &dimensions, false).unwrap(), Vec::new());
        let mut collect = |piece| {
            pieces.push(piece);
            Ok(())
        };
        section
            .for_each_piece(section.start, 0, &mut collect)
            .unwrap();
        pieces
    }

    #[test]
    fn both_clangs_name_elements_3_5_7_and_9() {
        let expected = [12..16, 20..24, 28..32, 36..40];
        assert_eq!(pieces(&[[3, 4, 8], [0, 1, 4]]), expected);
        assert_eq!(pieces(&[[12, 4, 8], [0, 4, 1]]), expected);
    }

    #[test]
    fn neighbouring_elements_move_together() {
        // a[1:2][2:3] of int a[4][10]
        assert_eq!(
            pieces(&[[1, 2, 40], [2, 3, 4], [0, 1, 4]]),
            [48..60, 88..100]
        );
    }
}
