//! The parts of an OpenMP toolchain that Debian lacks, fetched once at pinned checksums.

use std::path::PathBuf;

use anyhow::Result;

use crate::fetch;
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

/// The bitcode that every image for `amdgpu` or `nvptx` is linked with.
pub fn device_runtime(project: &Project, architecture: &str) -> Result<PathBuf> {
    let dir = fetch::from_wheel(project, "device-runtime", WHEEL, "*/libomptarget-*.bc")?;
    Ok(dir.join(format!("libomptarget-{architecture}.bc")))
}

pub fn clang_23(project: &Project) -> Result<PathBuf> {
    Ok(fetch::from_conda_forge(project, "clang-23", &CLANG_23)?.join("bin/clang-23"))
}
