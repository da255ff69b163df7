//! The containers in which clang keeps images for several devices.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use ruzstd::decoding::{DEFAULT_MAX_WINDOW_SIZE, StreamingDecoder};

use super::{MAX_IMAGE_BYTES, number};
use crate::Result;
use crate::error::{ensure, error};

/// What HIP's compilers write.
const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// What `llvm-offload-binary` writes. Several may follow each other.
const BINARY_MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];
const BINARY_ENTRY_BYTES: usize = 40;

pub(super) fn has_magic(image: &[u8]) -> bool {
    let magics = [BUNDLE_MAGIC, COMPRESSED_MAGIC, BINARY_MAGIC];
    magics.iter().any(|magic| image.starts_with(magic))
}

/// A container whose parts all lie inside it.
pub struct Bundle<'a> {
    bytes: Cow<'a, [u8]>,
    parts: Vec<Range<usize>>,
}

impl<'a> Bundle<'a> {
    pub fn open(image: &'a [u8]) -> Result<Self> {
        let bytes = match image.starts_with(COMPRESSED_MAGIC) {
            true => Cow::Owned(decompress(image)?),
            false => Cow::Borrowed(image),
        };
        let parts = match bytes.starts_with(BUNDLE_MAGIC) {
            true => bundle_parts(&bytes),
            false => binary_parts(&bytes),
        };
        // Parts that shared their bytes could take any time to check.
        let fits = |parts: &Vec<Range<usize>>| {
            parts.iter().all(|part| part.end <= bytes.len())
                && parts.iter().map(Range::len).sum::<usize>() <= bytes.len()
        };
        let mut parts = parts.filter(fits).ok_or_else(corrupt)?;
        // HIP's bundles have an empty one for the host.
        parts.retain(|part| !part.is_empty());
        Ok(Self { bytes, parts })
    }

    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().map(|part| &self.bytes[part.clone()])
    }

    /// The part with this index among [`Bundle::parts`].
    pub fn into_part(self, index: usize) -> Cow<'a, [u8]> {
        let part = self.parts[index].clone();
        match self.bytes {
            Cow::Borrowed(bytes) => Cow::Borrowed(&bytes[part]),
            Cow::Owned(bytes) => Cow::Owned(bytes[part].to_vec()),
        }
    }
}

fn corrupt() -> crate::Error {
    error!(InvalidBinary, "the offload bundle is truncated or corrupt")
}

/// The range that an offset, counted from `base`, and the size behind it describe.
fn range_at(bytes: &[u8], at: usize, base: usize) -> Option<Range<usize>> {
    let start = base.checked_add(number::<8>(bytes, at)?)?;
    Some(start..start.checked_add(number::<8>(bytes, at + 8)?)?)
}

fn bundle_parts(bytes: &[u8]) -> Option<Vec<Range<usize>>> {
    let count = number::<8>(bytes, BUNDLE_MAGIC.len())?;
    let mut entry = BUNDLE_MAGIC.len() + 8;
    let mut next = || {
        let (part, name_bytes) = (range_at(bytes, entry, 0)?, number::<8>(bytes, entry + 16)?);
        entry = (entry + 24).checked_add(name_bytes)?;
        Some(part)
    };
    (0..count).map(|_| next()).collect()
}

fn binary_parts(bytes: &[u8]) -> Option<Vec<Range<usize>>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(rest) = bytes.get(start..).filter(|it| it.starts_with(BINARY_MAGIC)) {
        let binary = rest.get(..number::<8>(rest, 8)?)?;
        // Version 1 has one entry, and gives its size where later versions give their number.
        let count = match number::<4>(binary, 4)? {
            1 => 1,
            _ => number::<8>(binary, 24)?,
        };
        let entries = binary.get(number::<8>(binary, 16)?..)?;
        for index in 0..count {
            parts.push(range_at(entries, index * BINARY_ENTRY_BYTES + 24, start)?);
        }
        start = (start + binary.len()).next_multiple_of(8);
    }
    (start > 0).then_some(parts)
}

fn decompress(image: &[u8]) -> Result<Vec<u8>> {
    const ZLIB: usize = 0;
    const ZSTANDARD: usize = 1;
    let (size, header_bytes) = match number::<2>(image, 4).ok_or_else(corrupt)? {
        1 => (number::<4>(image, 8), 20),
        2 => (number::<4>(image, 12), 24),
        3 => (number::<8>(image, 16), 32),
        other => {
            return Err(error!(
                InvalidBinary,
                "the compressed bundle has version {other}; this library reads versions 1 to 3"
            ));
        }
    };
    let (size, packed) = size.zip(image.get(header_bytes..)).ok_or_else(corrupt)?;
    ensure!(
        size <= MAX_IMAGE_BYTES,
        InvalidSize,
        "the compressed bundle holds {size} bytes; the limit is {MAX_IMAGE_BYTES}"
    );
    let unpacked = match number::<2>(image, 6) {
        Some(ZLIB) => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, size).ok(),
        Some(ZSTANDARD) => {
            let (window, mut bytes) = (DEFAULT_MAX_WINDOW_SIZE.max(size as u64), Vec::new());
            let decoder = StreamingDecoder::new_with_max_window_size(packed, window).ok();
            let read = decoder.and_then(|it| it.take(size as u64 + 1).read_to_end(&mut bytes).ok());
            read.map(|_| bytes)
        }
        _ => None,
    };
    unpacked
        .filter(|bytes| bytes.len() == size)
        .ok_or_else(corrupt)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(entries: &[[usize; 2]], contents: &[u8]) -> Vec<u8> {
        let words = entries.iter().flat_map(|&[offset, size]| [offset, size, 0]);
        let words = [entries.len()].into_iter().chain(words);
        let table: Vec<_> = words.flat_map(usize::to_le_bytes).collect();
        [BUNDLE_MAGIC, &table, contents].concat()
    }

    #[test]
    fn zlib_and_the_first_header_are_read() {
        let plain = bundle(&[[0, 0], [80, 3]], b"abc");
        let packed = miniz_oxide::deflate::compress_to_vec_zlib(&plain, 6);
        let with_size = |size: usize| {
            let size = (size as u32).to_le_bytes();
            [COMPRESSED_MAGIC, &[1, 0, 0, 0], &size, &[0; 8], &packed].concat()
        };
        let image = with_size(plain.len());
        assert_eq!(&*Bundle::open(&image).unwrap().into_part(0), b"abc");
        assert!(Bundle::open(&with_size(plain.len() - 1)).is_err());
    }

    #[test]
    fn parts_must_lie_inside_and_apart() {
        for entries in [&[[50, 99]][..], &[[usize::MAX, 2]], &[[0, 70], [0, 70]]] {
            assert!(Bundle::open(&bundle(entries, b"abc")).is_err());
        }
    }
}
