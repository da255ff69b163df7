//! `cargo xtask dist`: an installation as a tarball and as a Debian package.

mod debian;
mod notices;

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::extras::{DOC_DIR, VERSION};
use crate::install::{self, write};
use crate::packages::{self, DPKG_DEV, HSA_HEADERS, PIP, Package, UNZIP};
use crate::process::CommandExt;
use crate::project::{Project, create_dir, files_in};

pub const NEEDS: &[Package] = &[DPKG_DEV, HSA_HEADERS, PIP, UNZIP];
pub const NOTICES: &str = "THIRD-PARTY-NOTICES";

pub struct Archives {
    pub tarball: PathBuf,
    pub deb: PathBuf,
}

/// The tarball's name, and that of the one directory in it.
pub fn name() -> String {
    format!("offload-{VERSION}-{ARCH}-{OS}")
}

pub fn run(project: &Project) -> Result<()> {
    packages::require(NEEDS)?;
    let Archives { tarball, deb } = build(project)?;
    println!("{}\n{}", tarball.display(), deb.display());
    Ok(())
}

pub fn build(project: &Project) -> Result<Archives> {
    let scratch = tempfile::tempdir_in(project.output_dir("dist")?)?;
    let prefix = install::install(project, scratch.path().join(name()), true)?;
    let prefix = prefix.dir();
    write(&prefix.join(DOC_DIR).join(NOTICES), &notices::text()?)?;
    Command::new("strip")
        .arg("--strip-debug")
        .args(binaries(prefix)?)
        .run()?;

    let dir = project.target().join("dist");
    create_dir(&dir)?;
    let tarball = dir.join(format!("{}.tar.gz", name()));
    Command::new("tar")
        .args(["--create", "--gzip", "--sort=name", "--mode=u=rwX,go=rX"])
        .args(["--owner=0", "--group=0", "--numeric-owner", "--file"])
        .args([tarball.as_os_str(), name().as_ref()])
        .current_dir(&scratch)
        .run()?;
    let deb = debian::build(prefix, scratch.path(), &dir)?;
    Ok(Archives { tarball, deb })
}

/// The programs and shared libraries of an installation, without the links to them.
pub fn binaries(prefix: &Path) -> Result<Vec<PathBuf>> {
    let mut found = files_in(prefix, "bin/*")?;
    found.extend(files_in(prefix, "lib/**/*.so*")?);
    found.retain(|file| !file.is_symlink());
    Ok(found)
}
