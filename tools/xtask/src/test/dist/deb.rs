//! The Debian package, unpacked beside this machine's LLVM 22 packages.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Check, Setup};
use crate::install::{Library, copy};
use crate::process::CommandExt;
use crate::project::files;

pub const CHECKS: &[Check] = &[
    ("deb: a CMake build times a kernel", cmake),
    ("deb: a pkg-config build is profiled", pkg_config),
    ("deb: no file belongs to another package", no_shared_file),
    ("deb: installing runs and removes nothing", no_side_effect),
    ("deb: what it suggests goes with LLVM 22", suggestions),
    ("deb: the loader finds none of its libraries", off_the_path),
];

const EXAMPLES: &str = "usr/share/doc/offload/examples";

fn cmake(setup: &Setup) -> Result<()> {
    let program = setup.build_with_cmake(&setup.root.join("usr"), &setup.root.join(EXAMPLES))?;
    setup.times_a_kernel_from_c(&program, &setup.root.join("usr/lib/offload"))
}

fn pkg_config(setup: &Setup) -> Result<()> {
    let search_path = setup.root.join("usr/lib/pkgconfig");
    let program = setup.build_with_pkg_config(&search_path, &setup.root.join(EXAMPLES))?;
    setup.loads(
        &program,
        &setup.root.join("usr/lib/offload/lib/liboffload.so"),
    )?;
    setup.profiles_a_kernel(&setup.root.join("usr/bin/offload"), &program)
}

fn no_shared_file(setup: &Setup) -> Result<()> {
    // Each line is `OWNERS: PATH`. An earlier version of our own may be installed.
    let owned = setup.read("dpkg-query", ["--search", "/*"])?;
    let owned = owned.lines().filter_map(|line| line.split_once(": /"));
    let theirs = owned.filter(|(owners, _)| *owners != "offload");
    let theirs: HashSet<_> = theirs.map(|(_, path)| Path::new(path)).collect();
    let llvm = Library::llvm().file();
    let knows_llvm = theirs.contains(llvm.strip_prefix("/")?);
    ensure!(knows_llvm, "no package owns {}", llvm.display());

    let ours = setup.read("find", ["root", "!", "-type", "d", "-printf", "%P\n"])?;
    let shared = ours.lines().find(|file| theirs.contains(Path::new(file)));
    ensure!(shared.is_none(), "another package has {shared:?}");
    Ok(())
}

fn no_side_effect(setup: &Setup) -> Result<()> {
    setup.read("dpkg-deb", ["--control", "offload.deb", "control"])?;
    let members = setup.read("ls", ["control"])?;
    ensure!(members == "control\n", "it has these hooks:\n{members}");
    let fields = ["Breaks", "Conflicts", "Provides", "Replaces"];
    let mut dpkg = setup.user.command("dpkg-deb");
    let claims = dpkg.arg("--field").arg(&setup.deb).args(fields).read()?;
    ensure!(claims.trim().is_empty(), "it declares\n{claims}");
    Ok(())
}

/// Debian's builds of libomp exclude each other, so the wrong one would remove LLVM 22's packages.
fn suggestions(setup: &Setup) -> Result<()> {
    let suggested = setup.read("dpkg-deb", ["--field", "offload.deb", "Suggests"])?;
    let mut apt = setup.user.command("apt-get");
    apt.args(["--simulate", "--no-remove", "install", "./offload.deb"]);
    apt.args(suggested.trim().split(", ")).read().map(drop)
}

/// Builds the loader's cache for a machine with our settings and only the package's files.
fn off_the_path(setup: &Setup) -> Result<()> {
    setup.read("dpkg-deb", ["--extract", "offload.deb", "machine"])?;
    let machine = setup.user.path("machine");
    // It stands for the libraries of other packages, and shows that the search works.
    let other = Library::llvm().openmp_file();
    copy(&other, &machine.join("usr/lib/libomptarget.so.22.1"))?;
    for setting in [files("/etc/ld.so.conf")?, files("/etc/ld.so.conf.d/*")?].concat() {
        copy(&setting, &machine.join(setting.strip_prefix("/")?))?;
    }
    std::os::unix::fs::symlink("usr/lib", machine.join("lib"))?;
    setup.read("/sbin/ldconfig", ["-r", "machine"])?;
    let cache = setup.read("/sbin/ldconfig", ["-r", "machine", "--print-cache"])?;
    let entries: Vec<_> = cache.lines().filter(|line| line.contains("=>")).collect();
    let is_right = matches!(entries[..], [one] if one.ends_with("/lib/libomptarget.so.22.1"));
    ensure!(is_right, "the cache is\n{cache}");
    Ok(())
}
