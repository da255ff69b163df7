//! What the runtime and OpenMP tell of their work, and how a tool subscribes to it.
//!
//! Publishers ask [`wants`] first, so with no subscriber an event costs one load and one branch.
//! Being observed changes no result.

mod call;
mod labels;
pub mod openmp;
mod operation;

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub use call::{Call, Id, Origin, Span, replace_trip_count, space_calls, unobserved};
pub use labels::{DeviceLabel, KernelLabel, LazyKernelLabel, Region};
pub use operation::{Direction, Kind, Operation, Part, Point, Track, Usage};

use crate::process::Roster;
use crate::process::fork::Participant;
use crate::process::lock::{Mutex, Rank};
pub use crate::process::now;

bitflags::bitflags! {
    /// What a subscriber wants to hear of.
    #[derive(Clone, Copy)]
    pub struct Topics: u32 {
        /// Calls of the C API, and the parts of an OpenMP construct.
        const CALLS = 1;
        /// Loading and unloading.
        const PROGRAMS = 1 << 1;
        /// Allocating and freeing.
        const MEMORY = 1 << 2;
        const LAUNCHES = 1 << 3;
        /// Copies, fills, host functions, and waits between queues.
        const OTHER_WORK = 1 << 4;
        /// Has that work timed, and adds [`Event::Finish`].
        const DEVICE_TIMES = 1 << 5;
        /// Constructs and mappings.
        const OPENMP = 1 << 6;
        /// Has each construct end on the thread that began it, before that thread starts another.
        const WHOLE_CONSTRUCTS = 1 << 7;
        /// Has a region wait for its kernel before it unmaps anything, so that the subscriber can
        /// read the results. Adds [`openmp::Step::Ran`].
        const FINISHED_KERNELS = 1 << 8;
        /// Has no freed block reused, and blocks padded with red zones. Adds
        /// [`openmp::Step::Declare`].
        const SEPARATE_BLOCKS = 1 << 9;
    }
}

pub enum Event<'a> {
    Load {
        device: &'static DeviceLabel,
        program: Id,
        image: &'a [u8],
    },
    Unload {
        device: &'static DeviceLabel,
        program: Id,
    },
    Allocate(Block),
    Free(Block),
    /// Comes before a kernel's first launch, and whenever its groups change in size.
    Usage {
        kernel: &'static KernelLabel,
        threads: u32,
        usage: Usage,
    },
    /// On the thread that asks for the work, before it is enqueued.
    Submit(&'a Operation),
    /// With times on the clock of [`now`]. The queue may be locked, so the subscriber must not call
    /// the runtime.
    Finish {
        operation: &'a Operation,
        start: u64,
        end: u64,
    },
    /// The operation at `to`, once there is one, waits for that at `from`.
    Wait {
        from: Point,
        to: Point,
    },
    QueueGone(u64),
    /// A call has returned.
    Call(&'a Call<'a>),
    OpenMp(&'a openmp::Event<'a>),
    /// The process may end without warning, so what has been gathered should be stored.
    Flush,
    /// The library shuts down. A subscriber's threads must end.
    Stop,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub device: &'static DeviceLabel,
    pub address: usize,
    pub size: usize,
    /// Whether the device is the host.
    pub is_of_host: bool,
}

impl Event<'_> {
    /// A subscriber gets it if it wants all of these.
    fn topics(&self) -> Topics {
        match self {
            Self::Load { .. } | Self::Unload { .. } => Topics::PROGRAMS,
            Self::Allocate(_) | Self::Free(_) => Topics::MEMORY,
            Self::Usage { .. } => Topics::LAUNCHES,
            Self::Submit(operation) => operation.kind.topic(),
            Self::Finish { operation, .. } => operation.kind.topic() | Topics::DEVICE_TIMES,
            Self::Wait { .. } | Self::QueueGone(_) => Topics::OTHER_WORK,
            Self::Call(_) => Topics::CALLS,
            Self::OpenMp(_) => Topics::OPENMP,
            Self::Flush | Self::Stop => Topics::empty(),
        }
    }
}

pub trait Subscriber: Sync {
    /// Is called on any thread, and on several at once.
    fn on_event(&self, event: &Event<'_>);
}

/// A subscriber, and what it wants at present.
pub struct Subscription {
    subscriber: &'static dyn Subscriber,
    topics: AtomicU32,
}

static SUBSCRIPTIONS: Roster<Subscription> = Roster::new();
/// What any of them wants, and [`DIVERTED`].
static WANTED: AtomicU32 = AtomicU32::new(DIVERTED);
/// The C API has a reason of its own to intercept calls. Kept here, an entry point tests one word.
const DIVERTED: u32 = 1 << 31;
static CHANGING: Mutex<()> = Mutex::new(());
static POLL: OnceLock<fn() -> bool> = OnceLock::new();

pub static FORK: Participant = Participant {
    rank: Rank::Leaf,
    freeze: |frozen| {
        frozen.lock(&CHANGING, |()| call::forget_thread());
        frozen.lock(&labels::LABELS, |_| {});
    },
};

impl Subscription {
    pub const fn new(subscriber: &'static dyn Subscriber) -> Self {
        Self {
            subscriber,
            topics: AtomicU32::new(0),
        }
    }

    /// Subscribes, at any moment of a run. Work that is under way may still report under the old
    /// topics, or not at all.
    pub fn set(&'static self, topics: Topics) {
        FORK.register();
        let _one_at_a_time = CHANGING.lock();
        SUBSCRIPTIONS.add(self);
        self.topics.store(topics.bits(), Release);
        let all = SUBSCRIPTIONS.iter().map(Subscription::topics);
        let all = Topics::from_iter(all).bits();
        WANTED.update(Relaxed, Relaxed, |wanted| wanted & DIVERTED | all);
    }

    #[inline]
    pub fn topics(&self) -> Topics {
        Topics::from_bits_retain(self.topics.load(Acquire))
    }
}

/// Whether a subscriber wants one of these topics.
#[inline]
pub fn wants(topics: Topics) -> bool {
    WANTED.load(Relaxed) & topics.bits() != 0
}

/// Whether calls of the C API are neither wanted nor diverted.
#[inline]
pub(crate) fn are_calls_direct() -> bool {
    WANTED.load(Acquire) & (Topics::CALLS.bits() | DIVERTED) == 0
}

pub(crate) fn divert_calls(is_on: bool) {
    match is_on {
        true => WANTED.fetch_or(DIVERTED, Release),
        false => WANTED.fetch_and(!DIVERTED, Release),
    };
}

/// The bytes to leave free beside a block, so that a subscriber can see an overrun.
#[inline]
pub fn red_zone() -> usize {
    if wants(Topics::SEPARATE_BLOCKS) {
        256
    } else {
        0
    }
}

#[cold]
pub fn publish(event: &Event<'_>) {
    let topics = event.topics();
    for subscription in SUBSCRIPTIONS.iter() {
        if subscription.topics().contains(topics) {
            subscription.subscriber.on_event(event);
        }
    }
}

/// Has devices report the work that they have finished, for a program that does not wait for it.
/// Returns whether some is still unfinished. The caller holds no lock.
pub fn poll_devices() -> bool {
    POLL.get().is_some_and(|poll| poll())
}

/// The runtime says how that is done.
pub(crate) fn set_poll(poll: fn() -> bool) {
    POLL.get_or_init(|| poll);
}
