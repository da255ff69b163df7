//! Tells the kinds of image apart by how they start.

use super::{MAX_IMAGE_BYTES, bundle};
use crate::error::{ensure, error};
use crate::{Error, Result};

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

    /// Why a reader of ELF files cannot use an image of this other format.
    pub fn refusal(self) -> Error {
        match self {
            Self::Bitcode => error!(
                Unsupported,
                "the image is LLVM bitcode, which is not supported; compile it to a code object"
            ),
            _ => error!(InvalidBinary, "the image is not an ELF file"),
        }
    }
}
