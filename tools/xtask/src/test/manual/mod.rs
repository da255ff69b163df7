//! The commands in the manual. Each page gets one shell, in the checkout, and an empty home.

mod script;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::Context;
use super::checks::Checks;
use super::user::{self, User};
use crate::compile::Compiler;
use crate::install::{self, Abi, Prefix, copy};
use crate::packages::{FLANG, FLANG_RUNTIME, OPEN_MPI, Package, ROCM_DEVICE_LIBS};
use crate::process::CommandExt;
use crate::project::{Project, files, read_text};
use script::Script;

pub const NEEDS: &[Package] = &[OPEN_MPI, FLANG, FLANG_RUNTIME, ROCM_DEVICE_LIBS];

/// These pages start from nothing. The others take the `Given` for granted.
const FIRST_PAGES: [&str; 2] = ["README.md", "docs/getting-started.md"];
const PRELUDE: &str = r#"set -euo pipefail; trap 'echo "$0:$LINENO failed" >&2' ERR; "#;
const OPENMP_PROGRAM: &str = "examples/needless_copy.c";
/// Lets `mpirun -n 2` work for root, and on one core.
const MPI_SWITCHES: [&str; 3] = [
    "OMPI_ALLOW_RUN_AS_ROOT",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
    "OMPI_MCA_rmaps_base_oversubscribe",
];

/// An installation, and files in the working directory.
struct Given {
    prefix: Prefix,
    files: Vec<PathBuf>,
}

pub fn all(context: &Context, checks: &mut Checks) -> Result<()> {
    user::need_namespaces()?;
    let given = Given::build(context.project)?;
    for page in [files("README.md")?, files("docs/*.md")?].concat() {
        let name = format!("the commands in {}", page.display());
        let script = match Script::of(&read_text(&page)?) {
            Ok(script) => script,
            Err(mistake) => {
                checks.check(&name, Err(mistake));
                continue;
            }
        };
        if script.text.is_empty() {
            continue;
        }
        let mut user = User::in_checkout(context.project)?;
        if !FIRST_PAGES.map(Path::new).contains(&page.as_path()) {
            given.hand_to(&mut user)?;
        }
        let mut shell = user.command("bash");
        shell.envs(MPI_SWITCHES.map(|switch| (switch, "1")));
        shell.arg("-c").arg(PRELUDE.to_owned() + &script.text);
        let result = succeeds(shell.arg(&page));
        checks.check(&name, result);
    }
    Ok(())
}

fn succeeds(shell: &mut Command) -> Result<()> {
    let mut printed = Vec::new();
    let status = shell.for_each_line(|line| {
        printed.push(line.to_owned());
        Ok(())
    })?;
    let ending = printed[printed.len().saturating_sub(20)..].join("\n");
    ensure!(status.success(), "they ended with {status}\n{ending}");
    Ok(())
}

impl Given {
    fn build(project: &Project) -> Result<Self> {
        let dir = project.output_dir("manual")?;
        let prefix = install::install(project, dir.join("prefix"), true)?;
        let library = prefix.library(Abi::V23);
        let source = dir.join("program.c");
        copy(OPENMP_PROGRAM.as_ref(), &source)?;
        let program = Compiler::openmp_on_host()
            .library_dir(&library.link_dir)
            .flags([format!("-Wl,-rpath,{}", library.dir.display())])
            .step(&source, dir.join("program"), &[]);
        let mut files = vec![source, program.build()?];
        files.extend(super::cli::pipeline(&library, &dir)?);
        Ok(Self { prefix, files })
    }

    fn hand_to(&self, user: &mut User) -> Result<()> {
        let prefix = self.prefix.dir();
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = [prefix.join("bin")].into_iter();
        let path = env::join_paths(path.chain(env::split_paths(&inherited)))?;
        user.set("PATH", path);
        user.set("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
        for file in &self.files {
            let name = file.file_name().unwrap_or_default();
            copy(file, &user.path("work").join(name))?;
        }
        Ok(())
    }
}
