//! Why the bytes of one chunk may be wrong. Most chunks have one tag throughout, and keep only that.

use std::ops::Range;

/// A byte's tag is one of these, or else the origin of its twin.
pub const CLEAN: u16 = 0;
pub const UNWRITTEN: u16 = 1;
/// The host has changed its own copy.
pub const STALE: u16 = 2;
pub const FIRST_ORIGIN: u16 = 3;

#[derive(Clone)]
pub enum Tags {
    Same(u16),
    Mixed {
        tags: Box<[u16]>,
        /// How many are not clean. Never 0.
        tagged: usize,
    },
}

impl Tags {
    #[inline]
    pub fn is_clean(&self) -> bool {
        matches!(self, Self::Same(CLEAN))
    }

    #[inline]
    pub fn get(&self, index: usize) -> u16 {
        match self {
            Self::Same(tag) => *tag,
            Self::Mixed { tags, .. } => tags[index],
        }
    }

    /// Each tag in a part, at least once.
    pub fn among(&self, part: Range<usize>) -> &[u16] {
        match self {
            Self::Same(tag) => std::slice::from_ref(tag),
            Self::Mixed { tags, .. } => &tags[part],
        }
    }

    /// Passes each tag in a part through `change`. The chunk has `size` bytes.
    #[inline]
    pub fn change(&mut self, size: usize, part: Range<usize>, change: impl Fn(u16) -> u16) {
        if let Self::Same(tag) = *self {
            if change(tag) == tag || part.len() == size {
                return *self = Self::Same(change(tag));
            }
            *self = Self::Mixed {
                tags: vec![tag; size].into(),
                tagged: if tag == CLEAN { 0 } else { size },
            };
        }
        if let Self::Mixed { tags, tagged } = self {
            let (mut before, mut after) = (0, 0);
            for tag in &mut tags[part] {
                before += u16::from(*tag != CLEAN);
                *tag = change(*tag);
                after += u16::from(*tag != CLEAN);
            }
            *tagged = *tagged + usize::from(after) - usize::from(before);
            if *tagged == 0 {
                *self = Self::Same(CLEAN);
            }
        }
    }
}
