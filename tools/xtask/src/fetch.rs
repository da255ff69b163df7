//! Fetching what Debian lacks, once, at pinned checksums.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use testing::Lacking;

use crate::process::CommandExt;
use crate::project::{Project, create_dir};

/// A directory with those files of a wheel that match `pattern`. Nothing is installed or run.
pub fn from_wheel(
    project: &Project,
    name: &str,
    requirement: &str,
    pattern: &str,
) -> Result<PathBuf> {
    fetched(project, name, &format!("{requirement} {pattern}"), |dir| {
        let download = tempfile::tempdir()?;
        fs::write(download.path().join("requirements.txt"), requirement)?;
        Command::new("pip3")
            .args(["download", "--no-deps", "--only-binary=:all:"])
            .args(["--python-version=3.11", "--platform=manylinux_2_28_x86_64"])
            .arg("--platform=manylinux2014_x86_64")
            .args(["--require-hashes", "--requirement", "requirements.txt"])
            .current_dir(&download)
            .read()?;
        create_dir(dir)?;
        Command::new("unzip")
            .args(["-j", "*.whl", pattern, "-d"])
            .arg(dir)
            .current_dir(&download)
            .read()
    })
}

/// A prefix with `packages` from conda-forge. Their dependencies are not pinned.
pub fn from_conda_forge(project: &Project, name: &str, packages: &[&str]) -> Result<PathBuf> {
    fetched(project, name, &packages.join("\n"), |dir| {
        // Debian 12 has no package for it, so we cannot install it.
        let lacking = Lacking(format!("micromamba, to fetch {name} from conda-forge"));
        ensure!(which::which("micromamba").is_ok(), lacking);
        Command::new("micromamba")
            .args(["create", "--yes", "--override-channels"])
            .args(["--channel", "conda-forge", "--prefix"])
            .arg(dir)
            .args(packages)
            .read()
    })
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
        let lacking = Lacking(format!("{name}, which `cargo xtask test` fetches"));
        ensure!(project.may_fetch, lacking);
        eprintln!("Fetching {name} into {}", dir.display());
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fetch(&dir)?;
        fs::write(stamp, pin)?;
    }
    Ok(dir)
}
