//! Programs in C, C++ and Fortran at each optimisation level, as they are and with each mistake.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::{Checks, Device, Optimisation, Setup, findings, has_watchpoints};
use crate::project::read_text;

const SOURCES: [&str; 3] = ["mistakes.f90", "mistakes.cpp", "mistakes.c"];
const LEVELS: [Optimisation; 4] = [
    Optimisation::None,
    Optimisation::Light,
    Optimisation::Full,
    Optimisation::Most,
];

struct Mistake<'a> {
    number: &'a str,
    rule: &'a str,
    variable: &'a str,
    /// The line of the directive below its comment.
    line: usize,
}

fn mistakes(text: &str) -> Vec<Mistake<'_>> {
    let lines: Vec<_> = text.lines().collect();
    let marked = text.lines().enumerate().filter_map(|(index, line)| {
        let ["//" | "!", number, rule, variable] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        number.parse::<u8>().ok()?;
        let line = index
            + 1
            + lines[index..]
                .iter()
                .position(|it| it.contains("omp target"))?;
        Some(Mistake {
            number,
            rule,
            variable,
            line,
        })
    });
    marked.collect()
}

fn try_program(setup: &Setup, name: &str, level: Optimisation) -> Result<()> {
    let (source, build) = (
        Path::new("crates/cli/tests/programs").join(name),
        setup.build(Device::Amdgpu, level),
    );
    let output = build.dir()?.join(name.replace('.', "-"));
    let program: PathBuf = match name.ends_with(".f90") {
        true => build.link_fortran(vec![source.clone()], output)?,
        false => build.with_offload_api(std::slice::from_ref(&source), Vec::new(), output)?,
    };
    let run = |number: &str| setup.check(|it| it.arg("--sim").arg(&program).arg(number));
    let correct = run("0")?;
    ensure!(
        correct.output.status.success() && findings(&correct.report).count() == 0,
        "without a mistake: {:#} {:?}",
        correct.report,
        correct.output
    );
    let text = read_text(&source)?;
    let mistakes = mistakes(&text);
    ensure!(
        mistakes.len() >= 3,
        "only {} mistakes are marked",
        mistakes.len()
    );
    for Mistake {
        number,
        rule,
        variable,
        line,
    } in mistakes
    {
        let report = run(number)?.report;
        let found: Vec<_> = findings(&report)
            .map(|it| ["rule", "variable", "construct"].map(|key| it[key].as_str().unwrap_or("")))
            .collect();
        let (place, needs_watchpoints) = (
            format!("{name}:{line}"),
            matches!(rule, "stale-on-host" | "lost-result"),
        );
        ensure!(
            !found.is_empty() && found.iter().all(|it| *it == [rule, variable, &place])
                || needs_watchpoints && !has_watchpoints(&report),
            "mistake {number} gives {found:?}"
        );
        ensure!(
            !report["notes"].to_string().contains("-g"),
            "it asks for -g"
        );
    }
    Ok(())
}

pub fn all(setup: &Setup, checks: &mut Checks) {
    let trials: Vec<_> = SOURCES
        .iter()
        .flat_map(|&name| LEVELS.map(|level| (name, level)))
        .collect();
    let results: Vec<_> = trials
        .par_iter()
        .map(|&(name, level)| try_program(setup, name, level))
        .collect();
    for ((name, level), result) in trials.into_iter().zip(results) {
        checks.check(&format!("{name} at {}", level.flags()[0]), result);
    }
}
