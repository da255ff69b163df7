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
use crate::{cuda_simulator, hsa_simulator, nvidia};

pub enum Gpu {
    RealAmd { processor: String, product: String },
    RealNvidia { product: String },
    SimulatedAmd { driver_dir: PathBuf },
    SimulatedNvidia { driver_dir: PathBuf },
}

impl Gpu {
    /// The first GPU that `library`, which has ABI 23, finds; or else the simulated AMD one.
    pub fn choose(project: &Project, library: &Library) -> Result<Self> {
        let first = Self::real(project, library)?.into_iter().next();
        first.map_or_else(|| Self::stand_in(project, "amdgpu"), Ok)
    }

    /// The first GPU of each vendor in this machine.
    pub fn real(project: &Project, library: &Library) -> Result<Vec<Self>> {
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
        let amd =
            first("AMDGPU\t").map(|(processor, product)| Self::RealAmd { processor, product });
        let nvidia = first("CUDA\t").map(|(_, product)| Self::RealNvidia { product });
        Ok(amd.into_iter().chain(nvidia).collect())
    }

    /// The simulated GPU of a backend, after installing what its driver is built with.
    pub fn stand_in(project: &Project, backend: &str) -> Result<Self> {
        if backend == "cuda" {
            packages::require(nvidia::HEADER_NEEDS)?;
            return Self::simulated_nvidia(project);
        }
        // Only now: the package brings Debian's HSA runtime, which could displace a user's own.
        packages::require(&[HSA_HEADERS])?;
        Self::simulated_amd(project)
    }

    /// The simulated AMD GPU, and no other whatever this machine has.
    pub fn simulated_amd(project: &Project) -> Result<Self> {
        let driver_dir = only_drivers(project, "amd", &[hsa_simulator::build(project)?])?;
        Ok(Self::SimulatedAmd { driver_dir })
    }

    /// The simulated NVIDIA GPU, and no other.
    pub fn simulated_nvidia(project: &Project) -> Result<Self> {
        let driver_dir = only_drivers(project, "nvidia", &[cuda_simulator::build(project)?])?;
        Ok(Self::SimulatedNvidia { driver_dir })
    }

    /// The simulated NVIDIA GPU, listed after the simulated AMD one.
    pub fn simulated_pair(project: &Project) -> Result<Self> {
        let simulators = [
            hsa_simulator::build(project)?,
            cuda_simulator::build(project)?,
        ];
        let driver_dir = only_drivers(project, "both", &simulators)?;
        Ok(Self::SimulatedNvidia { driver_dir })
    }

    /// What the suite's `--device` calls it.
    pub fn backend(&self) -> &'static str {
        match self {
            Self::RealNvidia { .. } | Self::SimulatedNvidia { .. } => "cuda",
            Self::RealAmd { .. } | Self::SimulatedAmd { .. } => "amdgpu",
        }
    }

    pub fn compiler(&self) -> Compiler {
        match self {
            Self::RealAmd { processor, .. } => Compiler::real_amdgpu(processor),
            // PTX, which the driver compiles for any later GPU.
            Self::RealNvidia { .. } | Self::SimulatedNvidia { .. } => Compiler::nvptx("sm_70"),
            Self::SimulatedAmd { .. } => Compiler::amdgpu(hsa_simulator::PROCESSOR),
        }
    }

    /// Where the loader must look for a program to get `library` and this GPU.
    pub fn search_path(&self, library: &Library) -> Vec<PathBuf> {
        match self {
            Self::RealAmd { .. } | Self::RealNvidia { .. } => vec![library.dir.clone()],
            Self::SimulatedAmd { driver_dir } | Self::SimulatedNvidia { driver_dir } => {
                vec![driver_dir.clone(), library.dir.clone()]
            }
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
        hsa_simulator::SONAME,
        hsa_simulator::LINK_NAME,
        cuda_simulator::SONAME,
        cuda_simulator::LINK_NAME,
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
            Self::RealAmd { processor, product } => {
                write!(
                    f,
                    "Running on this machine's AMD GPU: {product} ({processor})."
                )
            }
            Self::RealNvidia { product } => {
                write!(f, "Running on this machine's NVIDIA GPU: {product}.")
            }
            Self::SimulatedAmd { .. } => write!(
                f,
                "No AMD GPU was found: running on a simulated {}. Its times are not a real GPU's.",
                hsa_simulator::PROCESSOR
            ),
            Self::SimulatedNvidia { .. } => write!(
                f,
                "No NVIDIA GPU was found: running on a simulated CUDA driver, which runs no GPU code."
            ),
        }
    }
}
