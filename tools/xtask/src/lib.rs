//! `cargo xtask`: everything that takes more than `cargo build`.

mod bench;
mod bundle;
mod compile;
mod conformance;
mod cuda_simulator;
mod demo;
mod dist;
mod embed;
mod extras;
mod fetch;
mod format;
mod fuzz;
mod gpu;
mod hsa_simulator;
mod install;
mod nvidia;
mod offload_bundles;
mod openmp;
mod packages;
mod project;
mod rocr;
mod special_kernels;
mod suite;
pub mod test;

use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use runner::process;

use project::Project;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time a kernel on a GPU, or on the simulator if there is none
    Demo,
    /// Install and fetch what the tests need, and run them
    Test {
        /// Run only these: a group such as `openmp` or `counts`, or part of a name such as
        /// `host::queue.`
        #[arg(value_name = "FILTER")]
        filters: Vec<String>,
    },
    /// Run the conformance suite on a GPU, or on the simulator, and save the report
    Conformance {
        /// Passed to the suite, such as `--filter event.` or `--device host`
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        suite_args: Vec<String>,
    },
    /// Install the libraries, the headers and the `offload` command
    Install {
        /// The directory that gets `bin/`, `lib/`, `include/` and `share/`. `$DESTDIR` goes before it
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
        /// Also install the simulated AMD and NVIDIA drivers, in `lib/offload-sim/`
        #[arg(long)]
        with_sim: bool,
    },
    /// Write a `.tar.gz` and a `.deb` to `target/dist/`
    Dist,
    /// Compare host-side cost with LLVM 22's library, on the simulator
    Bench {
        /// Run only the cases whose name contains this. LLVM takes 5 GB in the `memory` case
        filter: Option<String>,
        /// Rewrite the counts that `cargo xtask test` compares with
        #[arg(long, conflicts_with = "filter")]
        record: bool,
        /// Measure HIP too, which is fetched for it
        #[arg(long, conflicts_with = "record")]
        hip: bool,
    },
    /// Make a folder that tests and measures a GPU on a machine that has only its driver
    Bundle(bundle::Options),
    /// Fuzz the image and metadata readers
    Fuzz {
        /// How long to run
        #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
        seconds: u32,
    },
    /// Recompile the GPU kernels that the library carries
    Embed,
    /// Format the C sources
    FormatC {
        /// Change nothing, and fail if a file is not formatted
        #[arg(long)]
        check: bool,
    },
}

pub fn main() -> ExitCode {
    exit_code(run(Task::parse()))
}

fn exit_code(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let invoked_in = path::absolute(".")?;
    let project = Project::enter()?;
    match task {
        Task::Test { filters } => test::run(&project, &filters),
        Task::Demo => demo::run(&project),
        Task::Conformance { suite_args } => conformance::run(&project, &suite_args, &invoked_in),
        Task::Install { prefix, with_sim } => {
            let dir = install::destination(&prefix, &invoked_in);
            install::run(&project, dir, with_sim)
        }
        Task::Dist => dist::run(&project),
        Task::Bench { record: true, .. } => bench::counts::record(&project),
        Task::Bench { filter, hip, .. } => bench::run(&project, &filter.unwrap_or_default(), hip),
        Task::Bundle(options) => bundle::run(&project, &options, &invoked_in),
        Task::Fuzz { seconds } => fuzz::run(&project, seconds),
        Task::Embed => embed::run(&project),
        Task::FormatC { check } => format::run(check),
    }
}
