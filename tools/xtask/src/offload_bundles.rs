//! Packing the suite's kernels for several devices into each of clang's containers.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::compile::{self, Step};

/// The variants of `basic` that go in, with the names that the two tools have for their targets.
const PARTS: [(&str, &str, &str); 5] = [
    (
        "gfx906",
        "hipv4-amdgcn-amd-amdhsa--gfx906",
        "amdgcn-amd-amdhsa",
    ),
    (
        "gfx9-4-generic",
        "hipv4-amdgcn-amd-amdhsa--gfx9-4-generic",
        "amdgcn-amd-amdhsa",
    ),
    (
        "gfx90a",
        "hipv4-amdgcn-amd-amdhsa--gfx90a",
        "amdgcn-amd-amdhsa",
    ),
    (
        "sm_90",
        "hipv4-nvptx64-nvidia-cuda--sm_90",
        "nvptx64-nvidia-cuda",
    ),
    (
        "host",
        "host-x86_64-unknown-linux-gnu-",
        "x86_64-unknown-linux-gnu",
    ),
];

/// Makes `bundle.FORM` in `dir` from the kernels that have been built there.
pub fn build(dir: &Path) -> Result<Vec<PathBuf>> {
    let file = |variant| dir.join(format!("basic.{variant}"));
    // A machine that cannot fetch NVIDIA's tools has no cubin.
    let parts: Vec<_> = PARTS.iter().filter(|part| file(part.0).exists()).collect();
    let inputs = || parts.iter().map(|part| file(part.0)).collect();
    let bundled = |form: &str, version: Option<&str>| {
        let output = dir.join(format!("bundle.{form}"));
        let mut command = Command::new("clang-offload-bundler-22");
        command.args(["--type=bc", "--output"]).arg(&output);
        for (variant, target, _) in &parts {
            command
                .args(["--targets", target, "--input"])
                .arg(file(variant));
        }
        if let Some(version) = version {
            command
                .arg("--compress")
                .env("COMPRESSED_BUNDLE_FORMAT_VERSION", version);
        }
        Step::reading(inputs(), command, output)
    };
    let (output, mut packager) = (
        dir.join("bundle.binary"),
        Command::new("/usr/lib/llvm-22/bin/llvm-offload-binary"),
    );
    packager.arg("-o").arg(&output);
    for (variant, _, triple) in &parts {
        packager.arg(format!(
            "--image=file={},triple={triple}",
            file(variant).display()
        ));
    }
    compile::build(vec![
        bundled("plain", None),
        bundled("compressed-2", Some("2")),
        bundled("compressed-3", Some("3")),
        Step::reading(inputs(), packager, output),
    ])
}
