//! The simulated drivers that the benchmark runs on.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::KERNEL;
use crate::compile::Compiler;
use crate::gpu::only_drivers;
use crate::nvidia::Nvptx;
use crate::project::Project;
use crate::rocr::{Rocr, Stack};
use crate::{cuda_simulator, hsa_simulator};

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    Hsa,
    Cuda,
    /// AMD's own runtime, over the simulated kernel driver.
    Rocr,
}

impl Driver {
    pub const ALL: [Self; 3] = [Self::Rocr, Self::Hsa, Self::Cuda];
    /// Those that stand in for all of a vendor's software.
    pub const SIMULATED: [Self; 2] = [Self::Hsa, Self::Cuda];

    pub fn title(self) -> &'static str {
        match self {
            Self::Hsa => "HSA runtime",
            Self::Cuda => "CUDA driver",
            Self::Rocr => "kernel driver, below AMD's own runtime",
        }
    }

    /// The name of a case when it runs on this driver.
    pub fn qualify(self, name: &str) -> String {
        match self {
            Self::Hsa => name.into(),
            Self::Cuda => format!("cuda-{name}"),
            Self::Rocr => format!("rocr-{name}"),
        }
    }

    /// What is counted of the work that a library gives it.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Hsa | Self::Rocr => "packets",
            Self::Cuda => "driver calls",
        }
    }

    /// What gives a program this driver and no other.
    pub fn build(self, project: &Project) -> Result<Stack> {
        let driver_dir = match self {
            Self::Hsa => only_drivers(project, "amd", &[hsa_simulator::build(project)?])?,
            Self::Cuda => only_drivers(project, "nvidia", &[cuda_simulator::build(project)?])?,
            Self::Rocr => return Rocr::Recent.stack(project),
        };
        Ok(Stack {
            driver_dir,
            settings: Vec::new(),
        })
    }

    pub fn build_kernel(self, project: &Project, dir: &Path) -> Result<PathBuf> {
        let (source, headers) = (KERNEL.as_ref(), ["-I", "include/offload"]);
        let step = match self {
            Self::Hsa | Self::Rocr => {
                let compiler = Compiler::amdgpu(hsa_simulator::PROCESSOR).flags(headers);
                compiler.step(source, dir.join("kernel.hsaco"), &[])
            }
            Self::Cuda => {
                let tools = Nvptx::new(project, cuda_simulator::PROCESSOR)?.flags(&headers);
                tools.cubin(source, dir.join("kernel.cubin"))
            }
        };
        step.build()
    }
}
