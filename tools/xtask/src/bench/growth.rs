//! How our instructions per operation grow with the number of live objects.

use anyhow::Result;

use super::driver::Driver;
use super::{Subjects, openmp};

const MANY: [u32; 2] = [1_000, 100_000];
/// The simulated CUDA driver maps each allocation on its own, and Valgrind tracks few mappings.
const MOST_CUDA_ALLOCATIONS: u32 = 10_000;
const QUEUES: [u32; 2] = [1, 64];

/// The operation in `cases.c`, and the crowd in `crowd.c`.
const ROWS: &[(&str, &str, [u32; 2])] = &[
    ("launch-event", "events", MANY),
    ("event-idle", "events", MANY),
    ("alloc-free", "allocations", MANY),
    ("copy-64", "allocations", MANY),
    ("launch-busy", "queues", QUEUES),
    ("cross-queue", "queues", QUEUES),
    ("alloc-free", "queues", QUEUES),
    ("alloc-free-busy", "queues", QUEUES),
];

pub fn print(subjects: &Subjects) -> Result<()> {
    println!("\nOur instructions per operation. Each other queue gets one launch per batch.\n");
    println!("| Case | Among other | Few | Many | Growth |\n|---|---|--:|--:|--:|");
    for &(operation, kind, mut sizes) in ROWS {
        if (subjects.driver, kind) == (Driver::Cuda, "allocations") {
            sizes[1] = MOST_CUDA_ALLOCATIONS;
        }
        print_row(operation, kind, sizes, |size| {
            let program = subjects.ours().among(kind, size);
            Ok(program.counts(operation)?.instructions)
        })?;
    }
    // The host device has no driver, so once is enough.
    if subjects.driver != Driver::Hsa {
        return Ok(());
    }
    print_row("openmp-enter-exit", "mappings", MANY, |size| {
        openmp::instructions(subjects.project, &subjects.library, "enter-exit", size)
    })
}

fn print_row(
    name: &str,
    kind: &str,
    [few, many]: [u32; 2],
    count: impl Fn(u32) -> Result<f64>,
) -> Result<()> {
    let (low, high) = (count(few)?, count(many)?);
    let growth = high / low;
    println!("| {name} | {kind}, {few} and {many} | {low:.0} | {high:.0} | {growth:.2} |");
    Ok(())
}
