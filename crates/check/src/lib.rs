//! `offload check` preloads this into a program. It listens to the runtime, and to the simulated GPU
//! if there is one. `docs/check.md` has the rules.

#[path = "../../../src/relay/abi.rs"]
mod abi;
mod accesses;
mod bits;
mod blocks;
mod constructs;
mod findings;
mod heap;
mod host_reads;
mod kernels;
mod lines;
#[path = "../../preload/src/next.rs"]
mod next;
mod record;
mod red_zones;
mod shadow;
mod system_writes;
mod tags;
mod transfers;
mod watcher;
mod watchpoints;

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use abi::{Listen, Message};

/// In the child of a fork, whose locks other threads may have held.
static IS_OFF: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Checker {
    blocks: blocks::Blocks,
    kernels: kernels::Kernels,
    /// By the runtime's number, or for a routine by its thread.
    constructs: BTreeMap<u64, constructs::Construct>,
    openmp_transfer: Option<abi::Transfer>,
    zone_transfer: Option<abi::Transfer>,
    has_exited: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_checker<T>(work: impl FnOnce(&mut Checker) -> T) -> Option<T> {
    static CHECKER: LazyLock<Mutex<Checker>> = LazyLock::new(Mutex::default);
    if IS_OFF.load(Relaxed) {
        return None;
    }
    // Going on would let silence pass for a clean run.
    let result = panic::catch_unwind(AssertUnwindSafe(|| work(&mut lock(&CHECKER))));
    Some(result.unwrap_or_else(|_| std::process::abort()))
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn switch_off() {
        IS_OFF.store(true, Relaxed);
    }
    extern "C" fn finish() {
        with_checker(|_| findings::write_counts());
    }
    extern "C" fn run() {
        // SAFETY: both handlers last as long as the process.
        unsafe {
            libc::pthread_atfork(None, None, Some(switch_off));
            libc::atexit(finish);
        }
        // Only threads that start later inherit them.
        watchpoints::open();
    }
    run
};

#[unsafe(no_mangle)]
extern "C" fn offload_tool_listen_1(construct: u64, message: &Message<'_>) {
    const _: Listen = offload_tool_listen_1;
    let key = match construct {
        // SAFETY: it has no conditions.
        0 => (unsafe { libc::gettid() }) as u64,
        number => number,
    };
    with_checker(|checker| checker.follow(key, message));
}
