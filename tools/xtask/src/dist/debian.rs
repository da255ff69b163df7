//! The Debian package. Its libraries have the sonames of LLVM's, so they get a directory that the
//! loader does not search, as each of Debian's LLVM releases does.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{NOTICES, binaries};
use crate::extras::{self, CMAKE_DIR, DOC_DIR, MAN_DIR, PKG_CONFIG_FILE, VERSION, ZSH_DIR};
use crate::install::{link, write};
use crate::process::CommandExt;
use crate::project::{create_dir, files_in, read_text};

/// Moves the installation in `prefix` into a package in `output_dir`.
pub fn build(prefix: &Path, scratch: &Path, output_dir: &Path) -> Result<PathBuf> {
    let depends = dependencies(prefix, scratch)?;
    let root = scratch.join("root");
    lay_out(prefix, &root.join("usr"))?;

    let architecture = Command::new("dpkg").arg("--print-architecture").read()?;
    let architecture = architecture.trim();
    let usage = Command::new("du").arg("-sk").arg(&root).read()?;
    let (size, _) = usage.split_once('\t').context("du printed no size")?;
    let values = [
        ("ARCHITECTURE", architecture),
        ("DEPENDS", &depends),
        ("SIZE", size),
    ];
    let control = extras::template("control", &values)?;
    write(&root.join("DEBIAN/control"), &control)?;

    let deb = output_dir.join(format!("offload_{VERSION}_{architecture}.deb"));
    Command::new("chmod")
        .args(["-R", "u=rwX,go=rX,a-s"])
        .arg(&root)
        .run()?;
    Command::new("dpkg-deb")
        .args(["--root-owner-group", "--build"])
        .args([&root, &deb])
        .read()?;
    Ok(deb)
}

fn lay_out(prefix: &Path, usr: &Path) -> Result<()> {
    create_dir(&usr.join("lib"))?;
    fs::rename(prefix.join("share"), usr.join("share"))?;
    fs::rename(prefix, usr.join("lib/offload"))?;

    link("../lib/offload/bin/offload", &usr.join("bin/offload"))?;
    link(format!("../offload/{CMAKE_DIR}"), &usr.join(CMAKE_DIR))?;
    // pkg-config would take a link's directory for the file's.
    let pkg_config_file = extras::pkg_config_file("../offload")?;
    write(&usr.join(PKG_CONFIG_FILE), &pkg_config_file)?;

    // The rest is Debian's custom.
    fs::rename(usr.join(ZSH_DIR), usr.join("share/zsh/vendor-completions"))?;
    let doc = usr.join(DOC_DIR);
    let terms = [
        read_text(doc.join("LICENSE"))?,
        read_text(doc.join(NOTICES))?,
    ];
    write(&doc.join("copyright"), &terms.join("\n"))?;
    fs::remove_file(doc.join("LICENSE"))?;
    fs::remove_file(doc.join(NOTICES))?;
    Command::new("gzip")
        .args(["--best", "--no-name"])
        .args(files_in(&usr.join(MAN_DIR), "*")?)
        .run()
}

/// The packages, with versions, that hold what the binaries link to.
fn dependencies(prefix: &Path, scratch: &Path) -> Result<String> {
    // The tool insists on a source package, but needs nothing from it.
    write(&scratch.join("debian/control"), "")?;
    let printed = Command::new("dpkg-shlibdeps")
        .arg("-O")
        .args(binaries(prefix)?)
        .current_dir(scratch)
        .read()?;
    let list = printed.trim().strip_prefix("shlibs:Depends=");
    Ok(list.context("dpkg-shlibdeps found no dependency")?.into())
}
