//! How our cost per operation grows with the number of live objects.

use anyhow::Result;

use super::driver::Driver;
use super::{Subjects, openmp};
use crate::openmp::programs::Device;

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
    println!("\nOur instructions per operation, unless the row has another unit.\n");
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
    let (project, library) = (subjects.project, &subjects.library);
    print_row("openmp-enter-exit", "mappings", MANY, |size| {
        Ok(openmp::counts(project, library, Device::Host, "enter-exit", size)?.instructions)
    })?;
    print_row(
        "openmp-section, ns",
        "sections",
        [400_000, 4_000_000],
        |size| openmp::nanoseconds_per_section(project, library, size),
    )?;
    let beside = |figure| move |size| subjects.ours().beside_busy_queues(figure, size);
    print_row(
        "free, ns",
        "busy queues and frees",
        [5_000, 50_000],
        beside("frees"),
    )?;
    print_row(
        "threads in all",
        "pending downloads",
        [100, 1_000],
        beside("downloads"),
    )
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
