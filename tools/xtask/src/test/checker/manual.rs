//! Each wrong program of `docs/check.md` gives the message that the page shows.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::{Checks, Device, Optimisation, Setup, findings, has_watchpoints};
use crate::project::read_text;

const START: &str = "#include <stdio.h>
#include <stdlib.h>
int main(void) {
  double *a = malloc(8 * sizeof *a), *b = malloc(8 * sizeof *b);
  volatile double x = 0;
  for (int i = 0; i < 8; i++)
    a[i] = b[i] = 1;
#line 1 \"wrong.c\"
";
const END: &str = "printf(\"%g %p %p\\n\", x, (void *)a, (void *)b);\n}\n";
/// Those that the host device shows too.
const UNSEEN: [&str; 8] = [
    "overrun",
    "stale-on-host",
    "section-too-long",
    "lost-result",
    "lost-host-change",
    "not-mapped",
    "left-mapped",
    "alloc-too-long",
];

fn block<'a>(section: &'a str, language: &str) -> Result<&'a str> {
    let rest = section
        .split_once(&format!("```{language}\n"))
        .with_context(|| format!("no {language} block"))?;
    Ok(rest
        .1
        .split_once("```")
        .context("the block does not end")?
        .0)
}

/// Addresses differ from run to run, and the page wraps its lines.
fn words(text: &str) -> Vec<&str> {
    text.split_whitespace()
        .filter(|word| !word.starts_with("0x"))
        .collect()
}

fn try_rule(
    setup: &Setup,
    rule: &str,
    section: &str,
    device: Device,
    optimisation: Optimisation,
) -> Result<()> {
    let program = setup.compile(
        rule,
        &[START, block(section, "c")?, END].concat(),
        device,
        optimisation,
    )?;
    let checked = setup.check(|it| {
        it.args((device == Device::Amdgpu).then_some("--sim"))
            .arg(program)
    })?;
    if rule == "stale-on-host" && !has_watchpoints(&checked.report) {
        return Ok(());
    }
    let [finding] = findings(&checked.report).collect::<Vec<_>>()[..] else {
        anyhow::bail!("the report is {:#}", checked.report);
    };
    let text = |key: &str| finding[key].as_str().unwrap_or("");
    let shown = format!(
        "{}[{}]: {} {}",
        text("severity"),
        text("rule"),
        text("message"),
        text("remedy")
    );
    let expected = block(section, "text")?;
    let is_as_shown = match (device, optimisation) {
        (Device::Amdgpu, Optimisation::Full) => words(&shown) == words(expected),
        _ => words(&shown)[..2] == words(expected)[..2],
    };
    ensure!(
        is_as_shown && text("rule") == rule,
        "the finding is {shown}"
    );
    let status = if text("severity") == "error" { 66 } else { 0 };
    ensure!(
        checked.output.status.code() == Some(status),
        "{:?}",
        checked.output
    );
    Ok(())
}

pub fn all(setup: &Setup, checks: &mut Checks) -> Result<()> {
    let (page, mut trials) = (read_text("docs/check.md")?, Vec::new());
    for (rule, section) in page
        .split("\n### ")
        .skip(1)
        .filter_map(|it| it.split_once('\n'))
    {
        trials.extend(
            [Optimisation::Full, Optimisation::None].map(|it| (rule, section, Device::Amdgpu, it)),
        );
        trials.extend(UNSEEN.contains(&rule).then_some((
            rule,
            section,
            Device::Host,
            Optimisation::Full,
        )));
    }
    let results: Vec<_> = trials
        .par_iter()
        .map(|&(rule, section, device, level)| try_rule(setup, rule, section, device, level))
        .collect();
    for ((rule, _, device, level), result) in trials.into_iter().zip(results) {
        checks.check(
            &format!("{rule} on {} at {}", device.name(), level.flags()[0]),
            result,
        );
    }
    Ok(())
}
