//! AMD's own HSA runtime, and the simulated kernel driver that it runs on.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::gpu::{Gpu, only_drivers};
use crate::hsa_simulator::{self, LINK_NAME, SONAME};
use crate::packages::{self, HSA_HEADERS};
use crate::project::{Project, files};
use crate::{fetch, install};

const PACKAGE: &str = "rocr-runtime[version=6.3.3,\
    sha256=b6abdc6ddde050d91e6d68e56f8dbbfc08964d13f885796208779080eeba9037]";
const HIP_PACKAGE: &str = "hip-runtime-amd[version=6.3.3,\
    sha256=2260ad5df9703f57b4391cd1189a203113e5804d77849dff1969a42769d89ee9]";
const DEVICE_LIBRARY: &str = "rocm-device-libs[version=6.4.3,\
    sha256=40ffc06c3bd954d703d98287ef7c9d412684b5cbf6466d012accbed6d9cff1af]";
/// Its mark in the lists of cases.
pub const LISTED_AS: &str = "rocr";
const DEBIANS_DIR: &str = "/usr/lib/x86_64-linux-gnu";
const DRIVER: &str = "libkfd-sim.so";
/// Debian's are too old for conda-forge's build.
const COMPILERS_LIBRARIES: [&str; 2] = ["libstdc++.so.6", "libgcc_s.so.1"];

#[derive(Clone, Copy, PartialEq)]
pub enum Rocr {
    /// 6.3.3, from conda-forge.
    Recent,
    /// 5.2.3, with its assertions on.
    Debians,
}

/// What a program needs in order to run on one.
#[derive(Clone)]
pub struct Stack {
    /// Has that runtime, and no other GPU's driver.
    pub driver_dir: PathBuf,
    pub settings: Vec<(String, String)>,
}

impl Stack {
    pub fn gpu(&self) -> Gpu {
        let driver_dir = self.driver_dir.clone();
        Gpu::SimulatedAmd { driver_dir }
    }
}

impl Rocr {
    pub fn version(self) -> &'static str {
        match self {
            Self::Recent => "6.3.3",
            Self::Debians => "5.2.3",
        }
    }

    pub fn stack(self, project: &Project) -> Result<Stack> {
        packages::need(&[HSA_HEADERS])?;
        let (installed, driver_version) = match self {
            Self::Recent => (fetch(project)?.join("lib"), 16),
            Self::Debians => (DEBIANS_DIR.into(), 11),
        };
        let name = format!("rocr-{}", self.version());
        let runtime = project.output_dir(&name)?;
        for name in [SONAME, LINK_NAME] {
            install::link(
                fs::canonicalize(installed.join(SONAME))?,
                &runtime.join(name),
            )?;
        }
        let driver_dir = only_drivers(project, &name, &[runtime])?;
        for library in COMPILERS_LIBRARIES {
            install::link(installed.join(library), &driver_dir.join(library))?;
        }
        let preloaded = build_driver(project)?.display().to_string();
        let settings = vec![
            ("LD_PRELOAD".into(), preloaded),
            ("HSA_SIM_DRIVER_VERSION".into(), driver_version.to_string()),
        ];
        Ok(Stack {
            driver_dir,
            settings,
        })
    }
}

pub fn fetch(project: &Project) -> Result<PathBuf> {
    fetch::from_conda_forge(project, "rocr", &[PACKAGE])
}

pub fn fetch_hip(project: &Project) -> Result<PathBuf> {
    fetch::from_conda_forge(project, "hip", &[HIP_PACKAGE, PACKAGE])
}

/// The folder with `ockl.bc`, which has the device's side of HIP's and OpenCL's `printf`.
pub fn fetch_device_library(project: &Project) -> Result<PathBuf> {
    let prefix = fetch::from_conda_forge(project, "rocm-device-libs", &[DEVICE_LIBRARY])?;
    Ok(prefix.join("lib/amdgcn/bitcode"))
}

fn build_driver(project: &Project) -> Result<PathBuf> {
    let mut sources = files("conformance/sim/kfd/driver/*.c")?;
    sources.extend(hsa_simulator::gpu_sources()?);
    let compiler = hsa_simulator::gpu_compiler();
    let compiler = compiler.flags(["-idirafter", "conformance/sim/kfd/include"]);
    let dir = project.output_dir("kfd-sim")?;
    hsa_simulator::link_simulator(compiler, sources, &dir, DRIVER)
}
