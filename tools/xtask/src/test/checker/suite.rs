//! The OpenMP suite and the examples under the checker.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use runner::cases::{Case, Runner};

use super::super::lists::{self, Line};
use super::{Checks, Device, Optimisation, Setup, findings, has_watchpoints, read_report};
use crate::install::{Abi, Library};
use crate::openmp::programs::Build;
use crate::test::cli;

const LIST: &str = "conformance/openmp/checker-findings.txt";
/// A listed case with this reason is not run.
const LEFT_OUT: &str = "left out:";
const ERRORS: [&str; 7] = [
    "overrun",
    "unmapped-pointer",
    "use-after-free",
    "unwritten-read",
    "stale-on-device",
    "stale-on-host",
    "section-too-long",
];

/// The case must still pass, and break exactly the rules that its line starts with.
fn try_case(setup: &Setup, mut runner: Runner, case: &Case, listed: Option<&Line>) -> Result<()> {
    let report = tempfile::NamedTempFile::new()?;
    runner.launcher = vec![setup.prefix.command().into()];
    runner
        .launcher
        .extend(["check", "--json", "--warn", &ERRORS.join(","), "-o"].map(Into::into));
    runner.launcher.push(report.path().into());
    runner.run(case)?;
    let report = read_report(report.path())?;
    let errors: Vec<_> = findings(&report)
        .filter(|it| ERRORS.iter().any(|&rule| it["rule"] == rule))
        .collect();
    let found: BTreeSet<_> = errors.iter().filter_map(|it| it["rule"].as_str()).collect();
    let rules = listed
        .and_then(|line| line.reason.split_once(':'))
        .map_or("", |(rules, _)| rules);
    let mut expected: BTreeSet<_> = rules.split_whitespace().collect();
    expected.retain(|&rule| rule != "stale-on-host" || has_watchpoints(&report));
    let may_lack = listed.is_some_and(|line| line.depends_on_timing);
    let messages: Vec<_> = errors
        .iter()
        .filter_map(|it| it["message"].as_str())
        .collect();
    ensure!(
        found == expected || may_lack && found.is_subset(&expected),
        "{found:?}, not {expected:?}: {messages:?}"
    );
    Ok(())
}

fn examples(setup: &Setup) -> Result<()> {
    let pipeline = cli::pipeline(&setup.prefix.library(Abi::V23), &setup.dir)?;
    let example = |device| {
        setup
            .build(device, Optimisation::Full)
            .example("needless_copy", [&[], &[]])
    };
    for words in [
        pipeline.into(),
        vec![example(Device::Host)?],
        vec![example(Device::Amdgpu)?],
    ] {
        let checked = setup.check(|it| it.arg("--sim").args(&words))?;
        ensure!(
            checked.output.status.success() && findings(&checked.report).count() == 0,
            "{words:?}: {:#}",
            checked.report
        );
    }
    Ok(())
}

pub fn all(setup: &Setup, checks: &mut Checks) -> Result<()> {
    let (list, llvm) = (lists::read(LIST)?, Library::llvm());
    for device in [Device::Host, Device::Amdgpu] {
        let runner = Runner::new(
            vec![setup.prefix.simulator_dir(), setup.library.dir.clone()],
            false,
        );
        let mut cases = Vec::new();
        for program in (Build {
            linked_with: &llvm,
            ..setup.build(device, Optimisation::Full)
        })
        .programs()?
        {
            cases.extend(runner.cases(&program)?);
        }
        let listed = |case: &Case| {
            list.iter()
                .find(|line| line.name == case.name && line.is_on(device.name()))
        };
        cases.retain(|case| listed(case).is_none_or(|line| !line.reason.starts_with(LEFT_OUT)));
        let results: Vec<_> = cases
            .par_iter()
            .map(|case| try_case(setup, runner.clone(), case, listed(case)))
            .collect();
        for (case, result) in cases.iter().zip(results) {
            checks.check(&format!("{} [{}]", case.name, device.name()), result);
        }
    }
    checks.check("the examples are clean", examples(setup));
    Ok(())
}
