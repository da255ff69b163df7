//! Compiling the suite's programs.

use std::path::PathBuf;

use anyhow::Result;

use super::toolchain;
use crate::compile::{self, Compiler};
use crate::cuda_simulator::PROCESSOR as NVIDIA_PROCESSOR;
use crate::hsa_simulator::PROCESSOR;
use crate::install::{Abi, Library};
use crate::nvidia;
use crate::packages::{GXX, LLVM_OFFLOAD, LLVM_TOOLS, OFFLOAD_LINKER, OPENMP, PIP, Package, UNZIP};
use crate::project::{Project, files};

pub const NEEDS: &[Package] = &[
    GXX,
    LLVM_OFFLOAD,
    LLVM_TOOLS,
    OFFLOAD_LINKER,
    OPENMP,
    PIP,
    UNZIP,
];

const SOURCES: &str = "conformance/openmp";
const HOST_TARGET: &str = "-fopenmp-targets=x86_64-pc-linux-gnu";
/// Clang 23 comes without `omp.h`, and without the tool that packs images.
const FROM_CLANG_22: [&str; 2] = [
    "-idirafter/usr/lib/llvm-22/lib/clang/22/include",
    "-B/usr/lib/llvm-22/bin",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Host,
    Amdgpu,
    Cuda,
}

impl Device {
    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Amdgpu => "amdgpu",
            Self::Cuda => "cuda",
        }
    }

    /// The processor of its simulator.
    pub fn simulated(self) -> &'static [&'static str] {
        match self {
            Self::Host => &[],
            Self::Amdgpu => &[PROCESSOR],
            Self::Cuda => &[NVIDIA_PROCESSOR],
        }
    }

    fn defines(self) -> [String; 3] {
        [
            ("GPU", self != Self::Host),
            ("AMD", self == Self::Amdgpu),
            ("NVIDIA", self == Self::Cuda),
        ]
        .map(|(name, is_so)| format!("-DON_{name}={}", u8::from(is_so)))
    }
}

/// One way to build the suite.
pub struct Build<'a> {
    pub project: &'a Project,
    pub clang: Abi,
    pub device: Device,
    /// The GPUs that each program gets an image for.
    pub processors: &'a [&'a str],
    /// Gives the programs the sonames that they ask for.
    pub linked_with: &'a Library,
}

fn gpus(processors: &[&str]) -> String {
    format!("--offload-arch={}", processors.join(","))
}

impl Build<'_> {
    /// The programs that use OpenMP, for the host or a simulated GPU.
    pub fn programs(&self) -> Result<Vec<PathBuf>> {
        let (amd, nvidia) = (gpus(&[PROCESSOR]), gpus(&[NVIDIA_PROCESSOR]));
        let special: &[(&str, &[&str])] = match self.device {
            Device::Host => &[],
            Device::Amdgpu => &[
                ("bitcode", &[&amd, "-fopenmp-target-jit"]),
                ("other_gpu", &[&gpus(&["gfx906"])]),
                (
                    "several_images",
                    &[
                        &format!("{HOST_TARGET},amdgcn-amd-amdhsa"),
                        "-Xarch_amdgcn",
                        &gpus(&["gfx906", PROCESSOR]),
                    ],
                ),
            ],
            Device::Cuda => &[
                ("nvidia_launches", &[&nvidia]),
                ("other_gpu", &[&gpus(&["sm_80"])]),
                ("two_vendors", &[&nvidia, &amd]),
            ],
        };
        self.fetch_tools()?;
        let (portable, special) = rayon::join(
            || self.portable_programs(),
            || {
                let single = |(name, targets): &(&str, &[&str])| self.single(name, targets, &[]);
                special.iter().map(single).collect::<Result<Vec<_>>>()
            },
        );
        Ok([portable?, special?].concat())
    }

    /// Those that assume no particular GPU. The libraries that they need are beside them.
    pub fn portable_programs(&self) -> Result<Vec<PathBuf>> {
        let usual = match self.device {
            Device::Host => HOST_TARGET.to_owned(),
            _ => gpus(self.processors),
        };
        let usual = &[&*usual];
        let cases = || {
            self.library("linked", usual)?;
            let compiler = self.compiler()?;
            self.program("cases", compiler, usual, "cases/*", &["-llinked"])
        };
        let others = || {
            self.library("loaded", usual)?;
            anyhow::Ok(vec![
                self.single("timed_main", usual, &[])?,
                self.single("shared_memory", usual, &[])?,
                self.single("mixed", usual, &["-lLLVMOffload"])?,
            ])
        };
        self.fetch_tools()?;
        let (cases, others) = rayon::join(cases, others);
        Ok([vec![cases?], others?].concat())
    }

    /// Before two threads could each start the same download.
    fn fetch_tools(&self) -> Result<()> {
        self.compiler().and(self.linker()).map(drop)
    }

    fn library(&self, name: &str, targets: &[&str]) -> Result<PathBuf> {
        let compiler = self.compiler()?.flags(targets);
        let compiler = compiler.flags([format!("-DNAME={name}")]);
        let objects = self.objects(compiler, name, "libraries/counter.c")?;
        let output = self.dir()?.join(format!("lib{name}.so"));
        let linker = self.linker()?.flags(targets).shared();
        linker.link_objects(objects, output, &[])
    }

    /// The program that one file of `programs/` makes.
    fn single(&self, name: &str, targets: &[&str], libraries: &[&str]) -> Result<PathBuf> {
        let compiler = self.compiler()?.include(&self.linked_with.headers);
        let compiler = compiler.flags([format!("-DOL_ABI={}", self.linked_with.abi.number())]);
        let source = format!("programs/{name}.c");
        self.program(name, compiler, targets, &source, libraries)
    }

    fn program(
        &self,
        name: &str,
        compiler: Compiler,
        targets: &[&str],
        sources: &str,
        libraries: &[&str],
    ) -> Result<PathBuf> {
        let mut objects = self.objects(compiler.flags(targets), name, sources)?;
        objects.extend(self.harness(name)?);
        let linker = self.linker()?.flags(targets);
        linker.link_objects(objects, self.dir()?.join(name), libraries)
    }

    /// The plugin layer, which uses the Offload API alone, with its kernel beside it.
    pub fn plugin(&self) -> Result<Option<PathBuf>> {
        let (dir, library) = (self.dir()?, self.linked_with);
        let kernel = match self.device {
            Device::Host => Compiler::host().shared(),
            Device::Amdgpu => Compiler::amdgpu(PROCESSOR),
            // It has no OpenMP in it, and the conformance suite covers its calls there.
            Device::Cuda => return Ok(None),
        };
        let layer = Compiler::new("g++")
            .flags(["-std=c++17"])
            .flags(self.device.defines())
            .include(&library.headers)
            .library_dir(&library.link_dir);
        let kernel = kernel.include(&library.headers);
        let image = kernel.step("examples/saxpy.c".as_ref(), dir.join("saxpy.image"), &[]);
        compile::build(vec![image])?;
        let mut objects = layer.objects(&files(&format!("{SOURCES}/plugin/*.cpp"))?, &dir)?;
        objects.extend(self.harness("plugin")?);
        layer
            .link_objects(objects, dir.join("plugin"), &["-lLLVMOffload"])
            .map(Some)
    }

    fn name(&self) -> String {
        let targets = match self.device {
            Device::Host => self.device.name().into(),
            _ => self.processors.join("-"),
        };
        format!("openmp/clang-{}-{targets}", self.clang.number())
    }

    /// Holds the programs, and their libraries.
    pub fn dir(&self) -> Result<PathBuf> {
        let dir = format!("{}/{}", self.name(), self.linked_with.name);
        self.project.output_dir(&dir)
    }

    /// Builds that differ only in the library share these, unless they include its header.
    fn objects(&self, compiler: Compiler, name: &str, sources: &str) -> Result<Vec<PathBuf>> {
        let dir = if sources.starts_with("programs/") {
            self.dir()?
        } else {
            self.project.output_dir(&self.name())?
        };
        let sources = files(&format!("{SOURCES}/{sources}"))?;
        compiler.objects(&sources, &dir.join("objects").join(name))
    }

    fn compiler(&self) -> Result<Compiler> {
        let clang = match self.clang {
            Abi::V22 => Compiler::new("clang-22"),
            Abi::V23 => Compiler::new(toolchain::clang_23(self.project)?).flags(FROM_CLANG_22),
        };
        // Line tables are enough for messages to name source lines and variables.
        Ok(self
            .openmp(clang)?
            .flags(["-fopenmp-version=52", "-fopenmp-extensions"])
            .flags(["-gline-tables-only", "-fPIC"])
            .flags(self.device.defines()))
    }

    fn linker(&self) -> Result<Compiler> {
        let linker = self
            .openmp(Compiler::new("clang++-22"))?
            .flags(["-Wl,-rpath,$ORIGIN", "-static-libstdc++"])
            .library_dir(&self.dir()?)
            .library_dir(&self.linked_with.link_dir);
        if self.device == Device::Host {
            return Ok(linker);
        }
        let runtime = |architecture| toolchain::device_runtime(self.project, architecture);
        let linker = linker
            .flags(["-Xoffload-linker-amdgcn-amd-amdhsa"])
            .flags([runtime("amdgpu")?]);
        if self.device == Device::Amdgpu {
            return Ok(linker);
        }
        let for_nvidia = "-Xoffload-linker-nvptx64-nvidia-cuda";
        Ok(linker
            .flags([
                for_nvidia,
                &format!("--plugin-opt=-mattr={}", self.ptx_feature()),
            ])
            .flags([for_nvidia.into(), runtime("nvptx")?]))
    }

    fn openmp(&self, clang: Compiler) -> Result<Compiler> {
        let clang = clang.flags(["-O2", "-fopenmp", "-nogpulib"]);
        if self.device != Device::Cuda {
            return Ok(clang);
        }
        let tools = nvidia::bin_dir(self.project)?.join("..");
        Ok(clang
            .flags([
                "-foffload-lto",
                "-nogpuinc",
                "-Wno-unused-command-line-argument",
            ])
            .flags([format!("--cuda-feature={}", self.ptx_feature())])
            .flags([format!("--cuda-path={}", tools.display())]))
    }

    /// The oldest PTX that has both the device runtime's instructions and the processors.
    fn ptx_feature(&self) -> &'static str {
        let has_three_digits = |name: &&str| name.matches(char::is_numeric).count() > 2;
        if self.processors.iter().any(has_three_digits) {
            "+ptx88"
        } else {
            "+ptx80"
        }
    }

    /// Each program has its own objects, since programs are built at the same time.
    fn harness(&self, program: &str) -> Result<Vec<PathBuf>> {
        let compiler = Compiler::host().flags(self.device.defines());
        self.objects(compiler, program, "*.c")
    }
}
