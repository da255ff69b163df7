//! The MessagePack note that describes a code object's kernels.
//!
//! Kernels in assembly have it written by hand, or have none, so every key is optional.

use serde::Deserialize;

use crate::Result;
use crate::error::error;

pub const NOTE_OWNER: &[u8] = b"AMDGPU";
pub const NOTE_TYPE: u32 = 32;
/// Real metadata nests five levels deep.
const MAX_NESTING: usize = 32;

#[derive(Deserialize)]
pub struct Metadata<'a> {
    #[serde(rename = "amdhsa.target")]
    pub target: Option<&'a str>,
    #[serde(rename = "amdhsa.kernels", default, borrow)]
    pub kernels: Vec<KernelMetadata<'a>>,
    /// Bytes, since a program's strings need not be UTF-8.
    #[serde(rename = "amdhsa.printf", default, borrow)]
    pub print_formats: Vec<&'a [u8]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KernelMetadata<'a> {
    #[serde(rename = ".name")]
    pub name: &'a str,
    #[serde(rename = ".symbol")]
    pub symbol: &'a str,
    #[serde(rename = ".args", borrow)]
    pub arguments: Vec<ArgumentMetadata<'a>>,
    #[serde(rename = ".kernarg_segment_size")]
    pub argument_bytes: u32,
    #[serde(rename = ".kernarg_segment_align")]
    pub argument_alignment: u32,
    #[serde(rename = ".uses_dynamic_stack")]
    pub dynamic_stack: bool,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_group_size: u32,
    #[serde(rename = ".vgpr_count")]
    pub vector_registers: Option<u32>,
    #[serde(rename = ".sgpr_count")]
    pub scalar_registers: u32,
    #[serde(rename = ".vgpr_spill_count")]
    pub vector_spills: u32,
    #[serde(rename = ".sgpr_spill_count")]
    pub scalar_spills: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ArgumentMetadata<'a> {
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    #[serde(rename = ".value_kind")]
    pub kind: &'a str,
}

impl<'a> Metadata<'a> {
    pub fn read(note: &'a [u8]) -> Result<Self> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(note);
        reader.set_max_depth(MAX_NESTING);
        Self::deserialize(&mut reader)
            .map_err(|cause| error!(InvalidBinary, "the image's metadata is corrupt: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::{MAX_NESTING, Metadata};

    /// `{"amdhsa.target": "gfx90a", "x": [[…nil…]]}`
    fn metadata_nested(levels: usize) -> Vec<u8> {
        let start = b"\x82\xadamdhsa.target\xa6gfx90a\xa1x";
        [&start[..], &vec![0x91; levels], &[0xc0]].concat()
    }

    #[test]
    fn unknown_keys_are_skipped_up_to_the_nesting_limit() {
        let shallow = metadata_nested(MAX_NESTING - 2);
        assert_eq!(Metadata::read(&shallow).unwrap().target, Some("gfx90a"));
        let deep = metadata_nested(1_000_000);
        let refusal = Metadata::read(&deep).err().unwrap();
        assert!(refusal.details().contains("depth"), "{refusal}");
    }
}
