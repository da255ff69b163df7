//! What is kept of a GPU's launches and memory, in order to explain a fault.

use std::backtrace::Backtrace;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use rustix_futex_sync::Mutex;

use crate::report::{Site, Variable};
use crate::settings::SETTINGS;

/// How many of the latest freed blocks a device remembers.
const REMEMBERED_FREES: usize = 1024;

/// Where in the program something happened.
#[derive(Clone, Default)]
pub struct Moment {
    /// `file:line:column`
    pub place: Option<Arc<str>>,
    pub stack: Option<Arc<Backtrace>>,
}

impl Moment {
    /// For an allocation or a free that the calling thread is making.
    pub fn of_memory(place: Option<Arc<str>>) -> Self {
        let stack = SETTINGS
            .tracks_allocations
            .then(|| Arc::new(Backtrace::force_capture()));
        Self { place, stack }
    }
}

/// Device memory that the program has or had.
#[derive(Clone)]
pub struct Block {
    pub range: Range<usize>,
    pub owner: Owner,
    pub made: Moment,
    pub freed: Option<Moment>,
}

#[derive(Clone)]
pub enum Owner {
    Mapping(Option<Variable>),
    /// The routine that allocated it.
    Routine(&'static str),
}

/// A launch that is not known to have finished.
pub struct Flight {
    pub key: usize,
    pub site: Site<'static>,
    pub stack: Option<Backtrace>,
}

// SAFETY: a site points only to constants of the program.
unsafe impl Send for Flight {}

/// Holds one lane's launch. A launch that fails stays in it.
pub type FlightSlot = Arc<Mutex<Option<Flight>>>;

/// Live mappings are not here, since the table has them.
#[derive(Default)]
pub struct History {
    allocated: Mutex<HashMap<usize, Block>>,
    freed: Mutex<VecDeque<Block>>,
    slots: Mutex<Vec<FlightSlot>>,
}

impl History {
    pub fn note_allocation(&self, routine: &'static str, range: Range<usize>) {
        let block = Block {
            range,
            owner: Owner::Routine(routine),
            made: Moment::of_memory(None),
            freed: None,
        };
        self.allocated.lock().insert(block.range.start, block);
    }

    /// For a block that [`History::note_allocation`] was told of.
    pub fn note_free(&self, start: usize) {
        let block = self.allocated.lock().remove(&start);
        if let Some(block) = block {
            let freed = Some(Moment::of_memory(None));
            self.add_freed(Block { freed, ..block });
        }
    }

    pub fn add_freed(&self, block: Block) {
        let mut freed = self.freed.lock();
        if freed.len() == REMEMBERED_FREES {
            freed.pop_back();
        }
        freed.push_front(block);
    }

    /// The live ones first, and then the most recently freed.
    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks: Vec<_> = self.allocated.lock().values().cloned().collect();
        blocks.extend(self.freed.lock().iter().cloned());
        blocks
    }

    pub fn new_slot(&self) -> FlightSlot {
        Arc::clone(self.slots.lock().push_mut(FlightSlot::default()))
    }

    pub fn map_flights<T>(&self, describe: impl Fn(&Flight) -> T) -> Vec<T> {
        let slots = self.slots.lock().clone();
        slots
            .iter()
            .filter_map(|slot| slot.lock().as_ref().map(&describe))
            .collect()
    }
}
