//! The rows of the benchmark. `tools/bench/cases.c` has the operations.

use super::driver::Driver;
use crate::install::Abi;

/// An operation whose time, instructions and packets are measured.
pub struct Case {
    /// The name in `cases.c`.
    pub operation: &'static str,
    /// There is no LLVM library of ABI 23 to compare with.
    pub abi: Abi,
    pub about: &'static str,
}

impl Case {
    pub fn name(&self, driver: Driver) -> String {
        match self.abi {
            Abi::V22 => driver.qualify(self.operation),
            Abi::V23 => driver.qualify(&format!("{}-23", self.operation)),
        }
    }
}

/// Each case on each simulated driver.
pub fn all() -> impl Iterator<Item = (&'static Case, Driver)> {
    let on = |driver| CASES.iter().map(move |case| (case, driver));
    Driver::SIMULATED.into_iter().flat_map(on)
}

const fn case(operation: &'static str, abi: Abi, about: &'static str) -> Case {
    Case {
        operation,
        abi,
        about,
    }
}

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("launch-busy", Abi::V22, "Launch with four arguments, busy"),
    case("launch-sync", Abi::V22, "Launch and sync"),
    case("launch-event", Abi::V22, "Launch, create and destroy a sync-only event, busy"),
    case("event-idle", Abi::V22, "Create, sync and destroy an event on an idle queue"),
    case("cross-queue", Abi::V22, "Launch, event, wait from a second queue, launch there, busy"),
    case("copy-64", Abi::V22, "Copy 64 pageable bytes to the device"),
    case("fetch-64", Abi::V22, "Copy 64 bytes to pageable memory and sync"),
    case("alloc-free", Abi::V22, "Allocate and free 256 bytes"),
    case("host-function", Abi::V22, "Host function"),
    case("host-function-busy", Abi::V22, "Host function behind one that is blocked"),
    case("launch-busy", Abi::V23, "ABI 23: launch with four arguments, busy"),
    case("launch-sync", Abi::V23, "ABI 23: launch and sync"),
    case("launch-profiling-event", Abi::V23, "ABI 23: launch, create and destroy a profiling event, busy"),
    case("timed-launch", Abi::V23, "ABI 23: launch between two profiling events, sync, read the time"),
];
