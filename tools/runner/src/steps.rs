//! The workloads of `tools/bench/steps.c`, which the benchmark counts and the bundle times.

/// The name, and what one step does.
pub const WORKLOADS: [(&str, &str); 7] = [
    (
        "large-maps",
        "A region maps three arrays of 16 MiB `tofrom`",
    ),
    ("fill", "Fill 256 MiB"),
    ("round-trip", "64 bytes up, 64 down, sync"),
    (
        "deep-copy",
        "Enter and leave a struct with 20 attached pointers",
    ),
    ("halos", "Halo exchange: eight small updates each way"),
    (
        "iteration",
        "Six kernels on present data, and one reduction's result",
    ),
    ("tasks", "32 `nowait` regions with `depend`, in four chains"),
];
