//! Checks that an image is a whole ELF file, and lists what it exports.

use std::collections::HashMap;
use std::fmt;
use std::mem::offset_of;

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as Le, SymbolIndex};

use super::Format;
use crate::error::{ensure, error};
use crate::{Error, Result};

type Header = FileHeader64<Le>;

/// The most symbol-name bytes an image may hold per byte of its own. Names share their tails, so
/// a broken table could otherwise cost time out of all proportion.
pub const MAX_NAME_SHARING: usize = 16;

/// The kind of processor an image was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine(pub u16);

impl Machine {
    #[cfg(target_arch = "x86_64")]
    pub const HOST: Self = Self(elf::EM_X86_64);
    #[cfg(target_arch = "aarch64")]
    pub const HOST: Self = Self(elf::EM_AARCH64);

    /// What an image says that it is for, if it starts as an ELF file does.
    pub fn of(image: &[u8]) -> Option<Self> {
        let number = super::number::<2>(image, offset_of!(Header, e_machine))?;
        image
            .starts_with(&elf::ELFMAG)
            .then_some(Self(number as u16))
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            elf::EM_X86_64 => formatter.write_str("an x86-64 CPU"),
            elf::EM_AARCH64 => formatter.write_str("an AArch64 CPU"),
            other => write!(formatter, "ELF machine {other}"),
        }
    }
}

/// How a driver loads an ELF file.
#[derive(Clone, Copy, PartialEq)]
pub enum Linkage {
    /// By its segments and its dynamic symbols.
    Shared,
    /// By its sections. The text says what such a file is called, and how one is made.
    Executable(&'static str),
}

/// What a name in the dynamic symbol table stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    Function,
    Variable { size: usize },
}

/// A shared object whose segments and sections all lie inside it.
pub struct Elf<'a> {
    bytes: &'a [u8],
    linkage: Linkage,
    header: &'a Header,
    sections: SectionTable<'a, Header>,
}

fn broken(cause: object::Error) -> Error {
    error!(InvalidBinary, "the image is truncated or corrupt: {cause}")
}

impl<'a> Elf<'a> {
    /// Reads an image that is meant for `machine`.
    pub fn parse(bytes: &'a [u8], machine: Machine, linkage: Linkage) -> Result<Self> {
        ensure!(
            Format::of(bytes)? == Format::Elf,
            InvalidBinary,
            "the image is not an ELF file"
        );
        let header = Header::parse(bytes).map_err(broken)?;
        header.endian().map_err(broken)?;
        let built_for = Machine(header.e_machine(Le));
        ensure!(
            built_for == machine,
            InvalidBinary,
            "the image is for {built_for}, which the device is not"
        );
        let (linked, remedy) = match linkage {
            Linkage::Executable(remedy) => (elf::ET_EXEC, remedy),
            Linkage::Shared => (elf::ET_DYN, "a shared object; link it with -shared"),
        };
        ensure!(
            header.e_type(Le) == linked,
            InvalidBinary,
            "the image is not {remedy}"
        );
        let sections = header.sections(Le, bytes).map_err(broken)?;
        let elf = Self {
            bytes,
            linkage,
            header,
            sections,
        };
        let image_end = elf.check_segments()?;
        // An executable without code or data has no segment.
        let is_empty = match linkage {
            Linkage::Executable(_) => elf.sections.is_empty(),
            Linkage::Shared => image_end == 0,
        };
        ensure!(!is_empty, InvalidBinary, "the image has nothing to load");
        elf.check_sections(image_end)?;
        Ok(elf)
    }

    /// For a file that a backend has accepted, whatever it is for.
    pub(super) fn parse_any(bytes: &'a [u8]) -> Result<Self> {
        let header = Header::parse(bytes).map_err(broken)?;
        let linkage = match header.e_type(Le) {
            elf::ET_EXEC => Linkage::Executable("an executable"),
            _ => Linkage::Shared,
        };
        Self::parse(bytes, Machine(header.e_machine(Le)), linkage)
    }

    /// Returns the address at which the loaded image ends.
    fn check_segments(&self) -> Result<u64> {
        let mut image_end = 0;
        for segment in self
            .header
            .program_headers(Le, self.bytes)
            .map_err(broken)?
        {
            ensure!(
                segment.data(Le, self.bytes).is_ok(),
                InvalidBinary,
                "the image is truncated: a segment lies outside its {} bytes",
                self.bytes.len()
            );
            if segment.p_type(Le) == elf::PT_LOAD {
                let size = segment.p_memsz(Le);
                let end = segment.p_vaddr(Le).checked_add(size);
                let end = end
                    .filter(|_| segment.p_filesz(Le) <= size)
                    .ok_or_else(|| {
                        error!(
                            InvalidBinary,
                            "the image is corrupt: a segment has a bad size"
                        )
                    })?;
                image_end = image_end.max(end);
            }
        }
        Ok(image_end)
    }

    /// Sections must lie inside the file, and their relocations inside the loaded image.
    fn check_sections(&self, image_end: u64) -> Result<()> {
        let symbols = self.sections.symbols(Le, self.bytes, elf::SHT_DYNSYM);
        let symbol_count = symbols.map_err(broken)?.len().max(1);
        let mut section_bytes = 0;
        for section in self.sections.iter() {
            if self.linkage != Linkage::Shared {
                // Its sections may share bytes, and those for group memory have none in the file.
                let has_bytes = !(elf::SHT_LOPROC..=elf::SHT_HIPROC).contains(&section.sh_type(Le))
                    || section.sh_flags(Le) & u64::from(elf::SHF_ALLOC) == 0;
                if has_bytes {
                    section.data(Le, self.bytes).map_err(broken)?;
                }
                continue;
            }
            section_bytes += section.data(Le, self.bytes).map_err(broken)?.len();
            ensure!(
                section_bytes <= self.bytes.len(),
                InvalidBinary,
                "the image is corrupt: its sections overlap"
            );
            let is_loaded = section.sh_flags(Le) & u64::from(elf::SHF_ALLOC) != 0;
            let relocations = section.rela(Le, self.bytes).map_err(broken)?;
            for relocation in relocations.filter(|_| is_loaded).map_or(&[][..], |r| r.0) {
                ensure!(
                    relocation.r_offset(Le) < image_end
                        && (relocation.r_sym(Le, false) as usize) < symbol_count,
                    InvalidBinary,
                    "the image is corrupt: a relocation points outside it"
                );
            }
        }
        Ok(())
    }

    pub fn abi_version(&self) -> u8 {
        self.header.e_ident.abi_version
    }

    pub fn flags(&self) -> u32 {
        self.header.e_flags(Le)
    }

    /// The functions and variables that the image defines for others.
    pub fn exports(&self) -> Result<HashMap<String, Export>> {
        let symbols = self.sections.symbols(Le, self.bytes, elf::SHT_DYNSYM);
        let symbols = symbols.map_err(broken)?;
        let mut exports = HashMap::new();
        let mut name_bytes = 0;
        for (index, symbol) in symbols.enumerate() {
            let name = symbols.symbol_name(Le, symbol).map_err(broken)?;
            name_bytes += name.len();
            ensure!(
                name_bytes <= self.bytes.len() * MAX_NAME_SHARING,
                InvalidBinary,
                "the image is corrupt: its symbol names overlap"
            );
            let export = match symbol.st_type() {
                _ if index == SymbolIndex(0) || symbol.is_undefined(Le) => continue,
                elf::STT_FUNC | elf::STT_GNU_IFUNC => Export::Function,
                elf::STT_OBJECT => Export::Variable {
                    size: symbol.st_size(Le) as usize,
                },
                _ => continue,
            };
            exports.insert(String::from_utf8_lossy(name).into_owned(), export);
        }
        Ok(exports)
    }

    /// The initial contents of the exported variables whose names end in `suffix`, by the rest of
    /// their names.
    pub fn variables_ending_in(&self, suffix: &str) -> Result<HashMap<String, &'a [u8]>> {
        let table = match self.linkage {
            Linkage::Executable(_) => elf::SHT_SYMTAB,
            Linkage::Shared => elf::SHT_DYNSYM,
        };
        let symbols = self.sections.symbols(Le, self.bytes, table);
        let symbols = symbols.map_err(broken)?;
        let mut found = HashMap::new();
        for (index, symbol) in symbols.enumerate() {
            let name = symbols.symbol_name(Le, symbol).map_err(broken)?;
            if let Some(stem) = name.strip_suffix(suffix.as_bytes())
                && let Some(section) = symbols.symbol_section(Le, symbol, index).map_err(broken)?
            {
                let section = self.sections.section(section).map_err(broken)?;
                let start = symbol.st_value(Le).wrapping_sub(section.sh_addr(Le)) as usize;
                let rest = section.data(Le, self.bytes).map_err(broken)?.get(start..);
                let contents = rest.and_then(|rest| rest.get(..symbol.st_size(Le) as usize));
                found.extend(
                    contents.map(|bytes| (String::from_utf8_lossy(stem).into_owned(), bytes)),
                );
            }
        }
        Ok(found)
    }

    /// Where the entry of an imported function lies in the file, and an entry that defines the
    /// function at an absolute address instead.
    pub(super) fn definition(
        &self,
        name: &str,
        address: usize,
    ) -> Result<Option<(usize, Vec<u8>)>> {
        let symbols = self.sections.symbols(Le, self.bytes, elf::SHT_DYNSYM);
        let symbols = symbols.map_err(broken)?;
        let import = symbols.iter().find(|symbol| {
            symbol.is_undefined(Le) && symbols.symbol_name(Le, symbol) == Ok(name.as_bytes())
        });
        Ok(import.map(|import| {
            let mut defined = *import;
            // The dynamic loader looks a hidden symbol up in no other object.
            defined.st_other = elf::STV_HIDDEN;
            defined.st_shndx.set(Le, elf::SHN_ABS);
            defined.st_value.set(Le, address as u64);
            let at = std::ptr::from_ref(import).addr() - self.bytes.as_ptr().addr();
            (at, object::bytes_of(&defined).to_vec())
        }))
    }

    /// For each symbol that the dynamic loader would share among all copies of the image: where a
    /// byte of its entry lies in the file, and the value that makes it an ordinary weak one.
    pub fn unique_symbols(&self) -> Result<Vec<(usize, u8)>> {
        let symbols = self.sections.symbols(Le, self.bytes, elf::SHT_DYNSYM);
        let symbols = symbols.map_err(broken)?;
        let unique = symbols
            .iter()
            .filter(|it| it.st_bind() == elf::STB_GNU_UNIQUE);
        let patch = |symbol: &elf::Sym64<Le>| {
            let at = (&raw const symbol.st_info).addr() - self.bytes.as_ptr().addr();
            (at, elf::STB_WEAK << 4 | symbol.st_type())
        };
        Ok(unique.map(patch).collect())
    }

    /// The contents of each note with this owner and type.
    pub fn notes(&self, owner: &[u8], kind: u32) -> Result<Vec<&'a [u8]>> {
        let mut found = Vec::new();
        for section in self.sections.iter() {
            for note in section
                .notes(Le, self.bytes)
                .map_err(broken)?
                .into_iter()
                .flatten()
            {
                let note = note.map_err(broken)?;
                if note.name() == owner && note.n_type(Le) == kind {
                    found.push(note.desc());
                }
            }
        }
        Ok(found)
    }
}
