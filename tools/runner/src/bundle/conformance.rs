//! The conformance suite, in both ABIs.

use anyhow::Result;
use runner::STRICT;
use runner::process::CommandExt;

use crate::Session;
use crate::report::Report;

/// These compare clocks or fill the GPU, so another process on it would upset them.
const ALONE: [&str; 2] = ["timing.", "32_bits"];
/// The groups that a quick run leaves out.
const SLOW: [&str; 4] = ["lifecycle.", "property.", "scale.", "sweep."];
/// Where ABI 22 differs most, and all that a quick run tries of it.
const QUICK_22: [&str; 2] = ["event.", "launch."];

pub fn run(session: &Session, report: &mut Report) -> Result<()> {
    for abi in [23, 22] {
        let program = session.layout.suite(abi).join("conformance");
        let names = session.command(&program).arg("--list").read()?;
        let is_in = |name: &str, groups: &[&str]| groups.iter().any(|it| name.contains(it));
        let is_quick = |name: &str| !is_in(name, &SLOW) && (abi == 23 || is_in(name, &QUICK_22));
        let chosen = names
            .lines()
            .filter(|name| session.is_chosen(name) && (!session.options.quick || is_quick(name)));
        let (alone, together): (Vec<_>, Vec<_>) = chosen.partition(|name| is_in(name, &ALONE));
        if alone.len() + together.len() > 0 {
            report.begin(&format!("Conformance, ABI {abi}"))?;
        }
        for (tests, jobs) in [(together, session.jobs()), (alone, 1)] {
            if tests.is_empty() {
                continue;
            }
            let mut suite = session.command(&program);
            suite.arg("--kernels").arg(session.layout.suite_kernels());
            suite.args(["--device", session.gpu.backend.name()]);
            suite.args(["--jobs", &jobs.to_string(), "--filter", &tests.join(",")]);
            suite
                .args(session.options.quick.then_some("--light"))
                .envs(STRICT);
            let mut has_failed = false;
            let status = suite.for_each_line(|line| {
                has_failed |= line.starts_with("FAILED ");
                record(line, report)
            })?;
            if !status.success() && !has_failed {
                report.failed("the suite", &format!("it ended with {status}"))?;
            }
        }
    }
    Ok(())
}

fn record(line: &str, report: &mut Report) -> Result<()> {
    let (word, rest) = line.split_once(' ').unwrap_or_default();
    let (name, why) = rest.split_once(": ").unwrap_or((rest, ""));
    match word {
        "ok" => report.passed(name),
        "n/a" => report.not_run(name, why),
        "FAILED" => report.failed(name, why),
        _ => report.say(&format!("    {line}")),
    }
}
