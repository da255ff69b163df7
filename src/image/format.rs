//! Tells the kinds of image apart by how they start.

use super::{MAX_IMAGE_BYTES, Machine, bundle, nvidia};
use crate::error::{ensure, error};
use crate::{Error, Result};

/// What an image is, whether or not it is whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A shared object, an AMD code object or a cubin.
    Elf,
    Ptx,
    Fatbin,
    Bitcode,
    /// Images for several devices, perhaps compressed.
    Bundle,
    Unknown,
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
            _ if image.starts_with(&nvidia::FATBIN_MAGIC) => Self::Fatbin,
            _ if nvidia::is_ptx(image) => Self::Ptx,
            _ => Self::Unknown,
        })
    }

    /// Why a reader of ELF files cannot use an image of this other format.
    pub(super) fn refusal(self) -> Error {
        match self {
            Self::Bitcode => error!(
                Unsupported,
                "the image is LLVM bitcode, which is not supported; compile it to a code object"
            ),
            Self::Ptx | Self::Fatbin => error!(
                InvalidBinary,
                "the image is PTX or a fatbin, which only NVIDIA GPUs can load"
            ),
            _ => error!(InvalidBinary, "the image is not an ELF file"),
        }
    }
}

/// The kinds of processor that an image has code for, as far as it says.
pub fn machines(image: &[u8]) -> Result<Vec<Machine>> {
    let machine = |image| match Format::of(image)? {
        Format::Ptx | Format::Fatbin => Ok(Machine::CUDA),
        Format::Elf => Machine::of(image),
        other => Err(other.refusal()),
    };
    if Format::of(image)? != Format::Bundle {
        return Ok(vec![machine(image)?]);
    }
    let bundle = bundle::Bundle::open(image)?;
    Ok(bundle.parts().flat_map(machine).collect())
}
