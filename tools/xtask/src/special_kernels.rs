//! The suite's images that are not variants of its C kernels: bitcode, HIP and OpenCL.

use std::path::Path;

use crate::compile::{Compiler, Step};
use crate::openmp::toolchain;
use crate::project::Project;
use crate::rocr;

/// Those whose tools this machine has. A test that misses its image says so.
pub fn steps(project: &Project, dir: &Path) -> Vec<Step> {
    let step = |compiler: Compiler, source: &str, image: &str| {
        let source = Path::new("conformance/kernels").join(source);
        (compiler.include("include/offload")).step(&source, dir.join(image), &[])
    };
    let nvptx = [
        "--target=nvptx64-nvidia-cuda",
        "-march=sm_70",
        "--cuda-feature=+ptx80",
        "-nogpulib",
        "-ffreestanding",
        "-O2",
    ];
    let mut bitcode = vec![
        ("host", Compiler::new("clang-22").flags(["-O2", "-fPIC"])),
        ("gfx90a", Compiler::amdgpu("gfx90a")),
        ("gfx906", Compiler::amdgpu("gfx906")),
        ("sm_70", Compiler::new("clang-22").flags(nvptx)),
    ];
    let clang_23 = toolchain::clang_23(project).ok();
    // This flag gives functions an attribute that LLVM 22 does not know.
    let too_new =
        |it| Compiler::amdgpu_with(it, "gfx90a").flags(["-fdenormal-fp-math=preserve-sign"]);
    bitcode.extend(clang_23.map(|it| ("clang-23", too_new(it))));
    let as_bitcode = |compiler: Compiler| compiler.flags(["-emit-llvm", "-c"]);
    let mut steps = Vec::from_iter(bitcode.into_iter().map(|(name, compiler)| {
        step(
            as_bitcode(compiler),
            "globals.c",
            &format!("globals.bitcode-{name}"),
        )
    }));
    let unlinkable = as_bitcode(Compiler::amdgpu("gfx90a"));
    steps.push(step(
        unlinkable,
        "special/unlinkable.c",
        "unlinkable.bitcode",
    ));

    let Ok(library) = rocr::fetch_device_library(project) else {
        return steps;
    };
    let library = format!("--rocm-device-lib-path={}", library.display());
    let clang = || Compiler::new("clang-22").flags(["-O2", &library]);
    for kind in ["hostcall", "buffered"] {
        let hip = clang()
            .flags([
                "--offload-arch=gfx90a",
                "--offload-device-only",
                "-nogpuinc",
            ])
            .flags(["--no-gpu-bundle-output", &format!("-mprintf-kind={kind}")]);
        let source = Path::new("conformance/kernels/special/print.hip");
        steps.push(hip.step_without_headers(source, dir.join(format!("print.hip-{kind}"))));
    }
    let opencl = clang().flags([
        "--target=amdgcn-amd-amdhsa",
        "-mcpu=gfx90a",
        "-cl-std=CL2.0",
    ]);
    // The calls of the library that `printf` becomes are made late.
    let opencl = opencl.flags(["-Xclang", "-mlink-builtin-bitcode-postopt"]);
    steps.push(step(opencl, "special/print.cl", "print.opencl"));
    steps
}
