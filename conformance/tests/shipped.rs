//! The suites and the profiler's tests on the release build, which is optimised differently.

fn main() -> std::process::ExitCode {
    xtask::test::shipped(env!("CARGO_TARGET_TMPDIR"))
}
