//! The blocks of device memory, and what each is to the user.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::abi::Transfer;
use crate::red_zones::ZONE_BYTES;
use crate::shadow::Shadow;

const PAGE_BYTES: usize = 4096;
/// Of the freed blocks that the host could reach, this many of the latest are remembered.
const MAX_DEPARTED: usize = 1 << 16;
/// Half of what the simulator leaves between blocks.
const REACH: usize = 128 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Mapping,
    Declared,
    /// From `omp_target_alloc`.
    Routine,
    /// From the C API, or from `malloc` in a kernel.
    Plain,
    /// For a construct's private data and reductions.
    Runtime,
    /// Not a block: a variable that has none.
    Unmapped,
}

/// What a finding is about.
pub struct Subject {
    pub kind: Kind,
    pub variable: Option<String>,
    pub size: usize,
    /// Where it was mapped.
    pub place: Option<String>,
}

/// The start of a sentence.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = self.size;
        match (&self.variable, self.kind) {
            (Some(variable), _) => write!(f, "`{variable}`")?,
            (None, Kind::Mapping | Kind::Declared) => write!(f, "A variable of {size} bytes")?,
            (None, Kind::Routine) => write!(f, "A block of {size} bytes from omp_target_alloc")?,
            (None, Kind::Plain) => write!(f, "An allocation of {size} bytes")?,
            (None, Kind::Runtime) => f.write_str("A region's private data")?,
            (None, Kind::Unmapped) => f.write_str("Some of the host's data")?,
        }
        self.place
            .iter()
            .try_for_each(|place| write!(f, ", mapped at {place},"))
    }
}

pub struct Ending {
    pub place: Option<String>,
    /// Kernels with a higher number were launched after it.
    pub after_kernel: u64,
}

pub struct Block {
    /// What the program may touch.
    pub range: Range<usize>,
    pub allocation: Range<usize>,
    /// An access in here is meant for this block.
    pub reach: Range<usize>,
    pub subject: Arc<Subject>,
    pub shadow: Option<Shadow>,
    pub ending: Option<Ending>,
    /// How to copy to its device, and that one's number, if it has red zones.
    pub port: Option<(Transfer, usize)>,
}

#[derive(Default)]
pub struct Blocks {
    /// By the start of the allocation. The simulator's stay after they are freed, since it uses
    /// their addresses again only after 65,000 others.
    pub all: BTreeMap<usize, Block>,
    pub simulated: Range<usize>,
    /// The keys of those that kernels have written since a construct last ended.
    pub written: BTreeSet<usize>,
    /// The addresses of the mappings whose snapshots are fresh.
    pub fresh: Vec<usize>,
    /// The C API's freed blocks outside the simulator's range. Their addresses may have other owners
    /// by now, so only a fault tells of a use.
    pub departed: VecDeque<Block>,
}

impl Blocks {
    pub fn add(&mut self, range: Range<usize>, subject: Subject, is_on_gpu: bool) -> &mut Block {
        let reach = match subject.kind {
            Kind::Declared => range.clone(),
            _ if self.simulated.contains(&range.start) => range.start - REACH..range.end + REACH,
            _ if is_on_gpu => range.start..(range.end + ZONE_BYTES).next_multiple_of(PAGE_BYTES),
            _ => range.clone(),
        };
        self.forget_freed(&reach);
        let (allocation, subject) = (range.clone(), Arc::new(subject));
        let block = Block {
            range,
            allocation,
            reach,
            subject,
            shadow: None,
            ending: None,
            port: None,
        };
        self.all
            .entry(block.range.start)
            .insert_entry(block)
            .into_mut()
    }

    pub fn age_snapshots(&mut self) {
        while let Some(address) = self.fresh.pop() {
            let host = self
                .near(address)
                .and_then(|it| it.shadow.as_mut()?.host.as_mut());
            host.into_iter().for_each(|host| host.is_fresh = false);
        }
    }

    pub fn remove(&mut self, address: usize) {
        let removed = self.all.remove(&address);
        if let Some(mut block) = removed.filter(|it| it.subject.kind == Kind::Plain) {
            block.check_zones(None);
            (block.shadow, block.ending) = (
                None,
                Some(Ending {
                    place: None,
                    after_kernel: 0,
                }),
            );
            self.departed.push_front(block);
            self.departed.truncate(MAX_DEPARTED);
        }
    }

    pub fn forget_freed(&mut self, range: &Range<usize>) {
        let is_gone =
            |block: &Block| block.ending.is_some() || block.subject.kind == Kind::Declared;
        self.all
            .extract_if(range.clone(), |_, block| is_gone(block))
            .for_each(drop);
    }

    /// The key of the block that an address is in, or has just missed.
    pub fn key_near(&self, address: usize) -> Option<usize> {
        let neighbours = [
            self.all.range(..=address).next_back(),
            self.all.range(address..).next(),
        ];
        let mut neighbours = neighbours.into_iter().flatten();
        neighbours
            .find(|(_, block)| block.reach.contains(&address))
            .map(|(&key, _)| key)
    }

    pub fn near(&mut self, address: usize) -> Option<&mut Block> {
        self.all.get_mut(&self.key_near(address)?)
    }

    /// The live block that holds a range, and the range's offsets in it.
    pub fn holding(&mut self, address: usize, size: usize) -> Option<(&mut Block, Range<usize>)> {
        let block = self
            .near(address)
            .filter(|it| it.range.contains(&address) && it.ending.is_none())?;
        let start = address - block.range.start;
        let offsets = start..block.range.len().min(start.saturating_add(size));
        Some((block, offsets))
    }
}
