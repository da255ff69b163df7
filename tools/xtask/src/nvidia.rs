//! NVIDIA's header and tools, and the images that they make.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::compile::{Compiler, Step, note};
use crate::fetch;
use crate::packages::{PIP, Package, UNZIP};
use crate::project::Project;

/// What fetching the header takes. The tools take `micromamba`.
pub const HEADER_NEEDS: &[Package] = &[PIP, UNZIP];

const HEADER_WHEEL: &str = "nvidia-cuda-runtime-cu12==12.9.79 \
    --hash=sha256:25bba2dfb01d48a9b59ca474a1ac43c6ebf7011f1b0b8cc44f54eb6ac48a96c3";
const NVTX_WHEEL: &str = "nvidia-nvtx-cu12==12.9.79 \
    --hash=sha256:fec150986817f2b4e7eed72ed059f2dcb9ba3856b9a96134e448eac946a6952f";
const TOOLS: &str = "cuda-nvcc-tools[version=12.9.86,\
    sha256=0e849be7b5e4832ca218ec2c48a9ba3a15a984f629e2e54f38a53f4f57220341]";

/// The directory that holds `cuda.h`.
pub fn include_dir(project: &Project) -> Result<PathBuf> {
    fetch::from_wheel(project, "cuda-header", HEADER_WHEEL, "*/include/cuda.h")
}

/// The directory that holds NVTX's headers, those of `nvtxDetail/` among them.
pub fn nvtx_dir(project: &Project) -> Result<PathBuf> {
    fetch::from_wheel(project, "nvtx", NVTX_WHEEL, "*/include/nvtx3/*.h")
}

/// The directory that holds `ptxas`, `nvlink` and `fatbinary`.
pub fn bin_dir(project: &Project) -> Result<PathBuf> {
    Ok(fetch::from_conda_forge(project, "cuda-tools", &[TOOLS])?.join("bin"))
}

/// Makes the three kinds of image from C, for one processor.
#[derive(Clone)]
pub struct Nvptx {
    compiler: Compiler,
    processor: String,
    tools: PathBuf,
}

impl Nvptx {
    /// For a processor such as `sm_90`.
    pub fn new(project: &Project, processor: &str) -> Result<Self> {
        Ok(Self {
            compiler: Compiler::nvptx(processor),
            processor: processor.into(),
            tools: bin_dir(project)?,
        })
    }

    /// Adds to clang's flags.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.compiler = self.compiler.flags(flags);
        self
    }

    /// The text has no closing NUL.
    pub fn ptx(&self, source: &Path, output: PathBuf) -> Step {
        self.compiler.step(source, output, &[])
    }

    pub fn cubin(&self, source: &Path, output: PathBuf) -> Step {
        let ptx = self.ptx(source, note(&output, "ptx"));
        let mut ptxas = Command::new(self.tools.join("ptxas"));
        ptxas.args(["--gpu-name", &self.processor]);
        ptxas.arg("--output-file").arg(&output).arg(ptx.output());
        Step::after(vec![ptx], ptxas, output)
    }

    /// Holds a cubin and its PTX, uncompressed.
    pub fn fatbin(&self, source: &Path, output: PathBuf) -> Step {
        let sm = self.processor.trim_start_matches("sm_");
        let cubin = self.cubin(source, note(&output, "cubin"));
        let ptx = self.ptx(source, note(&output, "ptx"));
        let mut fatbinary = Command::new(self.tools.join("fatbinary"));
        fatbinary.args(["--64", "--compress=false", "--create"]);
        fatbinary.arg(&output);
        for (kind, part) in [("elf", &cubin), ("ptx", &ptx)] {
            let file = part.output().display();
            fatbinary.arg(format!("--image3=kind={kind},sm={sm},file={file}"));
        }
        Step::after(vec![cubin, ptx], fatbinary, output)
    }
}
