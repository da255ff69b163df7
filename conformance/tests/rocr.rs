//! The suites on AMD's own HSA runtime, over the simulated kernel driver.

fn main() -> std::process::ExitCode {
    xtask::test::rocr(env!("CARGO_TARGET_TMPDIR"))
}
