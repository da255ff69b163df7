//! Catches the host as it reads a byte that is known to be wrong.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, ptr};

use crate::blocks::Subject;
use crate::findings::{self, Site};
use crate::record::{Fact, Rule};
use crate::watchpoints::{self, SLOTS};
use crate::{IS_OFF, lines, lock, shadow};

const TRAP_PERF: c_int = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Wrong {
    NewerOnDevice,
    /// The mapping has ended without bringing the newer value back.
    LostOnDevice,
    /// Likewise, but a later kernel has read it. It may have been scratch space.
    UsedOnDevice,
    Overwritten,
    Unwritten,
}

#[derive(Clone)]
pub struct Watch {
    pub host: usize,
    /// The wrong one.
    pub value: u8,
    pub wrong: Wrong,
    /// The device's address of its block.
    pub block: usize,
    pub subject: Arc<Subject>,
    pub offset: usize,
    /// That made it wrong.
    pub construct: Option<String>,
}

struct Watches {
    /// With the count of writes when each began.
    slots: [Option<(Watch, u64)>; SLOTS],
    newest: usize,
    /// The runtime's own threads touch the host's data, and they take no signal.
    pauses: usize,
}

static WATCHES: Mutex<Watches> = Mutex::new(Watches {
    slots: [const { None }; SLOTS],
    newest: 0,
    pauses: 0,
});
/// A slot counts only while its address is here. Clearing that needs no lock.
static ADDRESSES: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; SLOTS];
static OLD_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

pub fn forget(range: Range<usize>) {
    for address in ADDRESSES
        .iter()
        .filter(|it| range.contains(&it.load(Relaxed)))
    {
        address.store(0, Relaxed);
    }
}

impl Watches {
    fn get(&self, slot: usize) -> Option<&Watch> {
        let (watch, _) = self.slots[slot].as_ref()?;
        (ADDRESSES[slot].load(Relaxed) == watch.host).then_some(watch)
    }
}

pub fn pause() {
    let mut watches = lock(&WATCHES);
    watches.pauses += 1;
    for slot in (0..SLOTS).filter(|&slot| watches.pauses == 1 && watches.slots[slot].is_some()) {
        watchpoints::signal_accesses(slot, None);
    }
}

pub fn resume() {
    let mut watches = lock(&WATCHES);
    watches.pauses -= 1;
    for slot in 0..if watches.pauses == 0 { SLOTS } else { 0 } {
        match watches.get(slot) {
            Some(watch) => watchpoints::signal_accesses(slot, Some(watch.host)),
            None => {
                watches.slots[slot]
                    .take()
                    .inspect(|_| watchpoints::count_writes(slot, None));
            }
        }
    }
}

/// While paused. A lasting loss goes before a passing one, and otherwise the newest.
pub fn watch(watch: Watch) {
    if !watchpoints::are_available() {
        return findings::note(Fact::NoWatchpoints);
    }
    OLD_ACTION.get_or_init(take_signal);
    let mut watches = lock(&WATCHES);
    let lasts = |watch: &Watch| !matches!(watch.wrong, Wrong::NewerOnDevice | Wrong::UsedOnDevice);
    let worth = |&slot: &usize| match watches.get(slot) {
        Some(old) if old.block == watch.block || old.host == watch.host => (0, false),
        None => (1, false),
        Some(old) => (2 + u8::from(lasts(old)), slot == watches.newest),
    };
    let slot = (0..SLOTS).min_by_key(worth).unwrap_or(0);
    ADDRESSES[slot].store(watch.host, Relaxed);
    // It goes on during pauses, in which other threads of the program may write.
    watchpoints::count_writes(slot, Some(watch.host));
    watches.slots[slot] = Some((watch, watchpoints::writes(slot)));
    watches.newest = slot;
}

/// Lets `change` amend each watch, and say whether it stays.
pub fn revise(mut change: impl FnMut(&mut Watch) -> bool) {
    for (slot, address) in lock(&WATCHES).slots.iter_mut().zip(&ADDRESSES) {
        if slot.as_mut().is_some_and(|(watch, _)| !change(watch)) {
            address.store(0, Relaxed);
        }
    }
}

fn take_signal() -> libc::sigaction {
    // SAFETY: zeros are a valid action, and the handler has the type that SA_SIGINFO asks for.
    unsafe {
        let [mut new, mut old] = mem::zeroed::<[libc::sigaction; 2]>();
        (new.sa_sigaction, new.sa_flags) = (
            on_trap as *const () as usize,
            libc::SA_SIGINFO | libc::SA_RESTART,
        );
        libc::sigaction(libc::SIGTRAP, &new, &mut old);
        old
    }
}

extern "C" fn on_trap(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes these. A trap that is not ours goes to whoever had the signal.
    let (address, next_instruction) = unsafe {
        if (*info).si_code != TRAP_PERF || IS_OFF.load(Relaxed) {
            OLD_ACTION
                .get()
                .map(|old| libc::sigaction(signal, old, ptr::null_mut()));
            libc::raise(signal);
            return;
        }
        let registers = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        (
            (*info).si_addr().addr(),
            registers[libc::REG_RIP as usize] as usize,
        )
    };
    // The C library only copies. Outside it and the runtime, the thread holds no lock that we take.
    let Some(code) = lines::HostCode::of_program(next_instruction - 1) else {
        return;
    };
    // SAFETY: it is this thread's own.
    let errno = unsafe { *libc::__errno_location() };
    let mut watches = lock(&WATCHES);
    for slot in 0..SLOTS {
        let is_current = watches.get(slot).is_some();
        if let Some((watch, writes)) =
            watches.slots[slot].take_if(|(watch, _)| watch.host == address)
        {
            let mut value = [0];
            if is_current
                && writes == watchpoints::writes(slot)
                && shadow::read_host(address, &mut value)
                && value == [watch.value]
            {
                report(&watch, &code);
            }
            watchpoints::signal_accesses(slot, None);
            watchpoints::count_writes(slot, None);
        }
    }
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

fn report(watch: &Watch, code: &lines::HostCode) {
    let site = Site {
        code: code.address,
        construct: watch.construct.as_deref(),
    };
    let rule = match watch.wrong {
        Wrong::UsedOnDevice => Rule::LostResult,
        _ => Rule::StaleOnHost,
    };
    findings::report(rule, &watch.subject, site, |finding| {
        (finding.accessed_at, finding.offset) = (code.line(), Some(watch.offset as i64));
        let (at, by) = (
            findings::at(&finding.accessed_at),
            findings::at(&finding.construct),
        );
        let (cause, remedy) = match watch.wrong {
            Wrong::NewerOnDevice => (
                format!("the region{by} has changed only the device's copy"),
                "Add `target update from` before the host reads it.",
            ),
            Wrong::LostOnDevice => (
                format!("what the region{by} wrote there never came back"),
                "Map it `from` or `tofrom`.",
            ),
            Wrong::UsedOnDevice => (
                format!("what the region{by} wrote there was used only on the device"),
                "Map it `from` or `tofrom`, unless the device's copy is scratch space.",
            ),
            Wrong::Overwritten => (
                format!(
                    "the construct{by} has replaced the host's change with the device's older value"
                ),
                "Add `target update to` after the host's change, or map it `to`.",
            ),
            Wrong::Unwritten => (
                format!("the construct{by} has filled it with bytes that nobody wrote"),
                "Map it `to` or `tofrom`, or have a kernel write it.",
            ),
        };
        (
            format!(
                "is read by the host at byte {}{at}, but {cause}",
                watch.offset
            ),
            remedy,
        )
    });
}
