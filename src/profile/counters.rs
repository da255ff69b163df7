//! What the profiler counts for each device, and the line that it prints for each kernel.

use super::flusher;
use crate::observe::{DeviceLabel, Event, Kind, Subscriber};
use crate::process::fork::Frozen;
use crate::process::lock::Mutex;
use crate::stderr::say;

#[derive(Clone, Copy, Default)]
struct Counters {
    launches: u64,
    allocated: u64,
}

/// By the index of the device's label.
static COUNTERS: Mutex<Vec<Counters>> = Mutex::new(Vec::new());

fn with_counters<T>(device: &DeviceLabel, work: impl FnOnce(&mut Counters) -> T) -> T {
    let mut all = COUNTERS.lock();
    let length = all.len().max(device.index + 1);
    all.resize(length, Counters::default());
    work(&mut all[device.index])
}

pub fn freeze(frozen: &mut Frozen) {
    frozen.lock(&COUNTERS, |all| {
        all.iter_mut().for_each(|it| it.launches = 0)
    });
}

/// Returns the bytes that are allocated on the device now.
pub fn add_allocated(device: &DeviceLabel, bytes: i64) -> u64 {
    with_counters(device, |counters| {
        counters.allocated = counters.allocated.saturating_add_signed(bytes);
        counters.allocated
    })
}

/// Prints LLVM's line for each finished kernel.
pub struct KernelLines;

impl Subscriber for KernelLines {
    fn on_event(&self, event: &Event<'_>) {
        if let Event::Submit(_) = event {
            flusher::ensure_running();
        }
        let &Event::Finish {
            operation,
            start,
            end,
        } = event
        else {
            return;
        };
        if let Kind::Launch {
            kernel,
            groups,
            threads,
            ..
        } = operation.kind
        {
            // Printed under the lock, so that lines are in the order of their ids.
            with_counters(operation.device, |counters| {
                say(format_args!(
                    "{} device {} info: LaunchID: {:2} TeamsXthrds:({groups:4}X{threads:4}) Duration(ns): {} n:{}",
                    operation.device.platform,
                    operation.device.ordinal,
                    counters.launches,
                    end.saturating_sub(start),
                    kernel.symbol.escape_debug()
                ));
                counters.launches += 1;
            });
        }
    }
}
