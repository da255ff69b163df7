//! What a trace keeps for each kernel: its name, and how many of its launches have finished.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use super::names::kernel_name;
use super::row::quote;
use crate::observe::{KernelLabel, Usage};

#[derive(Clone, Default)]
struct Kernel {
    /// As a JSON string.
    name: String,
    finished: u64,
    /// What the trace says at present.
    unfinished: u64,
}

/// By the index of the label.
#[derive(Default)]
pub struct Kernels(Vec<Kernel>);

fn name_of(label: &KernelLabel) -> String {
    kernel_name(
        &label.symbol,
        label.region.get().and_then(|it| it.file.as_deref()),
    )
}

/// The arguments of a `kernel` row.
pub fn describe(label: &KernelLabel, threads: u32, usage: Usage) -> Value {
    json!({
        "name": name_of(label),
        "symbol": label.symbol,
        "mode": label.region.get().map(|it| it.mode),
        "threads": threads,
        "registers": usage.registers,
        "scalar_registers": usage.scalar_registers,
        "spills": usage.spilled_registers,
        "scratch": usage.scratch_bytes,
        "group_memory": usage.group_memory_bytes,
        "occupancy": usage.occupancy,
    })
}

impl Kernels {
    fn get(&mut self, label: &KernelLabel) -> &mut Kernel {
        self.0
            .resize(self.0.len().max(label.index + 1), Kernel::default());
        &mut self.0[label.index]
    }

    /// Counts a launch, and returns the kernel's name as a JSON string.
    pub fn finish(&mut self, label: &KernelLabel) -> &str {
        let kernel = self.get(label);
        kernel.finished += 1;
        if kernel.name.is_empty() {
            kernel.name = quote(&name_of(label));
        }
        &kernel.name
    }

    /// The arguments of an `unfinished` row for each kernel whose count has changed.
    pub fn changes(&mut self) -> impl Iterator<Item = Value> {
        KernelLabel::all().into_iter().filter_map(|label| {
            let kernel = self.get(label);
            let count = label
                .launches
                .0
                .load(Relaxed)
                .saturating_sub(kernel.finished);
            let has_changed = std::mem::replace(&mut kernel.unfinished, count) != count;
            has_changed
                .then(|| json!({"name": name_of(label), "symbol": label.symbol, "count": count}))
        })
    }
}

/// In the child of a fork, whose trace has none of the parent's launches.
pub fn forget_launches() {
    (KernelLabel::all().iter()).for_each(|label| label.launches.0.store(0, Relaxed));
}
