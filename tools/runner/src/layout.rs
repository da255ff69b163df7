//! Where things are in a bundle, for the task that fills one and the command that runs it.

use std::path::PathBuf;

pub struct Layout(pub PathBuf);

impl Layout {
    pub fn command(&self) -> PathBuf {
        self.0.join("run")
    }

    /// One line that says what was built.
    pub fn version(&self) -> PathBuf {
        self.0.join("VERSION")
    }

    pub fn libraries(&self) -> PathBuf {
        self.0.join("lib")
    }

    /// `backend` is `cuda` or `amdgpu`, here and below.
    pub fn simulator(&self, backend: &str) -> PathBuf {
        self.0.join("simulators").join(backend)
    }

    pub fn survey(&self) -> PathBuf {
        self.0.join("survey")
    }

    pub fn suite(&self, abi: u32) -> PathBuf {
        self.0.join(format!("conformance/abi-{abi}"))
    }

    pub fn suite_kernels(&self) -> PathBuf {
        self.0.join("conformance/kernels")
    }

    /// The programs for a backend, or for `host`.
    pub fn openmp(&self, backend: &str) -> PathBuf {
        self.0.join("openmp").join(backend)
    }

    pub fn benchmark(&self, abi: u32) -> PathBuf {
        self.0.join(format!("benchmark/compare-{abi}"))
    }

    /// The steps of whole programs.
    pub fn steps(&self, backend: &str) -> PathBuf {
        self.0.join(format!("benchmark/steps-{backend}"))
    }

    /// Holds the benchmark's kernel for each GPU that the bundle is for, under that GPU's name.
    pub fn benchmark_kernels(&self) -> PathBuf {
        self.0.join("benchmark/kernels")
    }
}
