//! Building and running `examples/time_kernel.c`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::gpu::Gpu;
use crate::install::{Abi, Library, Prefix};
use crate::packages::{self, CLANG, LLD};
use crate::process::CommandExt;
use crate::project::Project;

pub fn run(project: &Project) -> Result<()> {
    packages::require(&[CLANG, LLD])?;
    eprintln!("Building the library and the example");
    let library = Prefix::stage(project)?.library(Abi::V23);
    let gpu = Gpu::choose(project, &library)?;
    let mut example = example(&library, &gpu, &project.output_dir("examples")?)?;
    println!("{gpu}");
    example.run()
}

/// Builds the example and its kernel in `dir`, and returns the command that runs them.
pub fn example(library: &Library, gpu: &Gpu, dir: &Path) -> Result<Command> {
    let source = |name| PathBuf::from("examples").join(name);
    let kernel = gpu.compiler().include(&library.headers);
    let kernel = kernel.step(&source("saxpy.c"), dir.join("saxpy.image"), &[]);
    let program = library.compiler();
    let program = program.step(
        &source("time_kernel.c"),
        dir.join("time_kernel"),
        &["-loffload"],
    );

    let mut command = Command::new(program.build()?);
    command
        .arg(kernel.build()?)
        .load_from(&gpu.search_path(library));
    Ok(command)
}
