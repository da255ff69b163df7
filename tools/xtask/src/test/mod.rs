//! `cargo xtask test`: the stages, and the total of their results.

mod bundle;
mod cli;
mod dist;
mod examples;
mod exports;
mod installed;
mod manual;
mod openmp;
mod outcome;
mod profile;
mod rust;
mod simulator;
mod structure;
mod suite;
mod user;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::fetch::NoMicromamba;
use crate::install::{Abi, Library, Prefix};
use crate::packages::{
    self, CLANG, GXX, HSA_HEADERS, LLD, LLVM_HEADERS, LLVM_OFFLOAD, LLVM_TOOLS, OFFLOAD_LINKER,
    Package, VALGRIND,
};
use crate::project::Project;
use crate::{bench, fuzz, nvidia};
use outcome::{Outcome, Passes, Tally};

#[derive(clap::Args)]
pub struct Options {
    /// The stages to run [default: all]
    #[arg(value_name = "STAGE", value_parser = stage_names())]
    stages: Vec<String>,
    /// How many simulator seeds the `seeds` stage tries
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    seeds: u32,
}

struct Stage {
    name: &'static str,
    about: &'static str,
    needs: &'static [&'static [Package]],
    run: fn(&Context, &mut Outcome) -> Result<()>,
}

const SIMULATED_GPU: &[Package] = &[CLANG, LLD, LLVM_TOOLS, OFFLOAD_LINKER, HSA_HEADERS];

const STAGES: &[Stage] = &[
    Stage {
        name: "rust",
        about: "The Rust tests",
        needs: &[
            SIMULATED_GPU,
            nvidia::HEADER_NEEDS,
            &[GXX, LLVM_HEADERS, LLVM_OFFLOAD, LLVM_TOOLS],
        ],
        run: rust::workspace,
    },
    Stage {
        name: "structure",
        about: "The direction of imports, and the Rust API's documentation and surface",
        needs: &[],
        run: structure::all,
    },
    Stage {
        name: "simulator",
        about: "The simulators' own tests",
        needs: &[
            SIMULATED_GPU,
            nvidia::HEADER_NEEDS,
            &[LLVM_TOOLS, LLVM_OFFLOAD],
        ],
        run: simulator::all,
    },
    Stage {
        name: "exports",
        about: "Exports and sonames, against the description and LLVM 22",
        needs: &[&[LLVM_OFFLOAD]],
        run: exports::all,
    },
    Stage {
        name: "suite",
        about: "The conformance suite on both ABIs and every backend",
        needs: &[SIMULATED_GPU, nvidia::HEADER_NEEDS],
        run: suite::configurations,
    },
    Stage {
        name: "mixed",
        about: "The suite with an AMD and an NVIDIA GPU in one process",
        needs: &[SIMULATED_GPU, nvidia::HEADER_NEEDS],
        run: suite::mixed,
    },
    Stage {
        name: "variants",
        about: "The suite with unoptimised kernels, older code objects, those of clang 23, PTX and fatbins",
        needs: &[SIMULATED_GPU, nvidia::HEADER_NEEDS],
        run: suite::variants,
    },
    Stage {
        name: "seeds",
        about: "The event, timing and queue tests under other simulator seeds",
        needs: &[SIMULATED_GPU, nvidia::HEADER_NEEDS],
        run: suite::seeds,
    },
    Stage {
        name: "profile",
        about: "The profiler's lines and traces",
        needs: &[SIMULATED_GPU],
        run: profile::all,
    },
    Stage {
        name: "llvm",
        about: "The suite on LLVM 22's library, whose failures must be the documented ones",
        needs: &[SIMULATED_GPU, nvidia::HEADER_NEEDS, &[LLVM_OFFLOAD]],
        run: suite::llvm,
    },
    Stage {
        name: "openmp",
        about: "OpenMP programs from clang 22, on the host device and the simulated GPU",
        needs: &[SIMULATED_GPU, openmp::NEEDS],
        run: openmp::ours,
    },
    Stage {
        name: "openmp-23",
        about: "OpenMP programs from clang 23, on the host device",
        needs: &[SIMULATED_GPU, openmp::NEEDS],
        run: openmp::clang_23,
    },
    Stage {
        name: "openmp-matrix",
        about: "OpenMP programs at three optimisation levels, with three releases of libomp",
        needs: &[SIMULATED_GPU, openmp::NEEDS],
        run: openmp::matrix::all,
    },
    Stage {
        name: "openmp-heap",
        about: "AddressSanitizer and Valgrind on an overrun in a host device's region",
        needs: &[openmp::NEEDS, openmp::heap_checks::NEEDS],
        run: openmp::heap_checks::all,
    },
    Stage {
        name: "openmp-llvm",
        about: "OpenMP programs on LLVM 22's library, whose failures must be the documented ones",
        needs: &[SIMULATED_GPU, openmp::NEEDS],
        run: openmp::llvm,
    },
    Stage {
        name: "valgrind",
        about: "The suite under Valgrind",
        needs: &[SIMULATED_GPU, nvidia::HEADER_NEEDS, &[VALGRIND]],
        run: suite::valgrind,
    },
    Stage {
        name: "device-info",
        about: "LLVM 22's llvm-offload-device-info on our library",
        needs: &[&[HSA_HEADERS, LLVM_OFFLOAD]],
        run: installed::device_info,
    },
    Stage {
        name: "demo",
        about: "The demo",
        needs: &[SIMULATED_GPU],
        run: installed::demo,
    },
    Stage {
        name: "examples",
        about: "The examples, on the host and the simulated GPUs",
        needs: &[SIMULATED_GPU, examples::NEEDS],
        run: examples::all,
    },
    Stage {
        name: "install",
        about: "Installing, and building the example against the result",
        needs: &[SIMULATED_GPU, nvidia::HEADER_NEEDS, &[LLVM_OFFLOAD]],
        run: installed::install,
    },
    Stage {
        name: "cli",
        about: "The offload command, with Open MPI and Chromium",
        needs: &[
            SIMULATED_GPU,
            nvidia::HEADER_NEEDS,
            &[packages::CHROMIUM, packages::OPEN_MPI],
        ],
        run: cli::all,
    },
    Stage {
        name: "dist",
        about: "The tarball, the Debian package and the git URL, away from the checkout",
        needs: &[SIMULATED_GPU, crate::dist::NEEDS, dist::NEEDS],
        run: dist::all,
    },
    Stage {
        name: "manual",
        about: "The commands in the README and in docs/",
        needs: &[
            SIMULATED_GPU,
            crate::dist::NEEDS,
            dist::NEEDS,
            manual::NEEDS,
        ],
        run: manual::all,
    },
    Stage {
        name: "bundle",
        about: "A bundle, run outside the checkout on the simulated drivers",
        needs: crate::bundle::NEEDS,
        run: bundle::all,
    },
    Stage {
        name: "counts",
        about: "Instructions and packets per operation, against the recorded figures",
        needs: &[bench::NEEDS],
        run: counts,
    },
    Stage {
        name: "fuzz",
        about: "A short run of the fuzzer",
        needs: &[fuzz::NEEDS],
        run: rust::fuzz,
    },
];

fn stage_names() -> PossibleValuesParser {
    let value = |stage: &Stage| PossibleValue::new(stage.name).help(stage.about);
    PossibleValuesParser::new(STAGES.iter().map(value))
}

/// What the stages share.
struct Context<'a> {
    project: &'a Project,
    seeds: u32,
    prefix: OnceCell<Prefix>,
    passes: RefCell<HashMap<String, Passes>>,
}

impl Context<'_> {
    /// What passed in the run of this name, which `run` makes unless an earlier stage has.
    fn passes(&self, name: &str, run: impl FnOnce() -> Result<Passes>) -> Result<Passes> {
        if let Some(passes) = self.passes.borrow().get(name) {
            return Ok(passes.clone());
        }
        let passes = run()?;
        self.passes.borrow_mut().insert(name.into(), passes.clone());
        Ok(passes)
    }

    /// Our library, built when the first stage asks for it.
    fn library(&self, abi: Abi) -> Result<Library> {
        if let Some(prefix) = self.prefix.get() {
            return Ok(prefix.library(abi));
        }
        let prefix = Prefix::stage(self.project)?;
        Ok(self.prefix.get_or_init(|| prefix).library(abi))
    }
}

pub fn run(project: &Project, options: &Options) -> Result<ExitCode> {
    let is_chosen = |stage: &&Stage| {
        options.stages.is_empty() || options.stages.iter().any(|name| name == stage.name)
    };
    let stages: Vec<_> = STAGES.iter().filter(is_chosen).collect();
    let needs: Vec<_> = stages
        .iter()
        .flat_map(|stage| stage.needs.concat())
        .collect();
    if let Err(error) = packages::require(&needs) {
        eprintln!("warning: {error:#}");
    }

    let context = Context {
        project,
        seeds: options.seeds,
        prefix: OnceCell::new(),
        passes: RefCell::default(),
    };
    let mut total = Tally::default();
    for stage in stages {
        total += run_stage(&context, stage)?;
    }
    println!(
        "\nFull output is in {}",
        project.output_dir("logs")?.display()
    );
    println!("{total}");
    Ok(if total.failed == 0 && total.passed > 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn run_stage(context: &Context, stage: &Stage) -> Result<Tally> {
    println!("\n== {}: {}", stage.name, stage.about);
    let started = Instant::now();
    let log = context
        .project
        .output_dir("logs")?
        .join(stage.name)
        .with_extension("log");
    let mut outcome = Outcome::new(&log)?;

    let missing = packages::missing(&stage.needs.concat()).join(" ");
    if missing.is_empty() {
        if let Err(error) = (stage.run)(context, &mut outcome) {
            match error.downcast_ref() {
                Some(NoMicromamba { wanted }) => outcome.cannot_run(
                    &format!("what is left of {}", stage.name),
                    &format!("micromamba, which fetches {wanted}"),
                ),
                None => outcome.check(stage.name, Err(error)),
            }
        }
    } else {
        outcome.cannot_run(stage.name, &missing);
    }
    let (tally, seconds) = (outcome.tally(), started.elapsed().as_secs_f32());
    println!("== {} took {seconds:.0} s ({tally})", stage.name);
    Ok(tally)
}

fn counts(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let report = |name: &str, result| outcome.check(name, result);
    bench::counts::compare(context.project, |abi| context.library(abi), report)
}
