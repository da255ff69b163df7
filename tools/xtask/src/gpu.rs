//! Choosing between a GPU in this machine and the simulator.

use std::path::PathBuf;
use std::process::Command;
use std::{fmt, fs};

use anyhow::Result;

use crate::compile::Compiler;
use crate::install::{self, Library};
use crate::packages::{self, HSA_HEADERS};
use crate::process::CommandExt;
use crate::project::Project;
use crate::simulator;

pub enum Gpu {
    Real { processor: String, product: String },
    RealNvidia { product: String },
    Simulated { driver_dir: PathBuf },
}

impl Gpu {
    /// The first GPU that `library`, which has ABI 23, finds; or else the simulator.
    pub fn choose(project: &Project, library: &Library) -> Result<Self> {
        let output = project.output_dir("examples")?.join("list_devices");
        let source = "examples/list_devices.c".as_ref();
        let lister = library
            .compiler()
            .step(source, output, &["-loffload"])
            .build()?;
        let devices = Command::new(lister)
            .load_from(std::slice::from_ref(&library.dir))
            .read()?;
        let first = |platform: &str| {
            let mut lines = devices.lines();
            let (name, product) =
                lines.find_map(|line| line.strip_prefix(platform)?.split_once('\t'))?;
            Some((name.into(), product.into()))
        };
        if let Some((processor, product)) = first("AMDGPU\t") {
            return Ok(Self::Real { processor, product });
        }
        if let Some((_, product)) = first("CUDA\t") {
            return Ok(Self::RealNvidia { product });
        }
        // Only now: the package brings Debian's HSA runtime, which could displace a user's own.
        packages::require(&[HSA_HEADERS])?;
        Self::simulated(project)
    }

    /// The simulated AMD GPU, and no other whatever this machine has.
    pub fn simulated(project: &Project) -> Result<Self> {
        let driver_dir = only_drivers(project, "amd", &[simulator::build(project)?])?;
        Ok(Self::Simulated { driver_dir })
    }

    /// What the suite's `--device` calls it.
    pub fn backend(&self) -> &'static str {
        match self {
            Self::RealNvidia { .. } => "cuda",
            _ => "amdgpu",
        }
    }

    pub fn compiler(&self) -> Compiler {
        match self {
            Self::Real { processor, .. } => Compiler::real_amdgpu(processor),
            // PTX, which the driver compiles for any later GPU.
            Self::RealNvidia { .. } => Compiler::nvptx("sm_70"),
            Self::Simulated { .. } => Compiler::amdgpu(simulator::PROCESSOR),
        }
    }

    /// Where the loader must look for a program to get `library` and this GPU.
    pub fn search_path(&self, library: &Library) -> Vec<PathBuf> {
        match self {
            Self::Real { .. } | Self::RealNvidia { .. } => vec![library.dir.clone()],
            Self::Simulated { driver_dir } => vec![driver_dir.clone(), library.dir.clone()],
        }
    }
}

/// A directory with the drivers in `simulators`. Any other is an empty file there, at which the
/// loader gives up before it finds this machine's own.
pub fn only_drivers(project: &Project, name: &str, simulators: &[PathBuf]) -> Result<PathBuf> {
    let dir = project.output_dir(&format!("drivers/{name}"))?;
    let empty = dir.join("empty");
    fs::write(&empty, "")?;
    for driver in [
        simulator::SONAME,
        simulator::LINK_NAME,
        "libcuda.so.1",
        "libcuda.so",
    ] {
        let mut built = simulators.iter().map(|dir| dir.join(driver));
        let target = built.find(|path| path.exists()).unwrap_or(empty.clone());
        install::link(&target, &dir.join(driver))?;
    }
    Ok(dir)
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Real { processor, product } => {
                write!(
                    f,
                    "Running on this machine's AMD GPU: {product} ({processor})."
                )
            }
            Self::RealNvidia { product } => {
                write!(f, "Running on this machine's NVIDIA GPU: {product}.")
            }
            Self::Simulated { .. } => write!(
                f,
                "No GPU was found: running on a simulated {}. Its times are not a real GPU's.",
                simulator::PROCESSOR
            ),
        }
    }
}
