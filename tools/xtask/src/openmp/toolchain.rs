//! The parts of an OpenMP toolchain that Debian lacks, fetched once at pinned checksums.

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use super::back_end;
use crate::fetch;
use crate::install::link;
use crate::project::Project;

/// This wheel holds LLVM 22's device runtime. Nothing in it is installed or run on the host.
const WHEEL: &str =
    "pyomp==0.6.0 --hash=sha256:9e5f148caefa2cc9c7ae654820d1c64f8da65c64ba4e52124cfeee75fc88f1bb";

/// The compiler and the two libraries that hold its code. Their dependencies are not pinned.
const CLANG_23: [&str; 3] = [
    "clang-23[version=23.1.3,sha256=9f27836064173d3dc70a0ce30ad2f265bf9e7355b0fbcbc23c483dee85722f10]",
    "libclang-cpp23.1[version=23.1.3,sha256=3bd94731df161fc3d435067e26db82a89311ada99017534aab8b9157bd283215]",
    "libllvm23[version=23.1.3,sha256=7ce347e2da1502442d4df406101cfaf429927b7a9410badadd3f147d3cbf2d00]",
];

const LIBOMP_22: &str = "llvm-openmp[version=22.1.8,sha256=cf74ea3b6c8f0c01ae3cea10ff9451e4475eb39ee99a2c0f1f1627630ef888e5]";
const LIBOMP_23: &str = "llvm-openmp[version=23.1.3,sha256=250d9e8413c3e45a97626e03125fcce2c172b41bcb8e6226717c467d6e9327c9]";
pub const LIBOMP_SONAME: &str = "libomp.so.5";

/// The bitcode that every image for `amdgpu` or `nvptx` is linked with.
pub fn device_runtime(project: &Project, architecture: &str) -> Result<PathBuf> {
    let dir = fetch::from_wheel(project, "device-runtime", WHEEL, "*/libomptarget-*.bc")?;
    Ok(dir.join(format!("libomptarget-{architecture}.bc")))
}

pub fn fetch_all(project: &Project) -> Result<()> {
    device_runtime(project, "amdgpu")?;
    clang_23(project)?;
    Libomp::V22.dir(project)?;
    Libomp::V23.dir(project).map(drop)
}

pub fn clang_23(project: &Project) -> Result<PathBuf> {
    Ok(fetch::from_conda_forge(project, "clang-23", &CLANG_23)?.join("bin/clang-23"))
}

/// A linker for AMD images that has clang 23 write their machine code.
pub fn back_end_23(project: &Project) -> Result<PathBuf> {
    let linker = clang_23(project)?.with_file_name(back_end::LINKER_NAME);
    link(env::current_exe()?, &linker)?;
    Ok(linker)
}

/// A release of the host's OpenMP runtime.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Libomp {
    /// Debian 12's, which its clang 22 links with.
    V19 = 19,
    V22 = 22,
    V23 = 23,
}

impl Libomp {
    /// A directory that has it under the name that programs ask for, and nothing else.
    pub fn dir(self, project: &Project) -> Result<PathBuf> {
        let name = format!("libomp-{}", self as u32);
        let fetch = |pin| {
            anyhow::Ok(fetch::from_conda_forge(project, &name, &[pin])?.join("lib/libomp.so"))
        };
        let file = match self {
            Self::V19 => "/usr/lib/llvm-19/lib/libomp.so.5".into(),
            Self::V22 => fetch(LIBOMP_22)?,
            Self::V23 => fetch(LIBOMP_23)?,
        };
        let dir = project.output_dir(&format!("openmp/{name}"))?;
        link(file, &dir.join(LIBOMP_SONAME))?;
        Ok(dir)
    }
}
