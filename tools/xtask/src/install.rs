//! The installed layout. The other tasks use the library through such an installation too.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::compile::Compiler;
use crate::packages::{self, HSA_HEADERS};
use crate::process::{CommandExt, cargo};
use crate::project::{Project, create_dir, files};
use crate::{cuda_simulator, hsa_simulator, nvidia};

const LIBRARIES: [&str; 4] = ["abi-22", "abi-23", "omptarget-22", "omptarget-23"];
const LINK_NAME: &str = "libLLVMOffload.so";
const OPENMP_LINK_NAME: &str = "libomptarget.so";

/// The LLVM release whose Offload API a library has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abi {
    V22 = 22,
    V23 = 23,
}

impl Abi {
    pub const ALL: [Self; 2] = [Self::V22, Self::V23];

    pub fn number(self) -> u32 {
        self as u32
    }

    pub fn soname(self) -> String {
        format!("{LINK_NAME}.{}.1", self.number())
    }

    pub fn openmp_soname(self) -> String {
        format!("{OPENMP_LINK_NAME}.{}.1", self.number())
    }
}

/// One installed Offload library, ours or LLVM's.
pub struct Library {
    /// Tells apart the programs built against different libraries.
    pub name: String,
    pub abi: Abi,
    /// Holds the library under its soname.
    pub dir: PathBuf,
    pub link_dir: PathBuf,
    pub headers: PathBuf,
}

impl Library {
    /// Debian's build of LLVM 22.
    pub fn llvm() -> Self {
        let prefix = Path::new("/usr/lib/llvm-22");
        Self {
            name: "llvm-22".into(),
            abi: Abi::V22,
            dir: prefix.join("lib"),
            link_dir: prefix.join("lib"),
            headers: prefix.join("include/offload"),
        }
    }

    pub fn file(&self) -> PathBuf {
        self.dir.join(self.abi.soname())
    }

    /// The libomptarget of the same release.
    pub fn openmp_file(&self) -> PathBuf {
        self.dir.join(self.abi.openmp_soname())
    }

    /// A compiler that finds this library and its headers, and defines `OL_ABI`.
    pub fn compiler(&self) -> Compiler {
        Compiler::host()
            .flags([format!("-DOL_ABI={}", self.abi.number())])
            .include(&self.headers)
            .library_dir(&self.link_dir)
    }
}

/// How our libraries are compiled.
#[derive(Clone, Copy)]
pub enum Profile {
    Quick,
    Release,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Quick => "quick",
            Self::Release => "release",
        }
    }
}

/// A directory that holds our libraries and headers.
pub struct Prefix(PathBuf);

impl Prefix {
    /// The release build's installation under `target/`, for the demo and the benchmark.
    pub fn stage(project: &Project) -> Result<Self> {
        Self::stage_with(project, Profile::Release)
    }

    pub fn stage_with(project: &Project, profile: Profile) -> Result<Self> {
        Self::install(project, profile, Self::staged(project, profile)?.0)
    }

    /// What [`Prefix::stage_with`] has made.
    pub fn staged(project: &Project, profile: Profile) -> Result<Self> {
        let dir = format!("stage/{}", profile.name());
        project.output_dir(&dir).map(Self)
    }

    fn install(project: &Project, profile: Profile, dir: PathBuf) -> Result<Self> {
        let packages = LIBRARIES.map(|name| ["--package", name]).concat();
        let mut build = cargo();
        build.args(["build", "--quiet", "--profile", profile.name()]);
        build.args(packages).run()?;
        let built = project.target().join(profile.name());
        let prefix = Self(dir);
        let (v22, v23) = (prefix.library(Abi::V22), prefix.library(Abi::V23));

        copy(&built.join("liboffload.so"), &v23.dir.join("liboffload.so"))?;
        link("liboffload.so", &v23.file())?;
        link("liboffload.so", &v23.link_dir.join(LINK_NAME))?;
        copy(&built.join(LINK_NAME), &v22.file())?;
        link(
            format!("../{}", v22.abi.soname()),
            &v22.link_dir.join(LINK_NAME),
        )?;
        for (library, way_up) in [(&v22, "../"), (&v23, "")] {
            let name = format!("libomptarget{}.so", library.abi.number());
            copy(&built.join(name), &library.openmp_file())?;
            link(
                format!("{way_up}{}", library.abi.openmp_soname()),
                &library.link_dir.join(OPENMP_LINK_NAME),
            )?;
        }

        for header in files("include/**/*.h*")? {
            copy(&header, &prefix.0.join(&header))?;
        }
        for header in [
            vec!["include/offload/kernel.h".into()],
            files("include/offload/kernel/*")?,
        ]
        .concat()
        {
            copy(
                &header,
                &v22.headers.join(header.strip_prefix("include/offload")?),
            )?;
        }
        Ok(prefix)
    }

    pub fn library(&self, abi: Abi) -> Library {
        let (link_dir, headers) = match abi {
            Abi::V22 => ("lib/offload-22", "include/offload-22"),
            Abi::V23 => ("lib", "include/offload"),
        };
        Library {
            name: format!("abi-{}", abi.number()),
            abi,
            dir: self.0.join("lib"),
            link_dir: self.0.join(link_dir),
            headers: self.0.join(headers),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn command(&self) -> PathBuf {
        self.0.join("bin/offload")
    }

    /// Apart from `lib/`, so that no program gets a simulated GPU without asking for one.
    pub fn simulator_dir(&self) -> PathBuf {
        self.0.join("lib/offload-sim")
    }
}

/// Where the files for `prefix` go. Packagers set `DESTDIR` to gather them somewhere else.
pub fn destination(prefix: &Path, invoked_in: &Path) -> PathBuf {
    // A shell leaves the tilde in `--prefix=~/offload` alone.
    let prefix = match (prefix.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => invoked_in.join(prefix),
    };
    match env::var_os("DESTDIR").filter(|root| !root.is_empty()) {
        Some(root) => invoked_in
            .join(root)
            .join(prefix.iter().skip(1).collect::<PathBuf>()),
        None => prefix,
    }
}

pub fn run(project: &Project, dir: PathBuf, with_simulator: bool) -> Result<()> {
    if with_simulator {
        packages::require(nvidia::HEADER_NEEDS)?;
    }
    let prefix = install(project, dir, with_simulator)?;
    println!("Installed in {}", prefix.0.display());
    if with_simulator {
        let dir = prefix.simulator_dir();
        println!(
            "For a simulated GPU, add {} to LD_LIBRARY_PATH",
            dir.display()
        );
    }
    Ok(())
}

pub fn install(project: &Project, dir: PathBuf, with_simulator: bool) -> Result<Prefix> {
    let missing = packages::missing(&[&[HSA_HEADERS], nvidia::HEADER_NEEDS].concat());
    ensure!(
        !with_simulator || missing.is_empty(),
        "the simulators need the vendors' headers: install {}",
        missing.join(" ")
    );
    create_dir(&dir)?;
    let prefix = Prefix::install(project, Profile::Release, dir)?;
    let build = ["build", "--release", "--quiet", "--package", "offload-cli"];
    cargo()
        .args(build)
        .args(["--package", "offload-preload", "--package", "offload-check"])
        .run()?;
    for name in ["preload", "check"] {
        let built = project
            .target()
            .join(format!("release/liboffload_{name}.so"));
        copy(&built, &prefix.0.join(format!("lib/liboffload-{name}.so")))?;
    }
    copy(&project.target().join("release/offload"), &prefix.command())?;
    crate::extras::install(&prefix)?;
    if with_simulator {
        let dir = prefix.simulator_dir();
        for (built, soname, link_name) in [
            (
                hsa_simulator::build(project)?,
                hsa_simulator::SONAME,
                hsa_simulator::LINK_NAME,
            ),
            (
                cuda_simulator::build(project)?,
                cuda_simulator::SONAME,
                cuda_simulator::LINK_NAME,
            ),
        ] {
            copy(&built.join(soname), &dir.join(soname))?;
            link(soname, &dir.join(link_name))?;
        }
    }
    Ok(prefix)
}

/// Leaves an equal file alone, so that what was compiled against it stays current.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let contents = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
    if fs::read(to).is_ok_and(|installed| installed == contents) {
        return Ok(());
    }
    replace(to, |new| fs::copy(from, new).map(drop))
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    replace(path, |new| fs::write(new, text))
}

pub fn link(target: impl AsRef<Path>, at: &Path) -> Result<()> {
    replace(at, |new| symlink(&target, new))
}

/// Renames a new file into place: writing over a library would crash the programs that use it.
fn replace(path: &Path, create: impl FnMut(&Path) -> std::io::Result<()>) -> Result<()> {
    let dir = path.parent().unwrap_or(path);
    create_dir(dir)?;
    let new = tempfile::Builder::new().make_in(dir, create);
    new.and_then(|new| Ok(new.persist(path)?))
        .with_context(|| format!("cannot write {}", path.display()))
}
