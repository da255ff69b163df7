//! The three forms of NVIDIA code. The driver is given no size, so each must end inside its bytes.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use memchr::memmem;

use super::{Elf, MAX_IMAGE_BYTES, Machine, number};
use crate::error::error;
use crate::{Error, Result};

const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const FATBIN_HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 48;
const ENTRY_FLAGS_OFFSET: usize = 40;
/// With LZ4 or with Zstandard.
const ENTRY_IS_COMPRESSED: usize = 0x2000 | 0x8000;
/// Cubins up to this ELF ABI version have the processor in the first byte of their flags, and
/// those of the next in the second.
const LAST_NARROW_ABI_VERSION: u8 = 7;

/// A compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    pub major: u32,
    pub minor: u32,
}

impl fmt::Display for Processor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sm_{}{}", self.major, self.minor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// Without a processor if its flags are newer than this code.
    Cubin(Option<Processor>),
    Ptx,
    Fatbin {
        is_compressed: bool,
    },
}

/// A whole cubin, PTX text or fatbin.
pub struct NvidiaImage<'a> {
    bytes: &'a [u8],
    form: Form,
    /// The parts that are not compressed.
    plain: Vec<&'a [u8]>,
}

impl<'a> NvidiaImage<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (form, plain) = match bytes {
            _ if bytes.len() > MAX_IMAGE_BYTES => (cubin(bytes)?, vec![bytes]),
            _ if bytes.starts_with(&FATBIN_MAGIC) => fatbin(bytes)
                .ok_or_else(|| error!(InvalidBinary, "the fatbin is truncated or corrupt"))?,
            _ if is_ptx(bytes) => (Form::Ptx, vec![bytes]),
            _ => (cubin(bytes)?, vec![bytes]),
        };
        Ok(Self { bytes, form, plain })
    }

    /// Whether bytes start like PTX or a fatbin, which are not ELF files.
    pub(super) fn resembles(bytes: &[u8]) -> bool {
        bytes.starts_with(&FATBIN_MAGIC) || is_ptx(bytes)
    }

    pub fn is_compressed(&self) -> bool {
        self.form
            == Form::Fatbin {
                is_compressed: true,
            }
    }

    /// A copy that is aligned for the driver's structs, and ends in a zero for its text reader.
    pub fn terminated(&self) -> Vec<u64> {
        let bytes = match self.form {
            Form::Ptx => without_byte_order_mark(self.bytes),
            _ => self.bytes,
        };
        let (words, rest) = bytes.as_chunks();
        let last = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
        let words = words.iter().copied().chain([last]);
        words.map(u64::from_ne_bytes).collect()
    }

    /// Whether it runs on `device`, or `None` if only the driver can say.
    pub fn verdict(&self, device: Processor) -> Option<Result<()>> {
        let Form::Cubin(Some(built_for)) = self.form else {
            return None;
        };
        let cannot_run = built_for.major != device.major || built_for.minor > device.minor;
        if cannot_run {
            return Some(Err(error!(
                InvalidBinary,
                "the image targets {built_for} but the device is {device}; \
                 rebuild it with --offload-arch={device}"
            )));
        }
        // Code for an earlier minor version may use features of that one alone.
        (built_for == device).then_some(Ok(()))
    }

    /// Words the driver's refusal to load it.
    pub fn refusal(&self, device: Processor, cause: &Error, log: &str) -> Error {
        if let Some(Err(mismatch)) = self.verdict(device) {
            return mismatch;
        }
        let log = match log.trim() {
            "" => Cow::from(""),
            log => format!(": {log:?}").into(),
        };
        error!(
            InvalidBinary,
            "the driver refused the image: {cause}{log}; \
             if it is for another GPU, rebuild it with --offload-arch={device}"
        )
    }

    /// Every name of the form `PREFIX…_PRIORITY`, by rising priority. Names stand as plain text in
    /// all three forms, so some may be of something else than a symbol. A compressed part is
    /// skipped, since it may show only some of its names.
    pub fn names_by_priority(&self, prefix: &str) -> Vec<&'a str> {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
        let finder = memmem::Finder::new(prefix);
        let (mut seen, mut names) = (HashSet::new(), Vec::new());
        for mut rest in self.plain.iter().copied() {
            while let Some(start) = finder.find(rest) {
                let length = rest[start..].iter().take_while(is_in_name).count();
                let name;
                (name, rest) = rest[start..].split_at(length.max(1));
                let name = str::from_utf8(name).unwrap_or_default();
                if let Some(Ok(priority)) = name.rsplit('_').next().map(str::parse::<u64>)
                    && seen.insert(name)
                {
                    names.push((priority, name));
                }
            }
        }
        names.sort_by_key(|&(priority, _)| priority);
        names.into_iter().map(|(_, name)| name).collect()
    }
}

fn cubin(bytes: &[u8]) -> Result<Form> {
    let elf = Elf::parse(bytes, Machine::CUDA)?;
    let number = match elf.abi_version() {
        version if version <= LAST_NARROW_ABI_VERSION => Some(elf.flags() & 0xff),
        version if version == LAST_NARROW_ABI_VERSION + 1 => Some(elf.flags() >> 8 & 0xff),
        _ => None,
    };
    let processor = |number| Processor {
        major: number / 10,
        minor: number % 10,
    };
    Ok(Form::Cubin(number.filter(|&n| n != 0).map(processor)))
}

fn fatbin(bytes: &[u8]) -> Option<(Form, Vec<&[u8]>)> {
    let header = number::<2>(bytes, 6).filter(|&size| size >= FATBIN_HEADER_BYTES)?;
    let size = number::<8>(bytes, 8).filter(|&size| size > 0)?;
    let (mut entries, mut is_compressed) = (bytes.get(header..)?.get(..size)?, false);
    let mut plain = Vec::new();
    while !entries.is_empty() {
        let header = number::<4>(entries, 4).filter(|&size| size >= ENTRY_HEADER_BYTES)?;
        let (flags, size) = (
            number::<8>(entries, ENTRY_FLAGS_OFFSET)?,
            number::<8>(entries, 8)?,
        );
        let part;
        (part, entries) = entries.get(header..)?.split_at_checked(size)?;
        match flags & ENTRY_IS_COMPRESSED {
            0 => plain.push(part),
            _ => is_compressed = true,
        }
    }
    Some((Form::Fatbin { is_compressed }, plain))
}

fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// PTX starts with its version, after any comments.
fn is_ptx(bytes: &[u8]) -> bool {
    let mut text = without_byte_order_mark(bytes);
    loop {
        let (comment, end): (_, &[u8]) = match text.trim_ascii_start() {
            [b'/', b'/', comment @ ..] => (comment, b"\n"),
            [b'/', b'*', comment @ ..] => (comment, b"*/"),
            code => return code.starts_with(b".version"),
        };
        let Some(length) = memmem::find(comment, end) else {
            return false;
        };
        text = &comment[length + end.len()..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_is_known_however_it_was_saved() {
        let saved = "\u{feff}//\r\n// by hand\r\n/* a\nb */ \t.version 8.0\r\n";
        let image = NvidiaImage::parse(saved.as_bytes()).unwrap();
        let bytes: Vec<_> = image
            .terminated()
            .iter()
            .flat_map(|w| w.to_ne_bytes())
            .collect();
        assert!(bytes.starts_with(b"//\r\n") && bytes.ends_with(&[0]));
        for other in ["// .version 8.0", "/* .version 8.0", "int main() {}", ""] {
            assert!(NvidiaImage::parse(other.as_bytes()).is_err(), "{other}");
        }
    }

    #[test]
    fn names_are_not_taken_from_compressed_parts() {
        let part = |flags: usize, text: &str| {
            let sizes = [ENTRY_HEADER_BYTES << 32, text.len(), 0, 0, 0, flags];
            [
                sizes.map(usize::to_le_bytes).as_flattened(),
                text.as_bytes(),
            ]
            .concat()
        };
        // LZ4 keeps the first name whole, and makes a reference of the second's prefix.
        let parts = [part(0x2011, "c_a_1 \x06\0b_2"), part(0x11, "c_x_3")].concat();
        let size = parts.len().to_le_bytes();
        let bytes = [&FATBIN_MAGIC[..], &[1, 0, 16, 0], &size, &parts].concat();
        let image = NvidiaImage::parse(&bytes).unwrap();
        assert!(image.is_compressed());
        assert_eq!(image.names_by_priority("c_"), ["c_x_3"]);
    }

    #[test]
    fn constructors_come_once_each_by_priority_and_then_as_written() {
        let text = ".version 8.0 c_late_65535 = f; c_b_101, c_a_101; c_late_65535 c_none c_x_7";
        let image = NvidiaImage::parse(text.as_bytes()).unwrap();
        assert_eq!(
            image.names_by_priority("c_"),
            ["c_x_7", "c_b_101", "c_a_101", "c_late_65535"]
        );
    }
}
