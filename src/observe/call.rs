//! Calls on the program's threads, and the ids that tie work to its call and its construct.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Event, Topics, now, publish, wants};

/// Leaves room for any thread id above it.
const SERIAL_BITS: u32 = 40;

static LEAST_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// For a subscriber that draws calls. From now on none lasts less than this, or starts sooner after
/// the call around it. Later calls move if they must.
pub fn space_calls(nanoseconds: u64) {
    LEAST_NANOSECONDS.store(nanoseconds, Relaxed);
}

/// Names an operation, a program or a construct within this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(std::num::NonZeroU64);

impl Id {
    pub fn next() -> Self {
        THREAD.with(Thread::next_id)
    }

    /// The system's id of the thread that made it.
    pub fn thread(self) -> u32 {
        (self.0.get() >> SERIAL_BITS) as u32
    }

    /// Makes it the construct that this thread's operations belong to. Returns the previous one.
    pub fn make_current(construct: Option<Self>) -> Option<Self> {
        THREAD.with(|thread| thread.construct.replace(construct))
    }

    pub(crate) fn number(self) -> u64 {
        self.0.get()
    }

    pub(crate) fn current() -> Option<Self> {
        THREAD.with(|thread| thread.construct.get())
    }
}

#[derive(Clone, Copy)]
struct Innermost {
    /// 0 outside any call.
    start: u64,
    first_operation: Option<Id>,
}

impl Innermost {
    const fn at(start: u64) -> Self {
        Self {
            start,
            first_operation: None,
        }
    }
}

struct Thread {
    id: Cell<u32>,
    serial: Cell<u64>,
    call: Cell<Innermost>,
    construct: Cell<Option<Id>>,
    trip_count: Cell<u64>,
    is_muted: Cell<bool>,
    /// No call begins or ends before this, which keeps the order around one that was lengthened.
    earliest: Cell<u64>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            id: Cell::new(0),
            serial: Cell::new(0),
            call: Cell::new(Innermost::at(0)),
            construct: Cell::new(None),
            trip_count: Cell::new(0),
            is_muted: Cell::new(false),
            earliest: Cell::new(0),
        }
    };
}

impl Thread {
    fn id(&self) -> u32 {
        if self.id.get() == 0 {
            // SAFETY: it has no preconditions.
            self.id.set(unsafe { libc::gettid() } as u32);
        }
        self.id.get()
    }

    fn next_id(&self) -> Id {
        self.serial.set(self.serial.get() + 1);
        let id = u64::from(self.id()) << SERIAL_BITS | self.serial.get();
        Id(id.try_into().expect("serials start at 1"))
    }
}

/// Sets that of this thread's next launch, and returns the one that was set before.
pub fn replace_trip_count(trip_count: u64) -> u64 {
    THREAD.with(|thread| thread.trip_count.replace(trip_count))
}

/// For a subscriber's own copies, which are not the program's work.
pub fn unobserved<T>(work: impl FnOnce() -> T) -> T {
    let before = THREAD.with(|thread| thread.is_muted.replace(true));
    let result = work();
    THREAD.with(|thread| thread.is_muted.set(before));
    result
}

pub(super) fn is_muted() -> bool {
    THREAD.with(|thread| thread.is_muted.get())
}

/// In the child of a fork, where this thread has a new id.
pub(super) fn forget_thread() {
    THREAD.with(|thread| thread.id.set(0));
}

/// Where an operation came from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub id: Id,
    pub construct: Option<Id>,
    /// It cannot have started before this.
    pub time: u64,
    /// Whether a [`Call`] will name it as its first operation.
    pub is_first_of_call: bool,
}

impl Origin {
    pub(super) fn here() -> Self {
        THREAD.with(|thread| {
            let (id, mut call) = (thread.next_id(), thread.call.get());
            let is_first_of_call = call.start != 0 && call.first_operation.is_none();
            if is_first_of_call {
                call.first_operation = Some(id);
                thread.call.set(call);
            }
            Self {
                id,
                construct: thread.construct.get(),
                time: if call.start == 0 { now() } else { call.start },
                is_first_of_call,
            }
        })
    }
}

/// A call that has returned.
pub struct Call<'a> {
    pub name: &'static str,
    /// May be empty.
    pub detail: &'a str,
    /// The program's data that the call was about.
    pub data: Option<super::openmp::Data<'a>>,
    pub thread: u32,
    /// These two follow [`space_calls`].
    pub start: u64,
    pub end: u64,
    /// What it really took.
    pub nanoseconds: u64,
    pub first_operation: Option<Id>,
}

/// A call that is under way on this thread. Spans end in the reverse order of their beginning.
pub struct Span {
    outer: Innermost,
    began: u64,
}

impl Span {
    /// `None` unless a subscriber wants calls.
    #[inline]
    pub fn if_wanted() -> Option<Self> {
        wants(Topics::CALLS).then(Self::begin)
    }

    #[cold]
    pub fn begin() -> Self {
        let began = now();
        THREAD.with(|thread| {
            let start = began.max(thread.earliest.get());
            thread.earliest.set(start + LEAST_NANOSECONDS.load(Relaxed));
            let outer = thread.call.replace(Innermost::at(start));
            Self { outer, began }
        })
    }

    #[cold]
    pub fn end(self, name: &'static str, detail: &str, data: Option<super::openmp::Data<'_>>) {
        let ended = now();
        THREAD.with(|thread| {
            let call = thread.call.replace(self.outer);
            let end = ended.max(thread.earliest.get());
            thread.earliest.set(end);
            publish(&Event::Call(&Call {
                name,
                detail,
                data,
                thread: thread.id(),
                start: call.start,
                end,
                nanoseconds: ended - self.began,
                first_operation: call.first_operation,
            }));
        });
    }

    /// When this thread's innermost call began, or else the present.
    pub fn start_or_now() -> u64 {
        match THREAD.with(|thread| thread.call.get().start) {
            0 => now(),
            start => start,
        }
    }
}
