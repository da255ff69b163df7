//! Reads the compiler's description of a strided section.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use offload::runtime::Address;

use crate::abi::{Dimension, LLVM_RELEASE};
use crate::report::{Result, fail};

/// Far more than any array has.
const MAX_DIMENSIONS: usize = 256;
/// A size above this is taken for bytes, if it can be. No array has that many axes.
const LIKELY_DIMENSIONS: usize = 16;

/// Settles which clang described a section of single bytes, where the two forms look alike.
static IS_CLANG_23: AtomicBool = AtomicBool::new(LLVM_RELEASE >= 23);

#[inline]
pub fn note_clang_23() {
    if !IS_CLANG_23.load(Relaxed) {
        IS_CLANG_23.store(true, Relaxed);
    }
}

/// Equal pieces, repeated along each axis.
#[derive(Debug)]
pub struct Section {
    pub start: usize,
    piece: usize,
    /// Count and stride, outermost first.
    axes: Vec<(usize, usize)>,
    pub element: usize,
    /// For each outer axis, whether it has an offset that clang 22 has counted in rows.
    outer_offsets: Vec<bool>,
}

impl Section {
    /// `size` is the entry's. It counts the dimensions if it `is_constant`, which is costly to ask.
    ///
    /// # Safety
    /// `first` is the address of such an entry's dimensions.
    pub unsafe fn read(
        base: usize,
        first: usize,
        size: usize,
        is_constant: impl Fn() -> bool,
    ) -> Result<Self> {
        let first = std::ptr::with_exposed_provenance::<Dimension>(first);
        let mut dimensions = Vec::new();
        while !can_end(&dimensions, size) {
            if dimensions.len() == MAX_DIMENSIONS {
                return Err(fail!("it has more than {MAX_DIMENSIONS} dimensions"));
            }
            // SAFETY: the caller's promise, and the last one has not come yet.
            dimensions.push(unsafe { *first.add(dimensions.len()) });
        }
        let (length, inner) = (dimensions.len(), dimensions[dimensions.len() - 1]);
        // What looks like the element may be an axis of length one, with smaller elements inside.
        let may_go_on = (inner.count == 1 && inner.stride > 1)
            && (size <= inner.stride || (length < size && size <= LIKELY_DIMENSIONS));
        if may_go_on && is_constant() {
            // SAFETY: the caller's promise.
            dimensions = unsafe { std::slice::from_raw_parts(first, size) }.to_vec();
        } else if may_go_on {
            let rest = (length..LIKELY_DIMENSIONS).map_while(|at| peek(first.wrapping_add(at)));
            let mut longer = dimensions.clone();
            for next in rest.take_while(|it| it.fits_in(inner.stride)) {
                longer.push(next);
                if can_end(&longer, size) {
                    return Err(fail!(
                        "clang's description is ambiguous: it may have {length} dimensions or {}; \
                         give it constant lengths, and a directive of its own",
                        longer.len()
                    ));
                }
            }
        }
        Self::new(base, &dimensions, IS_CLANG_23.load(Relaxed))
            .ok_or_else(|| fail!("its size is impossible"))
    }

    /// The last dimension describes one element.
    fn new(base: usize, dimensions: &[Dimension], prefer_clang_23: bool) -> Option<Self> {
        let (element, dimensions) = dimensions.split_last()?;
        let mut piece = element.count.checked_mul(element.stride)?;
        let offsets_are_bytes = if piece == 1 {
            prefer_clang_23
        } else {
            element.stride == 1
        };
        let offset = |(axis, dimension): (usize, &Dimension)| match axis + 1 == dimensions.len() {
            _ if offsets_are_bytes => dimension.offset,
            true => dimension.offset.wrapping_mul(piece),
            // Clang 22 gives no size for a row. This is right unless the axis also has a step.
            false => dimension.offset.wrapping_mul(dimension.stride),
        };
        let start = dimensions
            .iter()
            .enumerate()
            .map(offset)
            .fold(base, usize::wrapping_add);
        let (element, outer) = (piece, dimensions.split_last()?.1);
        let outer_offsets = outer
            .iter()
            .map(|it| it.offset != 0 && !offsets_are_bytes)
            .collect();
        let mut axes: Vec<_> = dimensions.iter().map(|it| (it.count, it.stride)).collect();
        while let Some((count, _)) =
            axes.pop_if(|&mut (count, stride)| stride == piece || count == 1)
        {
            piece = piece.checked_mul(count)?;
        }
        Some(Self {
            start,
            piece,
            axes,
            element,
            outer_offsets,
        })
    }

    /// Fails if the section's source text shows that its description lacks something.
    pub fn check_against(&self, expression: &str) -> Result {
        let outer = steps(expression).into_iter().rev().skip(1);
        match outer
            .zip(self.outer_offsets.iter().rev())
            .any(|(step, &offset)| step && offset)
        {
            true => Err(fail!(
                "clang 22's description is ambiguous where an outer axis has both an offset and a \
                 step; start from a pointer to the first row"
            )),
            false => Ok(()),
        }
    }

    pub fn for_each_piece(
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

/// Whether each subscript of a C expression has a step other than 1.
pub fn steps(expression: &str) -> Vec<bool> {
    let (mut depth, mut subscripts) = (0, Vec::<String>::new());
    for c in expression.replace("::", " ").chars() {
        match (c, depth, subscripts.last_mut()) {
            ('[', 0, _) => subscripts.push(String::new()),
            (']' | ')', 1, _) => {}
            (_, 1, Some(subscript)) => subscript.push(c),
            _ => {}
        }
        depth += i32::from("[(".contains(c)) - i32::from("])".contains(c));
    }
    let step = |it: &String| it.split(':').nth(2).is_some_and(|step| step.trim() != "1");
    subscripts
        .iter()
        .map(|it| step(it) && !it.contains('?'))
        .collect()
}

/// Whether these can be all the dimensions. An entry's size counts them, except that clang 22
/// passes the bytes of the innermost axis if that one's length is a variable.
fn can_end(dimensions: &[Dimension], size: usize) -> bool {
    let [.., axis, element] = dimensions else {
        return false;
    };
    let is_bytes = element.count == 1 && axis.count.checked_mul(element.stride) == Some(size);
    let is_count = dimensions.len() == size && (element.count == 1 || element.stride == 1);
    element.offset == 0 && (is_bytes || is_count)
}

impl Dimension {
    fn fits_in(&self, bytes: usize) -> bool {
        let steps = self
            .count
            .checked_sub(1)
            .and_then(|it| it.checked_mul(self.stride));
        self.stride > 0 && steps.is_some_and(|it| it.saturating_add(self.offset) < bytes)
    }
}

/// Reads what may lie past the end of the program's array.
fn peek(dimension: *const Dimension) -> Option<Dimension> {
    let mut bytes = [[0; 8]; 3];
    Address::of(dimension)
        .try_read(bytes.as_flattened_mut())
        .ok()?;
    let [offset, count, stride] = bytes.map(usize::from_ne_bytes);
    Some(Dimension {
        offset,
        count,
        stride,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(dimensions: &[[usize; 3]], size: usize, is_constant: bool) -> Result<Section> {
        let dimensions = [dimensions, &[[0; 3]]].concat();
        // SAFETY: each test passes what clang does.
        unsafe {
            Section::read(0, dimensions.as_ptr().expose_provenance(), size, || {
                is_constant
            })
        }
    }

    fn pieces(section: Result<Section>) -> Vec<(usize, usize)> {
        let (section, mut pieces) = (section.unwrap(), Vec::new());
        let mut collect = |piece: Range<usize>| {
            pieces.push((piece.start, piece.end));
            Ok(())
        };
        section
            .for_each_piece(section.start, 0, &mut collect)
            .unwrap();
        pieces
    }

    #[test]
    fn both_clangs_name_elements_3_5_7_and_9() {
        let expected = [(12, 16), (20, 24), (28, 32), (36, 40)];
        assert_eq!(pieces(read(&[[3, 4, 8], [0, 1, 4]], 2, true)), expected);
        assert_eq!(pieces(read(&[[3, 4, 8], [0, 1, 4]], 16, false)), expected);
        assert_eq!(pieces(read(&[[12, 4, 8], [0, 4, 1]], 2, true)), expected);
    }

    #[test]
    fn neighbouring_elements_move_together() {
        // a[1:2][2:3] of int a[4][10], with a constant and with a variable length
        for (size, is_constant) in [(3, true), (12, false)] {
            let section = read(&[[1, 2, 40], [2, 3, 4], [0, 1, 4]], size, is_constant);
            assert_eq!(pieces(section), [(48, 60), (88, 100)]);
        }
    }

    #[test]
    fn four_dimensions_are_not_taken_for_four_bytes() {
        // a[3:1][0:1][0:2:2] of char a[8][5][4] starts like a[3:n:5] of an int array.
        let dimensions = [[3, 1, 20], [0, 1, 4], [0, 2, 2], [0, 1, 1]];
        assert_eq!(pieces(read(&dimensions, 4, true)), [(60, 61), (62, 63)]);
        assert_eq!(pieces(read(&dimensions[..2], 4, false)), [(12, 16)]);
        assert!(
            read(&dimensions, 4, false)
                .unwrap_err()
                .0
                .contains("ambiguous")
        );
    }

    #[test]
    fn the_source_text_shows_an_outer_step() {
        let section = read(&[[1, 2, 80], [0, 4, 4], [0, 1, 4]], 3, true).unwrap();
        let is_refused = |text| section.check_against(text).is_err();
        assert!(is_refused("m[1:2:2][0:4]") && is_refused("p[i]->m[f(a[0]):2:n][0:4]"));
        assert!(!is_refused("m[1:2][0:4:1]") && !is_refused("m[1:2:1][0:4]"));
        assert!(!is_refused("m[a ? 1 : 2:2][0:4]"));
    }
}
