//! What is kept of a GPU's launches and memory, in order to explain a fault.

use std::backtrace::Backtrace;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::Arc;

use offload::process::fork::Frozen;
use offload::process::lock::{Mutex, Rank};

use crate::mapping::{Mapping, Moment};
use crate::report::{Site, Variable};

/// How many of the latest freed blocks a device remembers.
const REMEMBERED_FREES: usize = 1024;

/// The address of a string of the program, and what else its meaning depends on.
pub type Source = (usize, usize, usize);

/// Device memory that the program has or had.
#[derive(Clone)]
pub struct Block {
    pub range: Range<usize>,
    pub purpose: Purpose,
    pub made: Moment,
    pub freed: Option<Moment>,
}

#[derive(Clone)]
pub enum Purpose {
    Mapping(Option<Variable>),
    /// The routine that allocated it.
    Routine(&'static str),
}

impl Block {
    pub fn of(mapping: &Mapping) -> Self {
        Self {
            range: mapping.device_range(),
            purpose: Purpose::Mapping(mapping.variable.clone()),
            made: mapping.made.clone(),
            freed: None,
        }
    }
}

/// A launch that is not known to have finished.
pub struct RunningRegion {
    pub key: usize,
    pub site: Site<'static>,
    pub stack: Option<Backtrace>,
}

// SAFETY: a site points only to constants of the program.
unsafe impl Send for RunningRegion {}

/// Holds one queue's launch. A launch that fails stays in it.
pub type RegionSlot = Arc<Mutex<Option<RunningRegion>>>;

/// What has been made of the program's strings. Each is kept, since its library may be replaced.
type Memo<T> = BTreeMap<Source, (CString, Option<T>)>;

/// Live mappings are not here, since the table has them.
#[derive(Default)]
pub struct History(Mutex<Records>);

#[derive(Default)]
struct Records {
    allocated: HashMap<usize, Block>,
    /// The latest first.
    freed: VecDeque<Block>,
    slots: Vec<RegionSlot>,
    variables: Memo<Variable>,
    places: Memo<Arc<str>>,
}

impl History {
    pub fn note_allocation(&self, routine: &'static str, range: Range<usize>) {
        let block = Block {
            range,
            purpose: Purpose::Routine(routine),
            made: Moment::now(None),
            freed: None,
        };
        self.0.lock().allocated.insert(block.range.start, block);
    }

    /// For a block that [`History::note_allocation`] was told of.
    pub fn note_free(&self, start: usize) {
        let block = self.0.lock().allocated.remove(&start);
        block
            .into_iter()
            .for_each(|block| self.add_freed(block, Moment::now(None)));
    }

    pub fn note_unmapped(&self, mapping: &Mapping, moment: Moment) {
        self.add_freed(Block::of(mapping), moment);
    }

    fn add_freed(&self, mut block: Block, moment: Moment) {
        block.freed = Some(moment);
        let freed = &mut self.0.lock().freed;
        freed.truncate(REMEMBERED_FREES - 1);
        freed.push_front(block);
    }

    /// The live ones first, and then the most recently freed.
    pub fn blocks(&self) -> Vec<Block> {
        let records = self.0.lock();
        records
            .allocated
            .values()
            .chain(&records.freed)
            .cloned()
            .collect()
    }

    /// Saves reading a mapping's name each time that it is made.
    pub fn variable(
        &self,
        source: Source,
        text: &CStr,
        read: impl FnOnce() -> Option<Variable>,
    ) -> Option<Variable> {
        self.recall(|it| &mut it.variables, source, text, read)
    }

    /// Likewise for a construct's place.
    pub fn place(
        &self,
        source: Source,
        text: &CStr,
        read: impl FnOnce() -> Option<Arc<str>>,
    ) -> Option<Arc<str>> {
        self.recall(|it| &mut it.places, source, text, read)
    }

    fn recall<T: Clone>(
        &self,
        memo: fn(&mut Records) -> &mut Memo<T>,
        source: Source,
        text: &CStr,
        read: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        if let Some((known, value)) = memo(&mut self.0.lock()).get(&source)
            && **known == *text
        {
            return value.clone();
        }
        let value = read();
        memo(&mut self.0.lock()).insert(source, (text.into(), value.clone()));
        value
    }

    pub fn new_slot(&self) -> RegionSlot {
        let slot = Arc::new(Mutex::ranked(Rank::RunningRegion, None));
        Arc::clone(self.0.lock().slots.push_mut(slot))
    }

    pub fn map_running<T>(&self, describe: impl Fn(&RunningRegion) -> T) -> Vec<T> {
        let slots = self.0.lock().slots.clone();
        slots
            .iter()
            .filter_map(|slot| slot.lock().as_ref().map(&describe))
            .collect()
    }

    /// The regions stay with the parent.
    pub fn freeze(&'static self, frozen: &mut Frozen) {
        frozen.lock(&self.0, |records| records.slots.clear());
    }
}
