//! Compiling the suite's programs.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::toolchain;
use crate::compile::{self, Compiler};
use crate::install::{Abi, Library};
use crate::project::{Project, files};
use crate::simulator::PROCESSOR;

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
    Gpu,
}

impl Device {
    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Gpu => "amdgpu",
        }
    }

    fn define(self) -> String {
        format!("-DON_GPU={}", u8::from(self == Self::Gpu))
    }
}

/// One way to build the suite.
pub struct Build<'a> {
    pub project: &'a Project,
    pub clang: Abi,
    pub device: Device,
    /// Gives the programs the sonames that they ask for.
    pub linked_with: &'a Library,
}

impl Build<'_> {
    /// The programs that use OpenMP.
    pub fn programs(&self) -> Result<Vec<PathBuf>> {
        let gpu = |processor: &str| format!("--offload-arch={processor}");
        let usual = match self.device {
            Device::Host => vec![HOST_TARGET.to_owned()],
            Device::Gpu => vec![gpu(PROCESSOR)],
        };
        let mut singles = vec![
            ("timed_main", usual.clone(), None),
            ("shared_memory", usual.clone(), None),
            ("mixed", usual.clone(), Some("-lLLVMOffload")),
        ];
        if self.device == Device::Gpu {
            let several = [
                &format!("{HOST_TARGET},amdgcn-amd-amdhsa"),
                "-Xarch_amdgcn",
                &gpu(&format!("gfx906,{PROCESSOR}")),
            ];
            let jit = vec![gpu(PROCESSOR), "-fopenmp-target-jit".into()];
            singles.push(("bitcode", jit, None));
            singles.push(("other_gpu", vec![gpu("gfx906")], None));
            singles.push(("several_images", several.map(String::from).into(), None));
        }

        let (dir, harness) = (self.dir()?, harness(self.project)?);
        let (compiler, linker) = (self.compiler()?, self.linker()?);
        let library = |name: &str| {
            let compiler = compiler.clone().flags(&usual);
            let compiler = compiler.flags([format!("-DNAME={name}")]);
            let objects = self.objects(compiler, name, "libraries/counter.c")?;
            let output = dir.join(format!("lib{name}.so"));
            let linker = linker.clone().flags(&usual).shared();
            linker.link_objects(objects, output, &[])
        };
        let program = |name: &str, compiler: Compiler, targets: &[String], sources: &str, with| {
            let mut objects = self.objects(compiler.flags(targets), name, sources)?;
            objects.push(harness.clone());
            let linker = linker.clone().flags(targets);
            linker.link_objects(objects, dir.join(name), Option::as_slice(&with))
        };

        let cases = || {
            library("linked")?;
            program(
                "cases",
                compiler.clone(),
                &usual,
                "cases/*",
                Some("-llinked"),
            )
        };
        let others = || {
            library("loaded")?;
            let with_api = compiler.clone().include(&self.linked_with.headers);
            let with_api = with_api.flags([format!("-DOL_ABI={}", self.linked_with.abi.number())]);
            let single = |(name, targets, with): &(&str, Vec<String>, _)| {
                let source = format!("programs/{name}.c");
                program(name, with_api.clone(), targets, &source, *with)
            };
            singles.iter().map(single).collect::<Result<Vec<_>>>()
        };
        let (cases, others) = rayon::join(cases, others);
        Ok([vec![cases?], others?].concat())
    }

    /// The plugin layer, which uses the Offload API alone, with its kernel beside it.
    pub fn plugin(&self) -> Result<PathBuf> {
        let (dir, library) = (self.dir()?, self.linked_with);
        let kernel = match self.device {
            Device::Host => Compiler::host().shared(),
            Device::Gpu => Compiler::amdgpu(PROCESSOR),
        };
        let layer = Compiler::new("g++")
            .flags(["-std=c++17", &self.device.define()])
            .include(&library.headers)
            .library_dir(&library.link_dir);
        let kernel = kernel.include(&library.headers);
        let image = kernel.step("examples/saxpy.c".as_ref(), dir.join("saxpy.image"), &[]);
        compile::build(vec![image])?;
        let mut objects = layer.objects(&files(&format!("{SOURCES}/plugin/*.cpp"))?, &dir)?;
        objects.push(harness(self.project)?);
        layer.link_objects(objects, dir.join("plugin"), &["-lLLVMOffload"])
    }

    fn name(&self) -> String {
        let (clang, device) = (self.clang.number(), self.device.name());
        format!("openmp/clang-{clang}-{device}")
    }

    fn dir(&self) -> Result<PathBuf> {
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
        Ok(openmp(clang)
            .flags(["-fopenmp-version=52", "-fopenmp-extensions"])
            .flags(["-gline-tables-only", "-fPIC", &self.device.define()]))
    }

    fn linker(&self) -> Result<Compiler> {
        let linker = openmp(Compiler::new("clang++-22"))
            .flags(["-Wl,-rpath,$ORIGIN"])
            .library_dir(&self.dir()?)
            .library_dir(&self.linked_with.link_dir);
        Ok(match self.device {
            Device::Host => linker,
            Device::Gpu => linker
                .flags(["-Xoffload-linker-amdgcn-amd-amdhsa"])
                .flags([toolchain::device_runtime(self.project)?]),
        })
    }
}

fn openmp(clang: Compiler) -> Compiler {
    clang.flags(["-O2", "-fopenmp", "-nogpulib"])
}

fn harness(project: &Project) -> Result<PathBuf> {
    let output = project.output_dir("openmp")?.join("harness.o");
    let source = Path::new(SOURCES).join("harness.c");
    Compiler::host().step(&source, output, &["-c"]).build()
}
