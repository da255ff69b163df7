//! What an installation has besides code: the files that lead build systems, shells and readers to it.
//! None of them names the prefix, so that it can be moved.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::install::{Abi, Prefix, copy, write};
use crate::process::CommandExt;
use crate::project::{files, read_text};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const CMAKE_DIR: &str = "lib/cmake/Offload";
pub const PKG_CONFIG_FILE: &str = "lib/pkgconfig/offload.pc";
pub const MAN_DIR: &str = "share/man/man1";
pub const DOC_DIR: &str = "share/doc/offload";
pub const ZSH_DIR: &str = "share/zsh/site-functions";

pub fn install(prefix: &Prefix) -> Result<()> {
    let dir = prefix.dir();
    write(&dir.join(PKG_CONFIG_FILE), &pkg_config_file("../..")?)?;
    for name in ["OffloadConfig.cmake", "OffloadConfigVersion.cmake"] {
        let text = template(name, &[("SONAME", &Abi::V23.soname())])?;
        write(&dir.join(CMAKE_DIR).join(name), &text)?;
    }

    let offload = || Command::new(prefix.command());
    offload().arg("man").arg(dir.join(MAN_DIR)).run()?;
    for (shell, file) in [
        ("bash", "share/bash-completion/completions/offload"),
        ("fish", "share/fish/vendor_completions.d/offload.fish"),
        ("zsh", &format!("{ZSH_DIR}/_offload")),
    ] {
        let script = offload().args(["completions", shell]).read()?;
        write(&dir.join(file), &script)?;
    }

    for pattern in [
        "LICENSE",
        "README.md",
        "CHANGELOG.md",
        "docs/*.*",
        "examples/**/*.*",
    ] {
        for file in files(pattern)? {
            copy(&file, &dir.join(DOC_DIR).join(&file))?;
        }
    }
    Ok(())
}

/// `to_prefix` leads from the file's own directory to the prefix.
pub fn pkg_config_file(to_prefix: &str) -> Result<String> {
    template("offload.pc", &[("TO_PREFIX", to_prefix)])
}

/// A file of `packaging/`, with a value for each `@NAME@`.
pub fn template(name: &str, values: &[(&str, &str)]) -> Result<String> {
    let text = read_text(Path::new("packaging").join(name))?;
    let values = values.iter().chain(&[("VERSION", VERSION)]);
    Ok(values.fold(text, |text, (name, value)| {
        text.replace(&format!("@{name}@"), value)
    }))
}
