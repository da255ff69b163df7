//! The Debian packages that the tasks need, and installing those that are missing.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use crate::process::CommandExt;

#[derive(Clone, Copy)]
pub struct Package {
    name: &'static str,
    /// A program on `PATH`, or a file, that shows the package or its equivalent to be there.
    provides: &'static str,
}

const fn package(name: &'static str, provides: &'static str) -> Package {
    Package { name, provides }
}

pub const BUBBLEWRAP: Package = package("bubblewrap", "bwrap");
pub const CHROMIUM: Package = package("chromium", "chromium");
pub const CLANG: Package = package("clang-22", "clang-22");
pub const CLANG_FORMAT: Package = package("clang-format-22", "clang-format-22");
pub const CMAKE: Package = package("cmake", "cmake");
pub const DPKG_DEV: Package = package("dpkg-dev", "dpkg-shlibdeps");
pub const FLANG: Package = package("flang-22", "flang-22");
pub const FLANG_RUNTIME: Package = package(
    "libflang-22-dev",
    "/usr/lib/llvm-22/lib/clang/22/lib/x86_64-pc-linux-gnu/libflang_rt.runtime.a",
);
pub const GXX: Package = package("g++", "g++");
pub const HSA_HEADERS: Package = package("libhsa-runtime-dev", "/usr/include/hsa/hsa.h");
pub const LLD: Package = package("lld-22", "ld.lld-22");
pub const LLVM_OFFLOAD: Package = package("liboffload-22-dev", "/usr/lib/llvm-22/include/offload");
pub const LLVM_HEADERS: Package = package("llvm-22-dev", "/usr/lib/llvm-22/include/llvm/Support");
pub const LLVM_TOOLS: Package = package("llvm-22", "llvm-objdump-22");
pub const MAKE: Package = package("make", "make");
pub const MAN: Package = package("man-db", "mandb");
pub const OFFLOAD_LINKER: Package = package("clang-tools-22", "clang-linker-wrapper-22");
pub const OPENMP: Package = package(
    "libomp-22-dev",
    "/usr/lib/llvm-22/lib/clang/22/include/omp.h",
);
pub const PIP: Package = package("python3-pip", "pip3");
pub const PKG_CONFIG: Package = package("pkgconf", "pkg-config");
pub const ROCM_DEVICE_LIBS: Package = package(
    "rocm-device-libs",
    "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode/ocml.bc",
);
pub const SANITIZERS: Package = package(
    "libclang-rt-22-dev",
    "/usr/lib/llvm-22/lib/clang/22/lib/linux/libclang_rt.asan-x86_64.so",
);
pub const UNZIP: Package = package("unzip", "unzip");
pub const OPEN_MPI: Package = package("openmpi-bin", "mpirun.openmpi");
pub const VALGRIND: Package = package("valgrind", "valgrind");

impl Package {
    fn is_present(self) -> bool {
        if self.provides.starts_with('/') {
            Path::new(self.provides).exists()
        } else {
            which::which(self.provides).is_ok()
        }
    }
}

/// The names of those of `packages` that this machine lacks.
pub fn missing(packages: &[Package]) -> Vec<&'static str> {
    let absent = packages.iter().filter(|package| !package.is_present());
    let mut names: Vec<_> = absent.map(|package| package.name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Fails as a test does that cannot run on this machine.
pub fn need(packages: &[Package]) -> Result<()> {
    let names = missing(packages);
    ensure!(names.is_empty(), testing::Lacking(names.join(" ")));
    Ok(())
}

/// Installs what is missing, or fails naming it.
pub fn require(packages: &[Package]) -> Result<()> {
    let names = missing(packages);
    if names.is_empty() {
        return Ok(());
    }
    let list = names.join(" ");
    let remedy = || format!("install these Debian packages, or their equivalents: {list}");
    ensure!(which::which("apt-get").is_ok(), remedy());

    eprintln!("Installing missing packages with apt-get: {list}");
    update(&[]);
    let sources = tempfile::Builder::new().suffix(".list").tempfile()?;
    let mut options = Vec::new();
    if let Some(source) = missing_security_source()? {
        eprintln!("LLVM 22 is among Debian's security updates. Using, this time only: {source}");
        let own = fs::read_to_string("/etc/apt/sources.list").unwrap_or_default();
        fs::write(&sources, format!("{own}\n{source}\n"))?;
        options.push(format!(
            "-oDir::Etc::SourceList={}",
            sources.path().display()
        ));
        update(&options);
    }
    apt_get()
        .args(options)
        .args(["install", "--yes", "--no-install-recommends"])
        .args(names)
        .run()
        .with_context(remedy)
}

fn update(options: &[String]) {
    // One unreachable source fails the update, though the packages may come from another.
    if let Err(error) = apt_get().args(options).arg("update").run() {
        eprintln!("warning: {error:#}");
    }
}

/// Debian 12's installer and images list this source, but `debootstrap` does not.
fn missing_security_source() -> Result<Option<String>> {
    let sources = Command::new("apt-get")
        .args(["indextargets", "--format", "$(CODENAME) $(REPO_URI)"])
        .arg("Origin: Debian")
        .read()?;
    let mirror = sources
        .lines()
        .find_map(|line| line.strip_prefix("bookworm ")?.strip_suffix("/debian/"))
        .filter(|_| !sources.contains("bookworm-security "));
    Ok(mirror.map(|mirror| format!("deb {mirror}/debian-security bookworm-security main")))
}

fn apt_get() -> Command {
    let is_root = rustix::process::geteuid().is_root();
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
    command.stdin(Stdio::null()).stdout(io::stderr());
    command
}
