//! The suites on the quick build, and the simulators' own tests.

fn main() -> std::process::ExitCode {
    xtask::test::cases(env!("CARGO_TARGET_TMPDIR"))
}
