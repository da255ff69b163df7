//! Checks the tables that the HSA runtime's loader follows without looking.

use std::ops::Range;

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};

use crate::error::error;
use crate::image::MAX_NAME_SHARING;
use crate::{Error, Result};

type Header = FileHeader64<Le>;
type Section = SectionHeader64<Le>;

/// How far a segment may reach beyond its contents: more than any linker pads.
const MAX_PADDING: u64 = 2 << 20;
/// The type that kernels' symbols had before descriptors.
const OLD_KERNEL: u8 = 10;
const DESCRIPTOR_BYTES: u64 = 64;
// The relocations that write eight bytes.
const ABSOLUTE_64: u32 = 3;
const RELATIVE_64: u32 = 13;

/// What is wrong with an image.
struct Damage(String);

impl From<object::Error> for Damage {
    fn from(cause: object::Error) -> Self {
        Self(cause.to_string())
    }
}

impl From<Damage> for Error {
    fn from(Damage(what): Damage) -> Self {
        error!(InvalidBinary, "the image is corrupt: {what}")
    }
}

type Checked<T = ()> = std::result::Result<T, Damage>;

fn require(holds: bool, otherwise: &str) -> Checked {
    holds.then_some(()).ok_or_else(|| Damage(otherwise.into()))
}

fn span(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

fn holds(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn addresses(section: &Section) -> Range<u64> {
    span(section.sh_addr(Le), section.sh_size(Le))
}

fn is_loaded(section: &Section) -> bool {
    section.sh_flags(Le) & u64::from(elf::SHF_ALLOC | elf::SHF_TLS) == u64::from(elf::SHF_ALLOC)
}

struct Tables<'a> {
    bytes: &'a [u8],
    segments: &'a [ProgramHeader64<Le>],
    sections: SectionTable<'a, Header>,
    /// The addresses of the loaded segments, in rising order.
    loaded: Vec<Range<u64>>,
}

/// The image has passed [`crate::image::Elf::parse`]. Returns whether it also has the notes and the
/// full symbol table, which old runtimes take for granted.
pub fn check(bytes: &[u8]) -> Result<bool> {
    let tables = Tables::read(bytes)?;
    tables.check_segments()?;
    tables.check_dynamic_table()?;
    tables.check_sections()?;
    Ok(tables.count(elf::SHT_NOTE) > 0 && tables.count(elf::SHT_SYMTAB) > 0)
}

impl<'a> Tables<'a> {
    fn read(bytes: &'a [u8]) -> Checked<Self> {
        let header = Header::parse(bytes)?;
        let segments = header.program_headers(Le, bytes)?;
        let loads = segments.iter().filter(|it| it.p_type(Le) == elf::PT_LOAD);
        let loaded: Vec<_> = loads
            .map(|it| span(it.p_vaddr(Le), it.p_memsz(Le)))
            .collect();
        let are_in_order = loaded.is_sorted_by(|a, b| a.end <= b.start);
        require(are_in_order, "its segments overlap or are out of order")?;
        let is_congruent = |it: &ProgramHeader64<Le>| {
            let distance = it.p_vaddr(Le).wrapping_sub(it.p_offset(Le));
            it.p_type(Le) != elf::PT_LOAD || distance.is_multiple_of(it.p_align(Le).max(1))
        };
        require(segments.iter().all(is_congruent), "a segment is misaligned")?;
        let is_whole = |it: &ProgramHeader64<Le>| {
            let (offset, size) = it.file_range(Le);
            span(offset, size).end <= bytes.len() as u64
        };
        require(
            segments.iter().all(is_whole),
            "a segment ends after it does",
        )?;
        Ok(Self {
            bytes,
            segments,
            sections: header.sections(Le, bytes)?,
            loaded,
        })
    }

    /// The index of the loaded segment that holds all of a range.
    fn segment_of(&self, range: &Range<u64>) -> Option<usize> {
        let index = self.loaded.partition_point(|it| it.end < range.end);
        holds(self.loaded.get(index)?, range).then_some(index)
    }

    /// The loader takes and clears all the memory from the first segment to the last.
    fn check_segments(&self) -> Checked {
        let mut used_until: Vec<_> = self.loaded.iter().map(|it| it.start).collect();
        for section in self.sections.iter().filter(|it| is_loaded(it)) {
            let range = addresses(section);
            match self.segment_of(&range) {
                Some(index) => used_until[index] = used_until[index].max(range.end),
                None => require(range.is_empty(), "a section lies outside its segments")?,
            }
        }
        let slack = MAX_PADDING + self.bytes.len() as u64;
        let mut segments = self.loaded.iter().zip(used_until);
        let are_tight = segments.all(|(range, used_until)| range.end - used_until <= slack);
        require(are_tight, "a segment is far larger than its sections")
    }

    fn check_dynamic_table(&self) -> Checked {
        for segment in self.segments {
            let entries = segment.dynamic(Le, self.bytes)?.unwrap_or_default();
            let entries = entries
                .iter()
                .take_while(|it| it.tag32(Le) != Some(elf::DT_NULL));
            let value = |tag| {
                entries
                    .clone()
                    .find(|it| it.tag32(Le) == Some(tag))
                    .map(|it| it.d_val(Le))
            };
            for (table, size) in [
                (elf::DT_SYMTAB, elf::DT_SYMENT),
                (elf::DT_STRTAB, elf::DT_STRSZ),
                (elf::DT_RELA, elf::DT_RELASZ),
                (elf::DT_HASH, elf::DT_NULL),
                (elf::DT_GNU_HASH, elf::DT_NULL),
            ] {
                let range = value(table).map(|start| span(start, value(size).unwrap_or(1)));
                let is_inside =
                    range.is_none_or(|it| it.is_empty() || self.segment_of(&it).is_some());
                require(is_inside, "its dynamic table points outside it")?;
            }
        }
        Ok(())
    }

    fn count(&self, kind: u32) -> usize {
        self.sections
            .iter()
            .filter(|it| it.sh_type(Le) == kind)
            .count()
    }

    fn check_sections(&self) -> Checked {
        let has_tables = self.count(elf::SHT_DYNSYM) == 1 && self.count(elf::SHT_SYMTAB) <= 1;
        require(has_tables, "it needs exactly one table of dynamic symbols")?;
        for (index, section) in self.sections.enumerate() {
            let kind = section.sh_type(Le);
            require(
                (kind == elf::SHT_NULL) == (index.0 == 0),
                "a section has no type",
            )?;
            require(
                (section.sh_name(Le) as usize) < self.names_size()?,
                "a section has no name",
            )?;
            let (offset, size) = section.file_range(Le).unwrap_or_default();
            let is_whole = span(offset, size).end <= self.bytes.len() as u64;
            require(is_whole, "a section ends after it does")?;
            let alignment = section.sh_addralign(Le).max(1);
            let is_aligned = alignment.is_power_of_two() && u32::try_from(alignment).is_ok();
            require(is_aligned, "a section has an impossible alignment")?;
            match kind {
                elf::SHT_STRTAB => {
                    let ends = section
                        .data(Le, self.bytes)?
                        .last()
                        .is_none_or(|&it| it == 0);
                    require(ends, "a string table has no end")?;
                }
                elf::SHT_SYMTAB | elf::SHT_DYNSYM => self.check_symbols(section)?,
                elf::SHT_RELA => self.check_relocations(section)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn names_size(&self) -> Checked<usize> {
        let index = Header::parse(self.bytes)?.section_strings_index(Le, self.bytes)?;
        Ok(self.strings(self.sections.section(index)?)?.len())
    }

    fn strings(&self, strings: &Section) -> Checked<&'a [u8]> {
        require(
            strings.sh_type(Le) == elf::SHT_STRTAB,
            "a string table is missing",
        )?;
        Ok(strings.data(Le, self.bytes)?)
    }

    fn symbols_in(&self, table: &Section) -> Checked<&'a [elf::Sym64<Le>]> {
        let is_table = matches!(table.sh_type(Le), elf::SHT_SYMTAB | elf::SHT_DYNSYM)
            && table.sh_entsize(Le) == size_of::<elf::Sym64<Le>>() as u64
            && table.sh_size(Le) > 0;
        require(is_table, "a symbol table is missing")?;
        Ok(table.data_as_array(Le, self.bytes)?)
    }

    fn check_symbols(&self, table: &Section) -> Checked {
        let names = self.strings(self.sections.section(table.link(Le))?)?;
        let mut name_bytes = 0;
        for symbol in self.symbols_in(table)? {
            let name = names
                .get(symbol.st_name(Le) as usize..)
                .filter(|it| !it.is_empty());
            require(name.is_some(), "a symbol has no name")?;
            let index = symbol.st_shndx(Le);
            let is_variable = matches!(
                symbol.st_type(),
                elf::STT_OBJECT | elf::STT_COMMON | OLD_KERNEL
            );
            if !is_variable && [elf::SHN_UNDEF, elf::SHN_ABS].contains(&index) {
                continue;
            }
            let section = self.sections.section(object::SectionIndex(index.into()))?;
            if !is_variable {
                continue;
            }
            let name = name
                .and_then(|it| it.split(|&byte| byte == 0).next())
                .unwrap_or_default();
            name_bytes += name.len();
            require(
                name_bytes <= self.bytes.len() * MAX_NAME_SHARING,
                "its symbol names overlap",
            )?;
            let mut range = span(symbol.st_value(Le), symbol.st_size(Le));
            if name.ends_with(b".kd") {
                require(
                    section.sh_type(Le) == elf::SHT_PROGBITS,
                    "a kernel has no descriptor",
                )?;
                range.end = range.end.max(range.start.saturating_add(DESCRIPTOR_BYTES));
            }
            let is_inside = holds(&addresses(section), &range) && self.segment_of(&range).is_some();
            require(
                is_loaded(section) && is_inside,
                "a variable lies outside its section",
            )?;
        }
        Ok(())
    }

    fn check_relocations(&self, table: &Section) -> Checked {
        let symbols = self.symbols_in(self.sections.section(table.link(Le))?)?;
        let is_whole = (table.sh_info(Le) as usize) < self.sections.len()
            && table.sh_entsize(Le) == size_of::<elf::Rela64<Le>>() as u64;
        require(is_whole, "a table of relocations is damaged")?;
        for relocation in table.data_as_array::<elf::Rela64<Le>, _>(Le, self.bytes)? {
            // The rest are a record of what the linker has done.
            let is_applied = table.sh_info(Le) == 0;
            let size = match relocation.r_type(Le, false) {
                ABSOLUTE_64 | RELATIVE_64 => 8,
                _ => 4,
            };
            let target = span(relocation.r_offset(Le), size);
            let is_inside = (relocation.r_sym(Le, false) as usize) < symbols.len()
                && (!is_applied || self.segment_of(&target).is_some());
            require(is_inside, "a relocation points outside it")?;
        }
        Ok(())
    }
}
