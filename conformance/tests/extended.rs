//! The suites with other compilers, kernels and seeds, and on LLVM's library.

fn main() -> std::process::ExitCode {
    xtask::test::extended(env!("CARGO_TARGET_TMPDIR"))
}
