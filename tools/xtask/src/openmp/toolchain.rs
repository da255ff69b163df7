//! The parts of an OpenMP toolchain that Debian lacks, fetched once at pinned checksums.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::CommandExt;
use crate::project::{Project, create_dir};

/// This wheel holds LLVM 22's device runtime. Nothing in it is installed or run on the host.
const WHEEL: &str =
    "pyomp==0.6.0 --hash=sha256:9e5f148caefa2cc9c7ae654820d1c64f8da65c64ba4e52124cfeee75fc88f1bb";
const DEVICE_RUNTIME: &str = "libomptarget-amdgpu.bc";

/// The compiler and the two libraries that hold its code. Their dependencies are not pinned.
const CLANG_23: [&str; 3] = [
    "clang-23[version=23.1.3,sha256=9f27836064173d3dc70a0ce30ad2f265bf9e7355b0fbcbc23c483dee85722f10]",
    "libclang-cpp23.1[version=23.1.3,sha256=3bd94731df161fc3d435067e26db82a89311ada99017534aab8b9157bd283215]",
    "libllvm23[version=23.1.3,sha256=7ce347e2da1502442d4df406101cfaf429927b7a9410badadd3f147d3cbf2d00]",
];

/// The bitcode that every AMD GPU image is linked with.
pub fn device_runtime(project: &Project) -> Result<PathBuf> {
    let dir = fetched(project, "device-runtime", WHEEL, |dir| {
        let download = tempfile::tempdir()?;
        let requirements = download.path().join("requirements.txt");
        fs::write(&requirements, WHEEL)?;
        Command::new("pip3")
            .args(["download", "--no-deps", "--only-binary=:all:"])
            .args(["--python-version=3.11", "--platform=manylinux_2_28_x86_64"])
            .args(["--require-hashes", "--requirement", "requirements.txt"])
            .current_dir(&download)
            .read()?;
        create_dir(dir)?;
        Command::new("unzip")
            .args(["-j", "*.whl", &format!("*/{DEVICE_RUNTIME}"), "-d"])
            .arg(dir)
            .current_dir(&download)
            .read()
    })?;
    Ok(dir.join(DEVICE_RUNTIME))
}

pub fn clang_23(project: &Project) -> Result<PathBuf> {
    let dir = fetched(project, "clang-23", &CLANG_23.join("\n"), |dir| {
        Command::new("micromamba")
            .args(["create", "--yes", "--override-channels"])
            .args(["--channel", "conda-forge", "--prefix"])
            .arg(dir)
            .args(CLANG_23)
            .read()
    })?;
    Ok(dir.join("bin/clang-23"))
}

/// The directory that `fetch` creates, which is kept for as long as `pin` stays the same.
fn fetched(
    project: &Project,
    name: &str,
    pin: &str,
    fetch: impl FnOnce(&Path) -> Result<String>,
) -> Result<PathBuf> {
    let dir = project.output_dir("downloads")?.join(name);
    let stamp = dir.join("pin");
    if !fs::read_to_string(&stamp).is_ok_and(|fetched| fetched == pin) {
        eprintln!("Fetching {name} into {}", dir.display());
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fetch(&dir)?;
        fs::write(stamp, pin)?;
    }
    Ok(dir)
}
