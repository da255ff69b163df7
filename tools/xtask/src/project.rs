//! Where the sources are, and where what we build from them goes.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

pub struct Project {
    target: PathBuf,
    /// False under `cargo test`, which downloads nothing.
    pub may_fetch: bool,
}

impl Project {
    /// Makes the repository's root the working directory, so that sources have short paths.
    pub fn enter() -> Result<Self> {
        let metadata = cargo_metadata::MetadataCommand::new().no_deps().exec()?;
        env::set_current_dir(&metadata.workspace_root)?;
        Ok(Self {
            target: metadata.target_directory.into(),
            may_fetch: true,
        })
    }

    /// Likewise for a test program, to which Cargo gives a directory inside its target directory.
    pub fn enter_for_tests(target_tmpdir: &str) -> Result<Self> {
        env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
        let target = Path::new(target_tmpdir).parent().context("no target")?;
        Ok(Self {
            target: target.into(),
            may_fetch: false,
        })
    }

    /// Cargo's target directory, as an absolute path.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// A directory for our own outputs, created if need be.
    pub fn output_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.target.join("xtask").join(name);
        create_dir(&dir)?;
        Ok(dir)
    }
}

pub fn create_dir(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))
}

pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The files that match a glob, in order. None is an error, so that a moved directory cannot
/// silently drop out of the tests.
pub fn files(pattern: &str) -> Result<Vec<PathBuf>> {
    let found = glob::glob(pattern)?.collect::<Result<Vec<_>, _>>()?;
    ensure!(!found.is_empty(), "no file matches {pattern}");
    Ok(found)
}

/// Like `files`, below a directory whose own name is no pattern.
pub fn files_in(dir: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let dir = glob::Pattern::escape(&dir.to_string_lossy());
    files(&format!("{dir}/{pattern}"))
}

/// A source's file name without its extension.
pub fn stem(source: &Path) -> String {
    let stem = source.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}
