//! Compiling the suite's programs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::toolchain;
use crate::compile::{self, Compiler};
use crate::cuda_simulator::PROCESSOR as NVIDIA_PROCESSOR;
use crate::hsa_simulator::PROCESSOR;
use crate::install::{Abi, Library};
use crate::nvidia;
use crate::packages::{
    FLANG, FLANG_RUNTIME, GXX, LLVM_OFFLOAD, LLVM_TOOLS, OFFLOAD_LINKER, OPENMP, PIP, Package,
    UNZIP,
};
use crate::project::{Project, files};

pub const NEEDS: &[Package] = &[
    FLANG,
    FLANG_RUNTIME,
    GXX,
    LLVM_OFFLOAD,
    LLVM_TOOLS,
    OFFLOAD_LINKER,
    OPENMP,
    PIP,
    UNZIP,
];

pub(super) const SOURCES: &str = "conformance/openmp";
const HOST_TARGET: &str = "-fopenmp-targets=x86_64-pc-linux-gnu";
/// Clang 23 comes without `omp.h`, and without the tool that packs images.
const FROM_CLANG_22: [&str; 2] = [
    "-idirafter/usr/lib/llvm-22/lib/clang/22/include",
    "-B/usr/lib/llvm-22/bin",
];

#[derive(Clone, Copy, Debug, PartialEq)]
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

    pub(super) fn defines(self) -> [String; 3] {
        [
            ("GPU", self != Self::Host),
            ("AMD", self == Self::Amdgpu),
            ("NVIDIA", self == Self::Cuda),
        ]
        .map(|(name, is_so)| format!("-DON_{name}={}", u8::from(is_so)))
    }
}

/// How hard the compiler works. Each gives at least line tables, so that messages name the source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Optimisation {
    /// `-O0 -g`
    None,
    /// `-O1`
    Light,
    /// `-O2 -g`
    Full,
    /// `-O3 -g`
    Most,
}

impl Optimisation {
    pub fn flags(self) -> [&'static str; 2] {
        match self {
            Self::None => ["-O0", "-g"],
            Self::Light => ["-O1", "-gline-tables-only"],
            Self::Full => ["-O2", "-g"],
            Self::Most => ["-O3", "-g"],
        }
    }
}

/// One way to build the suite.
pub struct Build<'a> {
    pub project: &'a Project,
    /// Compiles C and C++. For an AMD GPU it only writes the machine code, of Fortran too: the
    /// kernels of clang 23 need a device runtime that no package has.
    pub clang: Abi,
    pub optimisation: Optimisation,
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
                ("bitcode", &[&nvidia, "-fopenmp-target-jit"]),
                ("nvidia_interop", &[&nvidia]),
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
                let fortran = self.fortran_program().transpose();
                special
                    .iter()
                    .map(single)
                    .chain(fortran)
                    .collect::<Result<Vec<_>>>()
            },
        );
        Ok([portable?, special?].concat())
    }

    /// Those that assume no particular GPU. The libraries that they need are beside them.
    pub fn portable_programs(&self) -> Result<Vec<PathBuf>> {
        let usual = self.targets();
        let usual = &[&*usual];
        let cases = || {
            self.library("linked", usual)?;
            let compiler = self.compiler()?;
            self.program(
                "cases",
                compiler,
                usual,
                "cases/*",
                &["-llinked", "-Wl,-rpath,$ORIGIN"],
            )
        };
        let others = || {
            self.library("loaded", usual)?;
            let mut programs = vec![
                self.single("timed_main", usual, &[])?,
                self.single("shared_memory", usual, &[])?,
                self.single("no_kernels", usual, &[])?,
                self.single("traced", usual, &[])?,
                self.single("mixed", usual, &["-lLLVMOffload"])?,
            ];
            if self.device != Device::Host {
                programs.push(self.single("host_calls", usual, &[])?);
            }
            anyhow::Ok(programs)
        };
        self.fetch_tools()?;
        let (cases, others) = rayon::join(cases, others);
        Ok([vec![cases?], others?].concat())
    }

    /// The flag that names the device.
    pub(super) fn targets(&self) -> String {
        match self.device {
            Device::Host => HOST_TARGET.to_owned(),
            _ => gpus(self.processors),
        }
    }

    /// A program of `standalone/`, which has no cases. `flags` are for the compiler and the linker.
    pub fn standalone(&self, name: &str, variant: &str, flags: [&[&str]; 2]) -> Result<PathBuf> {
        self.build_alone(
            &format!("standalone/{name}.c"),
            &format!("{name}{variant}"),
            flags,
        )
    }

    fn build_alone(&self, source: &str, output: &str, flags: [&[&str]; 2]) -> Result<PathBuf> {
        let targets = [self.targets()];
        let compiler = self.compiler()?.flags(&targets).flags(flags[0]);
        let objects = self.objects(compiler, output, source)?;
        let linker = self.linker()?.flags(&targets).flags(flags[1]);
        linker.link_objects(objects, self.dir()?.join(output), &[])
    }

    /// A program of one file, which it is put beside.
    pub fn beside(&self, source: &Path) -> Result<PathBuf> {
        let targets = [self.targets()];
        let objects = self
            .compiler()?
            .flags(&targets)
            .objects(&[source.into()], &source.with_extension("objects"))?;
        self.linker()?
            .flags(&targets)
            .link_objects(objects, source.with_extension(""), &[])
    }

    /// One of `examples/`. `flags` are for the compiler and the linker.
    pub fn example(&self, name: &str, flags: [&[&str]; 2]) -> Result<PathBuf> {
        self.build_alone(&format!("../../examples/{name}.c"), name, flags)
    }

    /// A program from outside the suite, which uses the Offload API too.
    pub fn with_offload_api(
        &self,
        sources: &[PathBuf],
        mut objects: Vec<PathBuf>,
        output: PathBuf,
    ) -> Result<PathBuf> {
        let (targets, library) = ([self.targets()], self.linked_with);
        let compiler = self.compiler()?.flags(&targets).include(&library.headers);
        let compiler = compiler.flags([format!("-DOL_ABI={}", library.abi.number())]);
        // Valgrind cannot read clang's newest debug information.
        let compiler = compiler.flags(["-gdwarf-4"]);
        objects.extend(compiler.objects(sources, &output.with_extension("objects"))?);
        let linker = self.linker()?.flags(&targets);
        linker.link_objects(objects, output, &["-lLLVMOffload"])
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
        let layer = Compiler::host_cpp()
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
        let (clang, level) = (self.clang.number(), self.optimisation.flags()[0]);
        format!("openmp/clang-{clang}-{targets}{level}")
    }

    /// Holds the programs, and their libraries.
    pub fn dir(&self) -> Result<PathBuf> {
        let dir = format!("{}/{}", self.name(), self.linked_with.name);
        self.project.output_dir(&dir)
    }

    /// Builds that differ only in the library share these, unless they include its header.
    pub(super) fn objects(
        &self,
        compiler: Compiler,
        name: &str,
        sources: &str,
    ) -> Result<Vec<PathBuf>> {
        let dir = if sources.starts_with("programs/") {
            self.dir()?
        } else {
            self.project.output_dir(&self.name())?
        };
        let sources = files(&format!("{SOURCES}/{sources}"))?;
        compiler.objects(&sources, &dir.join("objects").join(name))
    }

    fn compiler(&self) -> Result<Compiler> {
        let clang = match (self.clang, self.device) {
            (Abi::V23, Device::Host) => {
                Compiler::new(toolchain::clang_23(self.project)?).flags(FROM_CLANG_22)
            }
            _ => Compiler::new("clang-22"),
        };
        Ok(self
            .openmp(clang)?
            .flags(["-fopenmp-version=52", "-fopenmp-extensions"])
            .flags(["-fPIC"])
            .flags(self.device.defines()))
    }

    fn linker(&self) -> Result<Compiler> {
        Ok(self
            .openmp(Compiler::new("clang++-22"))?
            .flags(["-static-libstdc++"])
            .library_dir(&self.dir()?)
            .library_dir(&self.linked_with.link_dir)
            .flags(self.device_link_flags()?))
    }

    pub(super) fn device_link_flags(&self) -> Result<Vec<OsString>> {
        let runtime = |architecture| toolchain::device_runtime(self.project, architecture);
        let mut flags: Vec<OsString> = Vec::new();
        if self.device != Device::Host {
            flags.extend([
                "-Xoffload-linker-amdgcn-amd-amdhsa".into(),
                runtime("amdgpu")?.into(),
            ]);
        }
        if (self.device, self.clang) == (Device::Amdgpu, Abi::V23) {
            let linker = toolchain::back_end_23(self.project)?;
            flags.push(
                format!(
                    "-Wl,--device-compiler=amdgcn-amd-amdhsa=--ld-path={}",
                    linker.display()
                )
                .into(),
            );
        }
        if self.device == Device::Cuda {
            let features = format!("--plugin-opt=-mattr={}", self.ptx_feature());
            for flag in [features.into(), runtime("nvptx")?.into()] {
                flags.extend(["-Xoffload-linker-nvptx64-nvidia-cuda".into(), flag]);
            }
        }
        Ok(flags)
    }

    fn openmp(&self, clang: Compiler) -> Result<Compiler> {
        let clang = clang
            .flags(["-fopenmp", "-nogpulib"])
            .flags(self.optimisation.flags());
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
    pub(super) fn harness(&self, program: &str) -> Result<Vec<PathBuf>> {
        let compiler = Compiler::host().flags(self.device.defines());
        let mut objects = self.objects(compiler.clone(), program, "*.c")?;
        objects.extend(self.objects(compiler, program, "../harness/*.c")?);
        Ok(objects)
    }
}
