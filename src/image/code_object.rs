//! AMDGPU code objects, and the MessagePack metadata that describes their kernels.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Elf, Export, Machine, Parameter, Signature, Target};
use crate::Result;
use crate::error::{ensure, error};

const METADATA_NOTE: u32 = 32;
/// Real metadata nests five levels deep.
const MAX_METADATA_NESTING: usize = 32;
/// The ELF ABI version of code object v5, the first with today's hidden arguments.
const OLDEST_ABI_VERSION: u8 = 3;

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.target")]
    target: Option<&'a str>,
    #[serde(rename = "amdhsa.kernels", default, borrow)]
    kernels: Vec<KernelMetadata<'a>>,
}

#[derive(Deserialize)]
struct KernelMetadata<'a> {
    #[serde(rename = ".symbol")]
    symbol: &'a str,
    #[serde(rename = ".args", default, borrow)]
    arguments: Vec<ArgumentMetadata<'a>>,
    #[serde(rename = ".kernarg_segment_size")]
    argument_bytes: u32,
    #[serde(rename = ".kernarg_segment_align")]
    argument_alignment: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    group_memory: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    private_memory: u32,
    #[serde(rename = ".uses_dynamic_stack", default)]
    dynamic_stack: bool,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_group_size: u32,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
    #[serde(rename = ".vgpr_count")]
    vector_registers: u32,
}

#[derive(Deserialize)]
struct ArgumentMetadata<'a> {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: &'a str,
}

/// What a launch needs to know about one kernel.
#[derive(Clone, Debug)]
pub struct KernelInfo {
    pub signature: Signature,
    /// Where the hidden arguments start, if the kernel reads any.
    pub hidden_offset: Option<usize>,
    pub argument_alignment: usize,
    pub group_memory: u32,
    pub private_memory: u32,
    pub dynamic_stack: bool,
    pub max_group_size: u32,
    pub wave_size: u32,
    pub vector_registers: u32,
}

impl KernelInfo {
    fn new(name: &str, metadata: &KernelMetadata<'_>) -> Result<Self> {
        let explicit = metadata.arguments.iter();
        let parameters = explicit
            .filter(|argument| !argument.kind.starts_with("hidden_"))
            .map(|&ArgumentMetadata { offset, size, .. }| Parameter { offset, size });
        let signature = Signature::new(name, parameters.collect())?;
        let hidden_offset = signature.size().next_multiple_of(8);
        let (alignment, total) = (
            metadata.argument_alignment,
            metadata.argument_bytes as usize,
        );
        ensure!(
            alignment.is_power_of_two()
                && alignment <= 4096
                && total <= hidden_offset + CodeObject::HIDDEN_ARGUMENT_BYTES
                && matches!(metadata.wave_size, 32 | 64),
            InvalidBinary,
            "the metadata of kernel {name:?} is corrupt: {total} argument bytes aligned to \
             {alignment}, and waves of {}",
            metadata.wave_size
        );
        Ok(Self {
            signature,
            hidden_offset: (total > hidden_offset).then_some(hidden_offset),
            argument_alignment: alignment as usize,
            group_memory: metadata.group_memory,
            private_memory: metadata.private_memory,
            dynamic_stack: metadata.dynamic_stack,
            max_group_size: metadata.max_group_size,
            wave_size: metadata.wave_size,
            vector_registers: metadata.vector_registers,
        })
    }
}

/// A checked AMDGPU image.
#[derive(Debug)]
pub struct CodeObject {
    pub target: Target,
    /// By name, without the `.kd` of the descriptor's symbol.
    pub kernels: HashMap<String, KernelInfo>,
    pub exports: HashMap<String, Export>,
}

fn read_metadata(note: &[u8]) -> Result<Metadata<'_>> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(note);
    reader.set_max_depth(MAX_METADATA_NESTING);
    Metadata::deserialize(&mut reader)
        .map_err(|cause| error!(InvalidBinary, "the image's metadata is corrupt: {cause}"))
}

impl CodeObject {
    /// The size of the block that follows a kernel's own arguments.
    pub const HIDDEN_ARGUMENT_BYTES: usize = 256;

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes, Machine::AMDGPU)?;
        ensure!(
            elf.abi_version() >= OLDEST_ABI_VERSION,
            InvalidBinary,
            "the image is a version {} code object; rebuild it with -mcode-object-version=5",
            elf.abi_version() + 2
        );
        let exports = elf.exports()?;
        let mut target = None;
        let mut kernels = HashMap::new();
        // Linking without LTO leaves one note per object file.
        for note in elf.notes(b"AMDGPU", METADATA_NOTE)? {
            let metadata = read_metadata(note)?;
            target = target.or(metadata.target);
            for kernel in &metadata.kernels {
                let name = kernel.symbol.strip_suffix(".kd").unwrap_or(kernel.symbol);
                kernels.insert(name.to_owned(), KernelInfo::new(name, kernel)?);
            }
        }
        Ok(Self {
            target: Target::from_flags(elf.flags(), elf.abi_version().saturating_add(2), target),
            kernels,
            exports,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{MAX_METADATA_NESTING, read_metadata};

    /// `{"amdhsa.target": "gfx90a", "x": [[…nil…]]}`
    fn metadata_nested(levels: usize) -> Vec<u8> {
        let start = b"\x82\xadamdhsa.target\xa6gfx90a\xa1x";
        [&start[..], &vec![0x91; levels], &[0xc0]].concat()
    }

    #[test]
    fn unknown_keys_are_skipped_up_to_the_nesting_limit() {
        let shallow = metadata_nested(MAX_METADATA_NESTING - 2);
        assert_eq!(read_metadata(&shallow).unwrap().target, Some("gfx90a"));
        let deep = metadata_nested(1_000_000);
        let refusal = read_metadata(&deep).err().unwrap();
        assert!(refusal.details().contains("depth"), "{refusal}");
    }
}
