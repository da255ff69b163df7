//! The arguments that the runtime adds to an AMD kernel's own.

use super::metadata::ArgumentMetadata;
use crate::image::{Parameter, Signature};

/// The size of the block in which compilers put them, from version 5 of code objects on.
pub const HIDDEN_BLOCK_BYTES: usize = 256;

/// Each kind without its prefix, with its offset and size in that block.
const FIELDS: [(&str, u32, u32); 23] = [
    ("block_count_x", 0, 4),
    ("block_count_y", 4, 4),
    ("block_count_z", 8, 4),
    ("group_size_x", 12, 2),
    ("group_size_y", 14, 2),
    ("group_size_z", 16, 2),
    ("remainder_x", 18, 2),
    ("remainder_y", 20, 2),
    ("remainder_z", 22, 2),
    ("global_offset_x", 40, 8),
    ("global_offset_y", 48, 8),
    ("global_offset_z", 56, 8),
    ("grid_dims", 64, 2),
    ("printf_buffer", 72, 8),
    ("hostcall_buffer", 80, 8),
    ("multigrid_sync_arg", 88, 8),
    ("heap_v1", 96, 8),
    ("default_queue", 104, 8),
    ("completion_action", 112, 8),
    ("dynamic_lds_size", 120, 4),
    ("private_base", 192, 4),
    ("shared_base", 196, 4),
    ("queue_ptr", 200, 8),
];

/// Where a kernel reads its hidden arguments.
#[derive(Clone, Debug, PartialEq)]
pub enum Hidden {
    None,
    /// The compilers' block, at this offset.
    Block(usize),
    /// Each in a place of its own, as in version 4 and in assembly.
    Scattered(Vec<HiddenField>),
}

/// One hidden argument of a kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct HiddenField {
    pub in_kernel: Parameter,
    /// Where the compilers' block has the same value.
    pub in_block: Parameter,
}

impl ArgumentMetadata<'_> {
    pub(super) fn hidden_kind(&self) -> Option<&str> {
        self.kind.strip_prefix("hidden_")
    }

    pub(super) fn place(&self) -> Parameter {
        let (offset, size) = (self.offset, self.size);
        Parameter { offset, size }
    }
}

impl Hidden {
    /// Where the kernel reads a whole address of this kind, if it does.
    pub fn offset_of_address(&self, kind: &str) -> Option<usize> {
        let &(_, offset, size) = FIELDS.iter().find(|field| field.0 == kind)?;
        match self {
            Self::None => None,
            Self::Block(start) => Some(start + offset as usize),
            Self::Scattered(fields) => {
                let place = fields
                    .iter()
                    .find(|it| it.in_block.offset == offset)?
                    .in_kernel;
                (place.size == size).then_some(place.offset as usize)
            }
        }
    }

    /// Leaves out any that lies on one of the kernel's own parameters.
    pub(super) fn listed_in(arguments: &[ArgumentMetadata<'_>], own: &Signature) -> Self {
        let is_free = |place: &Parameter| {
            let overlaps = |other: &Parameter| {
                (other.offset as usize) < place.end() && (place.offset as usize) < other.end()
            };
            !own.parameters().iter().any(overlaps)
        };
        let find = |&(kind, offset, size)| {
            let listed = arguments.iter().find(|it| it.hidden_kind() == Some(kind))?;
            Some(HiddenField {
                in_kernel: Some(listed.place()).filter(is_free)?,
                in_block: Parameter { offset, size },
            })
        };
        let fields: Vec<_> = FIELDS.iter().filter_map(find).collect();
        let block_start = |field: &HiddenField| {
            let start = field.in_kernel.offset.checked_sub(field.in_block.offset)? as usize;
            (field.in_kernel.size == field.in_block.size && start >= own.size()).then_some(start)
        };
        match fields.first().map(block_start) {
            None => Self::None,
            Some(Some(start)) if fields.iter().all(|it| block_start(it) == Some(start)) => {
                Self::Block(start)
            }
            Some(_) => Self::Scattered(fields),
        }
    }
}
