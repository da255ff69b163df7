//! AMDGPU code objects.
//!
//! The driver and the hardware go by the ELF flags and by each kernel's descriptor, and so does this
//! reader. Metadata adds only what those lack.

use std::collections::HashMap;

use super::hidden::{HIDDEN_BLOCK_BYTES, Hidden};
use super::metadata::{self, KernelMetadata, Metadata};
use super::{MACHINE, Target, loadable};
use crate::Result;
use crate::backend::HostBuffers;
use crate::error::{ensure, error};
use crate::image::{Elf, Export, Linkage, MAX_ARGUMENT_BYTES, Signature, number};
use crate::observe::openmp::Registers;

/// Earlier versions have no descriptors.
const OLDEST_VERSION: u8 = 3;
const FIRST_VERSION_WITH_HIDDEN_BLOCK: u8 = 5;
const MAX_ARGUMENT_ALIGNMENT: u32 = 4096;

/// The 64 bytes behind a kernel's `.kd` symbol.
struct Descriptor {
    group_memory: u32,
    private_memory: u32,
    /// Assemblers leave it 0 unless they are told.
    argument_bytes: u32,
    vector_registers: u32,
    reads_arguments: bool,
    wave_size: u32,
    dynamic_stack: bool,
}

impl Descriptor {
    fn read(bytes: &[u8]) -> Option<Self> {
        let word = |offset| number::<4>(bytes, offset).map(|word| word as u32);
        let properties = word(56)?;
        let has = |bit: u32| properties >> bit & 1 != 0;
        Some(Self {
            group_memory: word(0)?,
            private_memory: word(4)?,
            argument_bytes: word(8)?,
            // In blocks of at most 8.
            vector_registers: 8 * ((word(48)? & 0x3f) + 1),
            reads_arguments: has(3),
            wave_size: if has(10) { 32 } else { 64 },
            dynamic_stack: has(11),
        })
    }
}

/// What a launch needs to know about one kernel.
#[derive(Clone, Debug)]
pub struct KernelInfo {
    pub signature: Signature,
    pub hidden: Hidden,
    pub host_buffers: HostBuffers<bool>,
    /// How many bytes it may read, hidden arguments included. A caller can give it more.
    pub argument_bytes: usize,
    pub argument_alignment: usize,
    pub group_memory: u32,
    pub private_memory: u32,
    pub dynamic_stack: bool,
    pub max_group_size: u32,
    pub wave_size: u32,
    pub registers: Registers,
}

impl KernelInfo {
    fn new(
        name: &str,
        version: u8,
        descriptor: &[u8],
        metadata: Option<&KernelMetadata<'_>>,
    ) -> Result<Self> {
        let descriptor = Descriptor::read(descriptor).ok_or_else(|| {
            error!(
                InvalidBinary,
                "the descriptor of kernel {name:?} is cut short"
            )
        })?;
        let (is_described, empty) = (metadata.is_some(), KernelMetadata::default());
        let metadata = metadata.unwrap_or(&empty);
        let (listed, is_own) = (
            &metadata.arguments,
            |it: &&metadata::ArgumentMetadata<'_>| it.hidden_kind().is_none(),
        );
        let own = listed.iter().filter(is_own).map(|it| it.place());
        let mut signature = Signature::new(name, own.collect())?;

        let declared = descriptor.argument_bytes.max(metadata.argument_bytes) as usize;
        let ends = listed.iter().map(|it| it.place().end());
        let mut argument_bytes = ends.fold(declared, usize::max);
        let limit = MAX_ARGUMENT_BYTES + HIDDEN_BLOCK_BYTES;
        ensure!(
            argument_bytes <= limit,
            InvalidBinary,
            "kernel {name:?} takes {argument_bytes} bytes of arguments; the limit is \
             {MAX_ARGUMENT_BYTES}"
        );

        let hidden_starts = listed
            .iter()
            .filter(|it| !is_own(it))
            .map(|it| it.offset as usize);
        let is_complete = match hidden_starts.min() {
            Some(start) => start <= signature.size().next_multiple_of(8),
            None if listed.is_empty() => !descriptor.reads_arguments,
            None => declared <= signature.size().next_multiple_of(4),
        };
        let mut hidden = Hidden::listed_in(listed, &signature);
        let capacity = match hidden {
            Hidden::Block(start) => start,
            _ => MAX_ARGUMENT_BYTES,
        };
        signature.extend(capacity, is_complete);
        // Compiled code that has lost its metadata has them last. If these bytes are the kernel's
        // own after all, the caller's values replace them.
        if !is_described && version >= FIRST_VERSION_WITH_HIDDEN_BLOCK {
            let start = declared.checked_sub(HIDDEN_BLOCK_BYTES);
            hidden = start.map_or(Hidden::None, Hidden::Block);
        }
        if let Hidden::Block(start) = hidden {
            argument_bytes = argument_bytes.max(start + HIDDEN_BLOCK_BYTES);
        }

        let alignment = metadata.argument_alignment.min(MAX_ARGUMENT_ALIGNMENT);
        let lists = |kind| listed.iter().any(|it| it.hidden_kind() == Some(kind));
        Ok(Self {
            signature,
            hidden,
            host_buffers: HostBuffers {
                hostcall: lists("hostcall_buffer"),
                printf: lists("printf_buffer"),
            },
            argument_bytes,
            argument_alignment: alignment.next_power_of_two() as usize,
            group_memory: descriptor.group_memory,
            private_memory: descriptor.private_memory,
            // Only version 5 and later have the descriptor's bit.
            dynamic_stack: descriptor.dynamic_stack || metadata.dynamic_stack,
            max_group_size: match metadata.max_group_size {
                0 => u32::MAX,
                threads => threads,
            },
            wave_size: descriptor.wave_size,
            registers: Registers {
                scalar: metadata.scalar_registers,
                vector: metadata
                    .vector_registers
                    .unwrap_or(descriptor.vector_registers),
                scalar_spills: metadata.scalar_spills,
                vector_spills: metadata.vector_spills,
            },
        })
    }
}

/// A checked AMDGPU image.
#[derive(Debug)]
pub struct CodeObject {
    pub target: Target,
    pub version: u8,
    pub suits_old_runtimes: bool,
    /// By name, without the `.kd` of the descriptor's symbol. One that cannot be launched does not
    /// keep the others from running.
    pub kernels: HashMap<String, Result<KernelInfo>>,
    pub exports: HashMap<String, Export>,
    pub print_formats: Vec<Vec<u8>>,
}

impl CodeObject {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes, MACHINE, Linkage::Shared)?;
        let version = elf.abi_version().saturating_add(2);
        ensure!(
            version >= OLDEST_VERSION,
            InvalidBinary,
            "the image is a version {version} code object; rebuild it with -mcode-object-version=5"
        );
        let suits_old_runtimes = loadable::check(bytes)?;
        let exports = elf.exports()?;
        // Linking without LTO leaves one note per object file.
        let notes = elf.notes(metadata::NOTE_OWNER, metadata::NOTE_TYPE)?;
        let notes: Vec<_> = notes
            .into_iter()
            .map(Metadata::read)
            .collect::<Result<_>>()?;
        let described: HashMap<_, _> = (notes.iter().flat_map(|note| &note.kernels))
            .map(|it| (it.symbol.strip_suffix(".kd").unwrap_or(it.name), it))
            .collect();
        let kernel = |(name, descriptor): (String, &[u8])| {
            let info = KernelInfo::new(&name, version, descriptor, described.get(&*name).copied());
            (name, info)
        };
        let named = notes.iter().find_map(|note| note.target);
        Ok(Self {
            target: Target::from_flags(elf.flags(), version, named),
            version,
            suits_old_runtimes,
            kernels: elf
                .variables_ending_in(".kd")?
                .into_iter()
                .map(kernel)
                .collect(),
            exports,
            print_formats: (notes.iter().flat_map(|note| &note.print_formats))
                .map(|format| format.to_vec())
                .collect(),
        })
    }
}
