//! The processor's watchpoints. It has none for reads alone, so a byte takes two of its four: one
//! signals any access, and the other counts writes.

use std::ffi::c_int;
use std::sync::OnceLock;

pub const SLOTS: usize = 2;

/// For each slot: the event that signals, and the one that counts.
static EVENTS: OnceLock<[[c_int; 2]; SLOTS]> = OnceLock::new();

const TYPE_BREAKPOINT: u32 = 5;
const CLOSE_ON_EXEC: usize = 8;
const MODIFY_ATTRIBUTES: libc::Ioctl = 0x4008_240b;
const WRITES: u32 = 2;
const READS_AND_WRITES: u32 = 3;
const DISABLED: u64 = 1;
/// `inherit`, `exclude_kernel`, `exclude_hv`, `inherit_thread` and `remove_on_exec`.
const USER_CODE_OF_ALL_THREADS: u64 = 1 << 1 | 1 << 5 | 1 << 6 | 1 << 35 | 1 << 36;
const SIGTRAP: u64 = 1 << 37;

/// Linux's `perf_event_attr`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    formats: [u64; 2],
    flags: u64,
    wakeup_events: u32,
    access: u32,
    address: usize,
    length: u64,
    rest: [u64; 7],
}

fn attributes(address: Option<usize>, signals: bool) -> Attributes {
    static NOTHING: u8 = 0;
    let flag = |flag, is_set| if is_set { flag } else { 0 };
    Attributes {
        kind: TYPE_BREAKPOINT,
        size: size_of::<Attributes>() as u32,
        sample_period: signals.into(),
        flags: USER_CODE_OF_ALL_THREADS
            | flag(DISABLED, address.is_none())
            | flag(SIGTRAP, signals),
        access: if signals { READS_AND_WRITES } else { WRITES },
        address: address.unwrap_or((&raw const NOTHING).addr()),
        length: 1,
        ..Attributes::default()
    }
}

pub fn open() {
    let open = |signals| {
        // SAFETY: the attributes are whole.
        unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &attributes(None, signals),
                0isize,
                -1isize,
                -1isize,
                CLOSE_ON_EXEC,
            ) as c_int
        }
    };
    let events = [(); SLOTS].map(|()| [true, false].map(open));
    if events.as_flattened().iter().all(|&event| event >= 0) {
        EVENTS.get_or_init(|| events);
    }
}

pub fn are_available() -> bool {
    EVENTS.get().is_some()
}

/// On every thread. `None` switches the event off.
fn point(slot: usize, address: Option<usize>, signals: bool) {
    if let Some(events) = EVENTS.get() {
        let event = events[slot][usize::from(!signals)];
        // SAFETY: the attributes are whole.
        unsafe { libc::ioctl(event, MODIFY_ATTRIBUTES, &attributes(address, signals)) };
    }
}

/// An access that is signalled passes for a read unless it is counted too.
pub fn signal_accesses(slot: usize, address: Option<usize>) {
    point(slot, address, true);
}

pub fn count_writes(slot: usize, address: Option<usize>) {
    point(slot, address, false);
}

/// How many writes the slot has ever seen.
pub fn writes(slot: usize) -> u64 {
    let mut count = 0u64;
    if let Some(events) = EVENTS.get() {
        // SAFETY: there is room for the count.
        unsafe {
            libc::syscall(
                libc::SYS_read,
                events[slot][1],
                &raw mut count,
                size_of::<u64>(),
            )
        };
    }
    count
}
