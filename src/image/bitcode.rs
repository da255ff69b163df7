//! What the start of an LLVM module says about its producer and its target.

use std::collections::BTreeSet;

use super::bitstream::{Block, Entry};
use super::{Format, number};

const MODULE_BLOCK: u64 = 8;
const ATTRIBUTE_GROUP_BLOCK: u64 = 10;
const IDENTIFICATION_BLOCK: u64 = 13;
const PRODUCER_RECORD: u64 = 1;
const TRIPLE_RECORD: u64 = 2;
const WRAPPER_MAGIC: usize = 0x0b17_c0de;

/// As much as could be read. Whether the rest is sound is for a compiler to say.
#[derive(Default)]
pub struct Bitcode {
    /// The major version of the LLVM that wrote it.
    pub release: Option<u32>,
    pub triple: Option<String>,
    /// Those that its functions ask for.
    pub processors: BTreeSet<String>,
    /// Likewise, each with its sign.
    pub features: BTreeSet<String>,
    pub is_whole: bool,
}

fn text(operands: &[u64]) -> String {
    let bytes: Vec<_> = operands.iter().map(|&it| it as u8).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Bitcode {
    /// `None` for an image of another format.
    pub fn read(image: &[u8]) -> Option<Self> {
        Format::of(image).ok().filter(|&it| it == Format::Bitcode)?;
        let start = match number::<4>(image, 0) {
            Some(WRAPPER_MAGIC) => number::<4>(image, 8).unwrap_or(image.len()),
            _ => 0,
        };
        let mut bitcode = Self::default();
        for entry in Block::outermost(image.get(start + 4..).unwrap_or_default()) {
            match entry {
                Entry::Block(IDENTIFICATION_BLOCK, block) => bitcode.read_producer(block),
                Entry::Block(MODULE_BLOCK, block) => {
                    bitcode.read_module(block);
                    break;
                }
                _ => break,
            }
        }
        Some(bitcode)
    }

    fn read_producer(&mut self, mut block: Block<'_>) {
        if let Some(Entry::Record(record)) = block.next()
            && let [PRODUCER_RECORD, name @ ..] = &record[..]
        {
            let name = text(name);
            let major = name
                .strip_prefix("LLVM")
                .and_then(|it| it.split('.').next());
            self.release = major.and_then(|it| it.parse().ok());
        }
    }

    /// Writers put the attributes before the triple.
    fn read_module(&mut self, module: Block<'_>) {
        self.is_whole = module.is_whole;
        for entry in module {
            match entry {
                Entry::Block(ATTRIBUTE_GROUP_BLOCK, groups) => {
                    groups.for_each(|group| self.read_attributes(&group));
                }
                Entry::Record(record) if record.first() == Some(&TRIPLE_RECORD) => {
                    self.triple = Some(text(&record[1..]));
                    return;
                }
                _ => {}
            }
        }
    }

    fn read_attributes(&mut self, group: &Entry<'_>) {
        let Entry::Record(record) = group else {
            return;
        };
        // A 4 announces a key and a value, each of which ends in a zero.
        let all = text(record);
        let value = |key| {
            all.split_once(&format!("\x04{key}\0"))?
                .1
                .split('\0')
                .next()
        };
        let processor = value("target-cpu").filter(|name| !["", "generic"].contains(name));
        self.processors.extend(processor.map(Into::into));
        let features = value("target-features").unwrap_or_default();
        self.features.extend(features.split(',').map(Into::into));
    }

    /// Whether its triple starts with one of these.
    pub fn is_for(&self, architectures: &[&str]) -> bool {
        let triple = self.triple.as_deref().unwrap_or_default();
        architectures.iter().any(|it| triple.starts_with(it))
    }
}
