//! What the workspace's tests share.

mod headers;
mod trial;

use std::env::consts::ARCH;
use std::process::Command;

pub use anyhow::Result;
pub use headers::Headers;
pub use libtest_mimic::{Arguments, Completion, Trial};
pub use trial::{Lacking, need_file, need_program, run, test, trial};

/// The host's C compiler, as `CC` and `CFLAGS` choose it.
pub fn c_compiler() -> Command {
    compiler(false)
}

/// Likewise, by `CXX` and `CXXFLAGS`.
pub fn cpp_compiler() -> Command {
    compiler(true)
}

fn compiler(is_cpp: bool) -> Command {
    let triple = format!("{ARCH}-unknown-linux-gnu");
    let mut build = cc::Build::new();
    build.target(&triple).host(&triple).cpp(is_cpp);
    build.opt_level(0).debug(false).cargo_metadata(false);
    build.no_default_flags(true).get_compiler().to_command()
}
