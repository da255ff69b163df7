//! What we ship, in the hands of someone who cannot reach the checkout or its `target/`.

mod cargo;
mod deb;
mod tarball;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Context;
use super::checks::Checks;
use super::installed::reports_a_time;
use super::user::{self, User};
use crate::compile::Compiler;
use crate::packages::{
    BUBBLEWRAP, CMAKE, LLVM_OFFLOAD, MAKE, MAN, OFFLOAD_LINKER, OPENMP, PKG_CONFIG, Package,
};
use crate::process::CommandExt;
use crate::project::read_text;
use crate::{dist, hsa_simulator};

pub const NEEDS: &[Package] = &[
    BUBBLEWRAP,
    CMAKE,
    LLVM_OFFLOAD,
    MAKE,
    MAN,
    OFFLOAD_LINKER,
    OPENMP,
    PKG_CONFIG,
];

/// The user, and what is in their home.
struct Setup {
    user: User,
    /// The unpacked tarball.
    prefix: PathBuf,
    deb: PathBuf,
    /// The unpacked Debian package.
    root: PathBuf,
    /// A clone of the last commit.
    clone: PathBuf,
    /// The example's kernel, for the simulated GPU.
    kernel: PathBuf,
}

type Check = (&'static str, fn(&Setup) -> Result<()>);

pub fn all(context: &Context, checks: &mut Checks) -> Result<()> {
    user::need_namespaces()?;
    let setup = Setup::new(context)?;
    let result = cannot_reach(&setup.user, context.project.target());
    checks.check("the checkout and target/ are out of reach", result);
    for (name, check) in [tarball::CHECKS, deb::CHECKS, cargo::CHECKS].concat() {
        checks.check(name, check(&setup));
    }
    Ok(())
}

impl Setup {
    fn new(context: &Context) -> Result<Self> {
        let archives = dist::build(context.project)?;
        let user = User::outside_checkout(context.project)?;
        let setup = Self {
            prefix: user.path(dist::name()),
            deb: user.path("offload.deb"),
            root: user.path("root"),
            clone: user.path("clone"),
            kernel: user.path("saxpy.hsaco"),
            user,
        };
        std::fs::copy(archives.tarball, setup.user.path("offload.tar.gz"))?;
        std::fs::copy(archives.deb, &setup.deb)?;
        setup.read("tar", ["-xf", "offload.tar.gz"])?;
        setup.read("dpkg-deb", ["--extract", "offload.deb", "root"])?;
        let mut git = std::process::Command::new("git");
        git.args(["clone", "."]).arg(&setup.clone).read()?;

        let compiler = Compiler::amdgpu(hsa_simulator::PROCESSOR);
        let compiler = compiler.include(setup.prefix.join("include/offload"));
        let source = setup.prefix.join("share/doc/offload/examples/saxpy.c");
        compiler.step(&source, setup.kernel.clone(), &[]).build()?;
        Ok(setup)
    }

    fn read(
        &self,
        program: impl AsRef<OsStr>,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<String> {
        self.user.command(program).args(arguments).read()
    }

    /// Runs a build of the example, which must find the library by itself.
    fn times_a_kernel(&self, program: &Path, prefix: &Path) -> Result<()> {
        let mut command = self.user.command(program);
        command.env("LD_LIBRARY_PATH", prefix.join("lib/offload-sim"));
        reports_a_time(&command.arg(&self.kernel).read()?)
    }

    /// The same for a C build. CMake would settle for any other installation on this machine.
    fn times_a_kernel_from_c(&self, program: &Path, prefix: &Path) -> Result<()> {
        self.loads(program, &prefix.join("lib/liboffload.so"))?;
        self.times_a_kernel(program, prefix)
    }

    /// Has the command `offload` profile a C build of the example.
    fn profiles_a_kernel(&self, offload: &Path, program: &Path) -> Result<()> {
        let report = self.profile(offload, &["--sim"], &[program, &self.kernel])?;
        let kernel = &report["kernels"][0];
        let is_right = kernel["name"] == "saxpy" && kernel["count"] == 1;
        ensure!(is_right, "the report is {report:#}");
        Ok(())
    }

    /// Runs an example under `offload profile`, and returns the report.
    fn profile(&self, offload: &Path, flags: &[&str], words: &[&Path]) -> Result<Value> {
        let report = tempfile::tempdir_in(self.user.path(""))?;
        let report = report.path().join("report.json");
        let mut command = self.user.command(offload);
        command.args(["profile", "--json", "-o"]).arg(&report);
        let printed = command.args(flags).arg("--").args(words).read()?;
        ensure!(printed.contains("are correct"), "it printed {printed}");
        Ok(serde_json::from_str(&read_text(report)?)?)
    }

    /// Fails unless the loader gives `program` this very file.
    fn loads(&self, program: &Path, library: &Path) -> Result<()> {
        let (loaded, library) = (self.read("ldd", [program])?, library.canonicalize()?);
        let file = |line: &str| {
            let (path, _) = line.split_once(" => ")?.1.rsplit_once(" (")?;
            Path::new(path).canonicalize().ok()
        };
        let is_loaded = loaded.lines().filter_map(file).any(|it| it == library);
        ensure!(is_loaded, "by itself it loads\n{loaded}");
        Ok(())
    }

    /// Builds the example in `examples` with the `offload.pc` that is in `search_path`.
    fn build_with_pkg_config(&self, search_path: &Path, examples: &Path) -> Result<PathBuf> {
        let mut pkg_config = self.user.command("pkg-config");
        pkg_config.env("PKG_CONFIG_LIBDIR", search_path);
        pkg_config.env_remove("PKG_CONFIG_PATH");
        let flags = pkg_config.args(["--cflags", "--libs", "offload"]).read()?;
        let program = self.user.path("time_kernel");
        let mut cc = self.user.command("cc");
        cc.arg(examples.join("time_kernel.c"));
        cc.args(shlex::Shlex::new(&flags)).arg("-o").arg(&program);
        cc.read()?;
        Ok(program)
    }

    /// Builds the example in `examples` with the CMake package that is below `prefix`.
    fn build_with_cmake(&self, prefix: &Path, examples: &Path) -> Result<PathBuf> {
        let dir = tempfile::tempdir_in(self.user.path(""))?.keep();
        let mut cmake = self.user.command("cmake");
        cmake.arg(format!("-DCMAKE_PREFIX_PATH={}", prefix.display()));
        cmake.arg("-S").arg(examples).arg("-B").arg(&dir).read()?;
        self.read("cmake", ["--build".as_ref(), dir.as_path()])?;
        Ok(dir.join("time_kernel"))
    }
}

fn cannot_reach(user: &User, target: &Path) -> Result<()> {
    for file in [std::path::absolute("Cargo.toml")?, target.join("release")] {
        ensure!(file.exists(), "{} is not a fair probe", file.display());
        user.command("test").args(["!", "-e"]).arg(file).read()?;
    }
    Ok(())
}
