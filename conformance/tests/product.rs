//! What users get: exports, packages, the command, the manual and the recorded counts.

fn main() -> std::process::ExitCode {
    xtask::test::product(env!("CARGO_TARGET_TMPDIR"))
}
