//! The crate and the command, taken from a git URL. Git gives the last commit, not the working tree.

use anyhow::{Result, ensure};

use super::{Check, Setup};
use crate::install::copy;
use crate::process::CommandExt;
use crate::test::user::CARGO_CONFIG;

pub const CHECKS: &[Check] = &[
    (
        "git: a new project that uses the crate times a kernel",
        project,
    ),
    ("git: `cargo install` gives a command that works", command),
];

fn url(setup: &Setup) -> String {
    format!("file://{}", setup.clone.display())
}

fn project(setup: &Setup) -> Result<()> {
    const MANIFEST: &str = "--manifest-path=timing/Cargo.toml";
    setup.read("cargo", ["new", "timing"])?;
    setup.read("cargo", ["add", MANIFEST, "--git", &url(setup), "offload"])?;
    let example = setup.clone.join("examples/time_kernel.rs");
    copy(&example, &setup.user.path("timing/src/main.rs"))?;
    setup.read("cargo", ["build", MANIFEST])?;
    setup.times_a_kernel("build/debug/timing".as_ref(), &setup.prefix)
}

fn command(setup: &Setup) -> Result<()> {
    // Users share a build directory, where `cargo install` would take an earlier commit's build for
    // this one's: it does not look for changes in its own clones.
    let manifest = "--manifest-path=clone/Cargo.toml";
    setup.read("cargo", ["clean", "--workspace", manifest])?;
    let mut cargo = setup.user.command("cargo");
    cargo.args(["install", "--debug", "--config", CARGO_CONFIG]);
    cargo.args(["--git", &url(setup), "offload-cli"]).read()?;
    let offload = setup.user.path(".cargo/bin/offload");
    let listing = setup.read(&offload, ["devices"])?;
    ensure!(listing.contains("Host 0"), "it lists\n{listing}");
    let trace = setup.user.path("trace.json");
    copy("crates/cli/tests/traces/version-1.json".as_ref(), &trace)?;
    let report = setup.read(&offload, ["report", "trace.json"])?;
    ensure!(report.contains("square"), "it reports\n{report}");

    let output = setup
        .user
        .command(&offload)
        .args(["run", "true"])
        .output()?;
    let prefix = setup.user.path(".cargo");
    let advice = format!("`cargo xtask install --prefix '{}'`", prefix.display());
    let advises = String::from_utf8_lossy(&output.stderr).contains(&advice);
    ensure!(advises && !output.status.success(), "run gave {output:?}");

    // The advice would put these same libraries there, after a long build.
    std::os::unix::fs::symlink(setup.prefix.join("lib"), prefix.join("lib"))?;
    let examples = setup.clone.join("examples");
    let program = setup.build_with_pkg_config(&setup.prefix.join("lib/pkgconfig"), &examples)?;
    setup.profiles_a_kernel(&offload, &program)
}
