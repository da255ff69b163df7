//! Compiling Fortran programs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::programs::{Build, Device, SOURCES};
use crate::compile::{Compiler, Step};

impl Build<'_> {
    /// Only for AMD GPUs: flang 22 cannot link for the host device, and the simulated CUDA driver
    /// could not run its kernels.
    pub(super) fn fortran_program(&self) -> Result<Option<PathBuf>> {
        if self.device != Device::Amdgpu {
            return Ok(None);
        }
        let (dir, source) = (
            self.dir()?,
            PathBuf::from(format!("{SOURCES}/fortran/bodies.F90")),
        );
        let compiler = Compiler::host().flags(self.device.defines());
        let mut inputs = self.objects(compiler, "fortran", "fortran/*.c")?;
        inputs.extend(self.harness("fortran")?);
        inputs.push(source);
        self.link_fortran(inputs, dir.join("fortran")).map(Some)
    }

    /// `inputs` are objects and Fortran sources.
    pub fn link_fortran(&self, inputs: Vec<PathBuf>, output: PathBuf) -> Result<PathBuf> {
        let mut flang = Command::new("flang-22");
        flang
            .args([
                "-fopenmp",
                "-fopenmp-version=52",
                "-nogpulib",
                &self.targets(),
            ])
            .args(self.optimisation.flags())
            .args(self.device_link_flags()?)
            // At -O2 -g, flang 22 gives a reduction line numbers that the linker would reject.
            .args(["-Xoffload-linker", "--disable-verify"])
            .arg("-module-dir")
            .arg(self.dir()?)
            .arg("-L")
            .arg(&self.linked_with.link_dir)
            .args(&inputs)
            .arg("-o")
            .arg(&output);
        Step::reading(inputs, flang, output).build()
    }
}
