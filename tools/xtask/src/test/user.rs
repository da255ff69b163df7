//! A newcomer, who has an empty home and a view of the files in which the checkout is hidden or
//! cannot be changed. The view is a mount namespace, so an interrupted test leaves nothing to undo.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use tempfile::TempDir;

use crate::install::write;
use crate::process::CommandExt;
use crate::project::{Project, create_dir};
use testing::Lacking;

/// Where cargo's settings are, below the home.
pub const CARGO_CONFIG: &str = ".cargo/config.toml";
const SECONDS_PER_COMMAND: &str = "1800";

pub struct User {
    home: TempDir,
    /// Bubblewrap's arguments.
    view: Vec<OsString>,
    settings: Vec<(&'static str, OsString)>,
}

/// Containers often forbid namespaces.
pub fn need_namespaces() -> Result<()> {
    let mut trial = Command::new("bwrap");
    let result = trial.args(["--dev-bind", "/", "/", "true"]).read();
    let lacking = |error| anyhow::Error::msg(Lacking(format!("a mount namespace: {error:#}")));
    result.map(drop).map_err(lacking)
}

impl User {
    /// Works in a home whose name has a space, and finds the checkout and `target/` empty.
    pub fn outside_checkout(project: &Project) -> Result<Self> {
        let mut user = Self::new(project, "a user ")?;
        for hidden in [project.target(), &env::current_dir()?] {
            user.view.extend(["--tmpfs".into(), hidden.into()]);
        }
        user.set("CARGO_TARGET_DIR", user.path("build"));
        user.view.extend(["--chdir".into(), user.path("").into()]);
        Ok(user)
    }

    /// Works in the checkout, where the sources are read-only and new files go to `work/` in the home.
    pub fn in_checkout(project: &Project) -> Result<Self> {
        let (mut user, checkout) = (Self::new(project, "user-")?, env::current_dir()?);
        user.bind(&user.path("work"), &checkout)?;
        for entry in fs::read_dir(&checkout)? {
            let source = OsString::from(entry?.path());
            let mount = ["--ro-bind-try".into(), source.clone(), source];
            user.view.extend(mount);
        }
        user.bind(project.target(), project.target())?;
        user.view.extend(["--chdir".into(), checkout.into()]);
        Ok(user)
    }

    fn new(project: &Project, name: &str) -> Result<Self> {
        let mut user = Self {
            home: tempfile::Builder::new().prefix(name).tempdir()?,
            view: ["--dev-bind", "/", "/"].map(Into::into).into(),
            settings: Vec::new(),
        };
        user.set("HOME", user.home.path().to_owned());
        // The toolchain and the registry stay ours. What cargo clones or installs does not.
        let cargo_home = home::cargo_home()?;
        user.bind(&user.path(".cargo/git"), &cargo_home.join("git"))?;
        user.set("CARGO_HOME", cargo_home);
        user.set("RUSTUP_HOME", home::rustup_home()?);
        user.set("CARGO_INSTALL_ROOT", user.path(".cargo"));
        // Users share what they have compiled themselves, which saves a minute each.
        user.bind(&project.output_dir("user-build")?, &user.path("build"))?;
        let config = "build.target-dir = 'build'\nprofile.dev.debug = false\n";
        write(&user.path(CARGO_CONFIG), config)?;
        Ok(user)
    }

    fn bind(&mut self, dir: &Path, at: &Path) -> Result<()> {
        self.view.extend(["--bind".into(), dir.into(), at.into()]);
        create_dir(dir)
    }

    pub fn set(&mut self, variable: &'static str, value: impl Into<OsString>) {
        self.settings.push((variable, value.into()));
    }

    /// A file below the home.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("bwrap");
        command.arg("--die-with-parent").args(&self.view);
        command.args(["timeout", "--foreground", SECONDS_PER_COMMAND]);
        command.arg(program).envs(self.settings.iter().cloned());
        // Cargo has put `target/` in the first. The second would send an installation astray.
        command.env_remove("LD_LIBRARY_PATH").env_remove("DESTDIR");
        command
    }
}
