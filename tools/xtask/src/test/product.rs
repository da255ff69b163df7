//! The tests of what users get. Each makes several checks.

use anyhow::Result;

use super::checks::Checks;
use super::openmp::{self, heap_checks};
use super::{
    Context, Group, SIMULATED_GPU, bundle, checker, cli, dist, examples, exports, installed,
    manual, structure, tuning,
};
use crate::packages::{self, CHROMIUM, HSA_HEADERS, LLVM_OFFLOAD, OPEN_MPI, Package};
use crate::process::CommandExt;
use crate::{bench, embed, fuzz};

const FUZZ_SECONDS: u32 = 20;

/// A name, the packages that it needs, and its body.
type Test = (
    &'static str,
    &'static [&'static [Package]],
    fn(&Context, &mut Checks) -> Result<()>,
);

const TESTS: &[Test] = &[
    ("structure::holds", &[], structure::all),
    (
        "embedded::kernels_match_their_source",
        &[embed::NEEDS],
        embedded,
    ),
    ("exports::are_llvms", &[&[LLVM_OFFLOAD]], exports::all),
    (
        "heap::overruns_are_found",
        &[openmp::NEEDS, heap_checks::NEEDS],
        heap_checks::all,
    ),
    (
        "install::llvms_tool_lists_our_devices",
        &[&[HSA_HEADERS, LLVM_OFFLOAD]],
        installed::device_info,
    ),
    (
        "install::gives_a_usable_prefix",
        &[SIMULATED_GPU, &[LLVM_OFFLOAD]],
        installed::install,
    ),
    ("examples::demo_runs", &[SIMULATED_GPU], installed::demo),
    (
        "examples::run_on_every_device",
        &[SIMULATED_GPU, examples::NEEDS],
        examples::all,
    ),
    (
        "cli::works_with_real_programs",
        &[SIMULATED_GPU, &[CHROMIUM, OPEN_MPI]],
        cli::all,
    ),
    (
        "checker::finds_mistakes",
        &[SIMULATED_GPU, super::openmp::NEEDS, &[OPEN_MPI]],
        checker::finds_mistakes,
    ),
    (
        "checker::has_no_false_alarm",
        &[SIMULATED_GPU, super::openmp::NEEDS],
        checker::has_no_false_alarm,
    ),
    (
        "tuning::answers_are_true",
        &[SIMULATED_GPU, examples::NEEDS],
        tuning::all,
    ),
    (
        "dist::packages_work_elsewhere",
        &[SIMULATED_GPU, crate::dist::NEEDS, dist::NEEDS],
        dist::all,
    ),
    (
        "manual::commands_run",
        &[
            SIMULATED_GPU,
            crate::dist::NEEDS,
            dist::NEEDS,
            manual::NEEDS,
        ],
        manual::all,
    ),
    ("bundle::runs_elsewhere", crate::bundle::NEEDS, bundle::all),
    (
        "counts::have_not_grown",
        &[bench::NEEDS, openmp::NEEDS],
        counts,
    ),
    ("fuzz::finds_nothing", &[fuzz::NEEDS], fuzz),
];

pub fn needs() -> Vec<Package> {
    TESTS.iter().flat_map(|test| test.1.concat()).collect()
}

pub fn groups() -> Vec<Group> {
    let group = |&(name, needs, body): &Test| {
        Group::single(name, move |context| {
            packages::need(&needs.concat())?;
            let mut checks = Checks::default();
            body(context, &mut checks)?;
            checks.conclude()
        })
    };
    TESTS.iter().map(group).collect()
}

fn counts(context: &Context, checks: &mut Checks) -> Result<()> {
    let report = |name: &str, result| {
        println!("{name}");
        checks.check(name, result);
    };
    bench::counts::compare(context.project, |abi| context.library(abi), report)
}

fn embedded(context: &Context, checks: &mut Checks) -> Result<()> {
    checks.check("the bundle is current", embed::check(context.project));
    Ok(())
}

fn fuzz(context: &Context, checks: &mut Checks) -> Result<()> {
    let result = fuzz::fuzzer(context.project, FUZZ_SECONDS)?.read();
    checks.check("the image readers survive", result.map(drop));
    Ok(())
}
