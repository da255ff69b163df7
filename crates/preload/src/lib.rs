//! `offload profile` preloads this into a program. It stands in front of a few functions, tells each
//! copy of the runtime in the process what they show, and passes every call on.

#[path = "../../../src/profile/preload_abi.rs"]
mod abi;
mod departures;
mod frees;
mod next;
mod nvtx;
mod ranges;
mod roctx;

use std::sync::OnceLock;

use abi::{Attach, Listener, WasFreed};

/// More than the copies of the runtime that one process can have.
static LISTENERS: [OnceLock<&Listener>; 16] = [const { OnceLock::new() }; _];

fn listeners() -> impl Iterator<Item = &'static Listener> {
    LISTENERS.iter().map_while(OnceLock::get).copied()
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn run() {
        departures::prepare();
        ranges::prepare_for_fork();
    }
    run
};

#[unsafe(no_mangle)]
extern "C" fn offload_preload_attach_1(listener: &'static Listener) -> WasFreed {
    const _: Attach = offload_preload_attach_1;
    ranges::introduce(listener, || {
        LISTENERS.iter().position(|it| it.set(listener).is_ok())
    });
    frees::was_freed
}
