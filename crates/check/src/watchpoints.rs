//! The processor's watchpoints. It has none for reads alone, so a byte takes two of its four: one
//! signals any access, and the other counts writes.

use std::ffi::c_int;
use std::sync::OnceLock;

use perf_event_open_sys::bindings::{self, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};

pub const SLOTS: usize = 2;

/// For each slot: the event that signals, and the one that counts.
static EVENTS: OnceLock<[[c_int; 2]; SLOTS]> = OnceLock::new();

fn attributes(address: Option<usize>, signals: bool) -> perf_event_attr {
    static NOTHING: u8 = 0;
    let mut it = perf_event_attr {
        type_: bindings::PERF_TYPE_BREAKPOINT,
        size: size_of::<perf_event_attr>() as u32,
        bp_type: if signals {
            bindings::HW_BREAKPOINT_RW
        } else {
            bindings::HW_BREAKPOINT_W
        },
        ..Default::default()
    };
    it.__bindgen_anon_1.sample_period = signals.into();
    it.__bindgen_anon_3.bp_addr = address.unwrap_or((&raw const NOTHING).addr()) as u64;
    it.__bindgen_anon_4.bp_len = 1;
    it.set_disabled(address.is_none().into());
    it.set_exclude_kernel(1);
    it.set_exclude_hv(1);
    it.set_inherit(1);
    it.set_inherit_thread(1);
    it.set_remove_on_exec(1);
    it.set_sigtrap(signals.into());
    it
}

pub fn open() {
    let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: the attributes are whole.
    let open =
        |signals| unsafe { perf_event_open(&mut attributes(None, signals), 0, -1, -1, flags) };
    let events = [(); SLOTS].map(|()| [true, false].map(open));
    if events.as_flattened().iter().all(|&event| event >= 0) {
        EVENTS.get_or_init(|| events);
    }
}

pub fn are_available() -> bool {
    EVENTS.get().is_some()
}

/// On every thread. `None` switches the slot off.
pub fn point(slot: usize, address: Option<usize>) {
    for (&event, signals) in EVENTS
        .get()
        .iter()
        .flat_map(|events| &events[slot])
        .zip([true, false])
    {
        // SAFETY: the attributes are whole.
        unsafe { ioctls::MODIFY_ATTRIBUTES(event, &mut attributes(address, signals)) };
    }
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
