//! Tells the kinds of image apart by how they start.

use super::{MAX_IMAGE_BYTES, bundle};
use crate::Result;
use crate::error::ensure;

/// What an image is, whether or not it is whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Elf,
    Bitcode,
    /// Images for several devices, perhaps compressed.
    Bundle,
    /// A vendor's own format, or none.
    Other,
}

impl Format {
    /// Refuses only an image that is empty or too large.
    pub fn of(image: &[u8]) -> Result<Self> {
        let size = image.len();
        ensure!(size > 0, InvalidBinary, "the image is empty");
        ensure!(
            size <= MAX_IMAGE_BYTES,
            InvalidSize,
            "the image has {size} bytes; the limit is {MAX_IMAGE_BYTES}"
        );
        Ok(match image {
            [0x7f, b'E', b'L', b'F', ..] => Self::Elf,
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Self::Bitcode,
            _ if bundle::has_magic(image) => Self::Bundle,
            _ => Self::Other,
        })
    }
}
