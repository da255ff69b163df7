//! Choosing between an AMD GPU in this machine and the simulator.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::compile::Compiler;
use crate::install::Library;
use crate::packages::{self, HSA_HEADERS};
use crate::process::CommandExt;
use crate::project::Project;
use crate::simulator;

pub enum Gpu {
    Real { processor: String, product: String },
    Simulated { driver_dir: PathBuf },
}

impl Gpu {
    /// The first AMD GPU that `library`, which has ABI 23, finds; or else the simulator.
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
        let first = devices
            .lines()
            .find_map(|line| line.strip_prefix("AMDGPU\t")?.split_once('\t'));
        if let Some((processor, product)) = first {
            let (processor, product) = (processor.into(), product.into());
            return Ok(Self::Real { processor, product });
        }
        // Only now: the package brings Debian's HSA runtime, which could displace a user's own.
        packages::require(&[HSA_HEADERS])?;
        Self::simulated(project)
    }

    pub fn simulated(project: &Project) -> Result<Self> {
        let driver_dir = simulator::build(project)?;
        Ok(Self::Simulated { driver_dir })
    }

    pub fn compiler(&self) -> Compiler {
        match self {
            Self::Real { processor, .. } => Compiler::real_amdgpu(processor),
            Self::Simulated { .. } => Compiler::amdgpu(simulator::PROCESSOR),
        }
    }

    /// Where the loader must look for a program to get `library` and this GPU.
    pub fn search_path(&self, library: &Library) -> Vec<PathBuf> {
        match self {
            Self::Real { .. } => vec![library.dir.clone()],
            Self::Simulated { driver_dir } => vec![driver_dir.clone(), library.dir.clone()],
        }
    }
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
            Self::Simulated { .. } => write!(
                f,
                "No AMD GPU was found: running on a simulated {}. Its times are not a real GPU's.",
                simulator::PROCESSOR
            ),
        }
    }
}
