//! The events of the OpenMP library. Each comes on the thread that runs the construct. A `nowait`
//! region may end on another thread than the one that launched its kernel.

use std::ops::Range;

use super::{Direction, Id};

pub struct Event<'a> {
    /// OpenMP's number for the device.
    pub device: usize,
    /// The runtime's operations name it too. `None` for a routine, or for the library's own work.
    pub construct: Option<Id>,
    pub step: Step<'a>,
}

/// Publishes a step of this thread's construct.
pub fn publish(device: usize, step: Step<'_>) {
    super::publish(&super::Event::OpenMp(&Event {
        device,
        construct: Id::current(),
        step,
    }));
}

pub enum Step<'a> {
    /// The device has been given its number.
    Added,
    /// One of the program's images is on the device.
    Load {
        program: u64,
        /// Where it is in the host's memory.
        image: Range<usize>,
    },
    Unload {
        program: u64,
    },
    Begin {
        directive: Directive,
        is_nowait: bool,
        /// `file:line:column`, here and below.
        place: Option<&'a str>,
        clauses: &'a [Clause<'a>],
    },
    /// The construct's programs are loaded, and its own work starts.
    Ready,
    Map(Map<'a>),
    /// An item whose host address the device will use, since it has no mapping.
    Unmapped {
        clause: Clause<'a>,
        start: usize,
        is_shared: bool,
    },
    /// A `declare target` variable has been loaded, with this value on the device.
    Declare {
        host: usize,
        address: usize,
        variable: Option<&'a str>,
        value: &'a [u8],
    },
    /// The pointer at this address of the device is set to the device's copy of its target.
    Attach {
        address: usize,
    },
    /// A `target update` names this range, or an exit would copy it back if it were mapped. Data
    /// that is used in place counts as mapped.
    Update {
        host: Range<usize>,
        variable: Option<&'a str>,
        is_mapped: bool,
    },
    Start(Action<'a>),
    /// The latest action is done, or enqueued.
    Done {
        /// What an allocation has given, or 0.
        address: usize,
    },
    /// The region's kernel has finished.
    Ran,
    End {
        place: Option<&'a str>,
    },
    /// In place of `End`. The program is about to be aborted.
    Fail {
        place: Option<&'a str>,
    },
    /// The program is exiting.
    Exit,
    /// The process is exiting, and the last of its programs has unregistered.
    Gone,
}

/// Work for a device. Addresses are the device's unless they say otherwise.
pub enum Action<'a> {
    Allocate {
        /// What it will hold a copy of, or 0.
        host: usize,
        size: usize,
        /// Then it goes with its construct, and is not freed.
        is_private: bool,
    },
    Free {
        address: usize,
    },
    Copy(Transfer<'a>),
    /// From this device to another, or to itself.
    CopyAcross {
        from: usize,
        to_device: usize,
        to: usize,
        size: usize,
    },
    Fill {
        address: usize,
        size: usize,
    },
    Associate {
        host: usize,
        address: usize,
        size: usize,
    },
    Disassociate {
        host: usize,
    },
    Launch(Launch<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Directive {
    Target,
    /// Also the start of `target data`.
    EnterData,
    /// Also the end of `target data`.
    ExitData,
    Update,
}

/// One entry of a construct's clauses, as the compiler passed it.
#[derive(Clone, Copy)]
pub struct Clause<'a> {
    /// The bits of the compilers' map type.
    pub map_type: u64,
    pub size: i64,
    /// Such as `a[0:n]`, if the program has debug information.
    pub variable: Option<&'a str>,
}

/// Something that an item has done with a mapping.
pub struct Map<'a> {
    pub change: Change,
    /// The item's place among its construct's.
    pub item: Option<usize>,
    pub map_type: u64,
    pub host: Range<usize>,
    /// The device's address for the start of `host`.
    pub device_start: usize,
    /// The counts afterwards. The first is `None` for a mapping that never goes.
    pub references: Option<usize>,
    pub held_references: usize,
    pub variable: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Created {
        /// Where the host's object starts, and the device's allocation.
        base: usize,
        allocation: usize,
    },
    /// An item adds no reference if another of its construct has done so.
    Entered {
        is_counted: bool,
    },
    Left {
        is_counted: bool,
    },
    LookedUp,
    Removed,
}

pub struct Transfer<'a> {
    pub direction: Direction,
    /// The item that a result is brought back for.
    pub item: Option<usize>,
    pub host: usize,
    pub device: usize,
    pub size: usize,
    pub variable: Option<&'a str>,
    /// Whether it is the block that a kernel gets besides its parameters.
    pub is_launch_environment: bool,
}

pub struct Launch<'a> {
    pub kernel: &'a str,
    /// As LLVM names it, such as `SPMD`.
    pub mode: &'static str,
    /// 0 leaves it to the library.
    pub requested_teams: u32,
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    pub is_nowait: bool,
    pub parameters: usize,
    pub trip_count: u64,
    pub max_threads: u32,
    pub group_memory: u32,
    pub registers: Option<Registers>,
}

/// How many registers of each kind a kernel uses, and how many more it keeps in memory.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub scalar: u32,
    pub vector: u32,
    pub scalar_spills: u32,
    pub vector_spills: u32,
}

/// The item that a part of a construct was about.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub variable: Option<&'a str>,
    pub address: usize,
    /// Bytes. 0 if nothing had to be copied.
    pub copied: usize,
}
