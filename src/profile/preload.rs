//! Listens to the library that `offload profile` preloads, if that is there.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::buffer::{self, Record};
use super::ending::Ending;
use super::preload_abi::{ATTACH, Attach, Departure, Listener, Mark, WasFreed};
use super::{flusher, is_recording, recorder};

static WAS_FREED: OnceLock<WasFreed> = OnceLock::new();
static HAS_RANGES: AtomicBool = AtomicBool::new(false);

pub fn attach() {
    static LISTENER: Listener = Listener { leaves, marks };
    // SAFETY: the name is a C string, and that of a function of this type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, ATTACH.as_ptr());
        if let Some(attach) = std::mem::transmute::<*mut c_void, Option<Attach>>(address) {
            WAS_FREED.get_or_init(|| attach(&LISTENER));
        }
    }
}

/// Whether the host's block at an address may have been freed since this was last asked about it.
pub fn was_freed(address: usize) -> bool {
    WAS_FREED.get().is_none_or(|was_freed| was_freed(address))
}

pub(super) fn has_ranges() -> bool {
    HAS_RANGES.load(Relaxed)
}

extern "C" fn leaves(departure: Departure) {
    let ending = match departure {
        Departure::Exec => Ending::Exec,
        Departure::Abort => Ending::Abort,
        Departure::Exit => Ending::QuickExit,
    };
    if flusher::write_everything() {
        ending.note();
    }
}

unsafe extern "C" fn marks(mark: &Mark) {
    if is_recording() {
        HAS_RANGES.store(true, Relaxed);
        let Mark {
            phase,
            is_copy,
            thread,
            id,
            time,
            ..
        } = *mark;
        // SAFETY: the preloaded library passes that many bytes of UTF-8.
        let name = unsafe {
            str::from_utf8_unchecked(std::slice::from_raw_parts(mark.name, mark.name_bytes))
        };
        // One shard, so that a range's end follows its beginning whichever thread ends it.
        buffer::push(0, name, |name| Record::Mark {
            phase,
            is_copy,
            thread,
            id,
            time,
            name,
        });
        recorder::see_written();
    }
}
