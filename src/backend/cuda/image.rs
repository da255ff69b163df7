//! The three forms of NVIDIA code. The driver is given no size, so each must end inside its bytes.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use memchr::memmem;

use crate::error::error;
use crate::image::{Bitcode, Compiler, Elf, Linkage, Machine, number};
use crate::{Error, Result};

const MACHINE: Machine = Machine(object::elf::EM_CUDA);
const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const FATBIN_HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 48;
const ENTRY_PROCESSOR_OFFSET: usize = 28;
const ENTRY_FLAGS_OFFSET: usize = 40;
const ENTRY_IS_FOR_ONE_PROCESSOR: usize = 0x10_0000;
const ENTRY_IS_FOR_ONE_FAMILY: usize = 0x20_0000;
/// With LZ4 or with Zstandard.
const ENTRY_IS_COMPRESSED: usize = 0x2000 | 0x8000;
/// Cubins up to this ELF ABI version have the processor in the first byte of their flags, and
/// those of the next in the second.
const LAST_NARROW_ABI_VERSION: u8 = 7;

/// A compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Processor {
    pub major: u32,
    pub minor: u32,
}

impl fmt::Display for Processor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sm_{}{}", self.major, self.minor)
    }
}

/// Which processors run code, besides the one that it was built for.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Itself,
    LaterMinors,
    AllLater,
}

/// What one cubin or PTX text was built for.
#[derive(Clone, Copy)]
struct Code {
    processor: Processor,
    reach: Reach,
}

impl Code {
    /// `number` is the one in a name such as `sm_90`.
    fn new(number: u32, reach: Reach) -> Option<Self> {
        let (major, minor) = (number / 10, number % 10);
        let processor = Processor { major, minor };
        (number != 0).then_some(Self { processor, reach })
    }

    fn runs_on(self, device: Processor) -> bool {
        match self.reach {
            Reach::Itself => device == self.processor,
            Reach::LaterMinors => device >= self.processor && device.major == self.processor.major,
            Reach::AllLater => device >= self.processor,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.reach == Reach::Itself { "a" } else { "" };
        write!(formatter, "{}{suffix}", self.processor)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Fatbin,
    Ptx,
    /// Or something that is no image of ours.
    Cubin,
}

impl Format {
    fn of(bytes: &[u8]) -> Self {
        match Machine::of(bytes) {
            None if bytes.starts_with(&FATBIN_MAGIC) => Self::Fatbin,
            None if is_ptx(bytes) => Self::Ptx,
            _ => Self::Cubin,
        }
    }
}

pub(super) fn recognises(bytes: &[u8]) -> bool {
    Format::of(bytes) != Format::Cubin || Machine::of(bytes) == Some(MACHINE)
}

/// A whole cubin, PTX text or fatbin.
pub struct NvidiaImage<'a> {
    bytes: &'a [u8],
    format: Format,
    /// One for each part. `None` if its header is newer than this code.
    code: Vec<Option<Code>>,
    /// The parts that are not compressed.
    plain: Vec<&'a [u8]>,
}

impl<'a> NvidiaImage<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let format = Format::of(bytes);
        let (code, plain) = match format {
            Format::Fatbin => fatbin(bytes)
                .ok_or_else(|| error!(InvalidBinary, "the fatbin is truncated or corrupt"))?,
            Format::Ptx => (vec![ptx_code(bytes)], vec![bytes]),
            _ => (vec![cubin_code(bytes)?], vec![bytes]),
        };
        Ok(Self {
            bytes,
            format,
            code,
            plain,
        })
    }

    pub fn is_compressed(&self) -> bool {
        self.plain.len() < self.code.len()
    }

    /// Whether its kernels may call the driver's `printf`.
    pub fn may_print(&self) -> bool {
        let names = |part: &&[u8], name| memmem::find(part, name).is_some();
        let prints = |part| names(part, b"vprintf".as_slice()) || names(part, b"__assertfail");
        self.is_compressed() || self.plain.iter().any(prints)
    }

    /// A copy that is aligned for the driver's structs, and ends in a zero for its text reader.
    pub fn terminated(&self) -> Vec<u64> {
        let bytes = match self.format {
            Format::Ptx => without_byte_order_mark(self.bytes),
            _ => self.bytes,
        };
        let (words, rest) = bytes.as_chunks();
        let last = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
        let words = words.iter().copied().chain([last]);
        words.map(u64::from_ne_bytes).collect()
    }

    /// Fails if its headers show that it cannot run on `device`.
    pub fn check(&self, device: Processor) -> Result<()> {
        if self
            .code
            .iter()
            .any(|code| code.is_none_or(|it| it.runs_on(device)))
        {
            return Ok(());
        }
        let mut names: Vec<_> = self.code.iter().flatten().map(Code::to_string).collect();
        names.dedup();
        Err(error!(
            InvalidBinary,
            "the image targets {} but the device is {device}; \
             rebuild it with --offload-arch={device}",
            names.join(", ")
        ))
    }

    /// The processor of a cubin, which the driver takes as it is.
    pub fn machine_code_for(&self) -> Option<Processor> {
        let code = self
            .code
            .first()?
            .filter(|_| self.format == Format::Cubin)?;
        Some(code.processor)
    }

    /// Words the driver's refusal to load it.
    pub fn refusal(&self, device: Processor, cause: &Error, log: &str) -> Error {
        if let Err(mismatch) = self.check(device) {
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

fn cubin_code(bytes: &[u8]) -> Result<Option<Code>> {
    let elf = Elf::parse(
        bytes,
        MACHINE,
        Linkage::Executable("a linked cubin; link it with nvlink"),
    )?;
    let flags = elf.flags();
    let (number, is_specific) = match elf.abi_version() {
        version if version <= LAST_NARROW_ABI_VERSION => (flags & 0xff, flags & 0x800 != 0),
        version if version == LAST_NARROW_ABI_VERSION + 1 => (flags >> 8 & 0xff, flags & 8 != 0),
        _ => return Ok(None),
    };
    let reach = if is_specific {
        Reach::Itself
    } else {
        Reach::LaterMinors
    };
    Ok(Code::new(number, reach))
}

/// What each part is for, and those that are not compressed.
type Parts<'a> = (Vec<Option<Code>>, Vec<&'a [u8]>);

fn fatbin(bytes: &[u8]) -> Option<Parts<'_>> {
    const PTX: usize = 1;
    const CUBIN: usize = 2;
    let header = number::<2>(bytes, 6).filter(|&size| size >= FATBIN_HEADER_BYTES)?;
    let size = number::<8>(bytes, 8).filter(|&size| size > 0)?;
    let mut entries = bytes.get(header..)?.get(..size)?;
    let (mut code, mut plain) = (Vec::new(), Vec::new());
    while !entries.is_empty() {
        let header = number::<4>(entries, 4).filter(|&size| size >= ENTRY_HEADER_BYTES)?;
        let flags = number::<8>(entries, ENTRY_FLAGS_OFFSET)?;
        let processor = number::<4>(entries, ENTRY_PROCESSOR_OFFSET)? as u32;
        let reach = match number::<2>(entries, 0)? {
            _ if flags & ENTRY_IS_FOR_ONE_PROCESSOR != 0 => Some(Reach::Itself),
            PTX if flags & ENTRY_IS_FOR_ONE_FAMILY == 0 => Some(Reach::AllLater),
            PTX | CUBIN => Some(Reach::LaterMinors),
            _ => None,
        };
        code.push(reach.and_then(|reach| Code::new(processor, reach)));
        let size = number::<8>(entries, 8)?;
        let part;
        (part, entries) = entries.get(header..)?.split_at_checked(size)?;
        plain.extend((flags & ENTRY_IS_COMPRESSED == 0).then_some(part));
    }
    Some((code, plain))
}

fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// PTX starts with its version, after any comments.
fn is_ptx(bytes: &[u8]) -> bool {
    skip_comments(without_byte_order_mark(bytes)).starts_with(b".version")
}

/// The processor on the line that must follow the version.
fn ptx_code(bytes: &[u8]) -> Option<Code> {
    let version = skip_comments(without_byte_order_mark(bytes)).strip_prefix(b".version")?;
    let is_in_number = |byte: &&u8| byte.is_ascii_digit() || **byte == b'.';
    let version = version.trim_ascii_start();
    let rest = skip_comments(&version[version.iter().take_while(is_in_number).count()..]);
    ptx_target(rest.strip_prefix(b".target")?.trim_ascii_start())
}

fn ptx_target(name: &[u8]) -> Option<Code> {
    let name = name.strip_prefix(b"sm_")?;
    let (digits, suffix) = name.split_at(name.iter().take_while(|it| it.is_ascii_digit()).count());
    let reach = match suffix.first() {
        Some(b'a') => Reach::Itself,
        Some(b'f') => Reach::LaterMinors,
        _ => Reach::AllLater,
    };
    Code::new(str::from_utf8(digits).ok()?.parse().ok()?, reach)
}

/// Keeps the module's own processor and version of PTX if the device can run them, since its
/// producer knew both. The driver compiles the text for later GPUs.
pub fn ptx_compiler(bitcode: &Bitcode, device: Processor) -> Compiler {
    /// Every supported driver takes this version, and it reaches up to this processor.
    const COMMON: (u32, Processor) = (80, Processor { major: 9, minor: 0 });
    let version = |feature: &String| feature.strip_prefix("+ptx")?.parse::<u32>().ok();
    let version = bitcode.features.iter().filter_map(version).max();
    let runs = |name: &&String| ptx_target(name.as_bytes()).is_some_and(|it| it.runs_on(device));
    let own = version.filter(|&it| it >= COMMON.0);
    let (version, processor) = match own.zip(bitcode.processors.iter().rfind(runs)) {
        Some((version, processor)) => (version, processor.clone()),
        None => (COMMON.0, device.min(COMMON.1).to_string()),
    };
    Compiler::back_end(&[
        "--target=nvptx64-nvidia-cuda",
        "-nogpulib",
        &format!("-march={processor}"),
        &format!("--cuda-feature=+ptx{version}"),
    ])
}

fn skip_comments(mut text: &[u8]) -> &[u8] {
    loop {
        let (comment, end): (_, &[u8]) = match text.trim_ascii_start() {
            [b'/', b'/', comment @ ..] => (comment, b"\n"),
            [b'/', b'*', comment @ ..] => (comment, b"*/"),
            code => return code,
        };
        let Some(length) = memmem::find(comment, end) else {
            return &[];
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
    fn ptx_reaches_as_far_as_its_target_says() {
        let fits = |target: &str| {
            let text = format!(".version 8.8 // x\r\n/* y */ .target {target}, debug\n");
            let image = NvidiaImage::parse(text.as_bytes()).unwrap();
            [(9, 0), (10, 0), (10, 3), (12, 0)]
                .map(|(major, minor)| u8::from(image.check(Processor { major, minor }).is_ok()))
        };
        assert_eq!(fits("sm_100"), [0, 1, 1, 1]);
        assert_eq!(fits("sm_100f"), [0, 1, 1, 0]);
        assert_eq!(fits("sm_100a"), [0, 1, 0, 0]);
        assert_eq!(fits("something_new"), [1, 1, 1, 1]);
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
