//! Edits a program as `offload profile --advice` says, and runs it again.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Setup, build_for_host, fields, same};
use crate::project::read_text;

const SOURCE: &str = "conformance/openmp/standalone/advised.c";

/// Each of the four kinds, with its variable and the copies that it saves.
fn expected() -> Value {
    json!([
        ["constant[0:N]", 3],
        ["input[0:N]", 4],
        ["settled[0:N]", 4],
        ["watched[0:N]", 3]
    ])
}

fn number(line: &str) -> Result<usize> {
    let (_, number) = line.rsplit_once(':').context("no line")?;
    Ok(number.parse::<usize>()? - 1)
}

/// Adds to lines and empties them, so that their numbers stay.
fn follow(lines: &mut [String], advice: &Value) -> Result<()> {
    let text = |key: &str| {
        advice[key]
            .as_str()
            .with_context(|| format!("{advice} has no {key}"))
    };
    let (remedy, at) = (text("remedy")?, number(text("line")?)?);
    ensure!(remedy.starts_with("In this run"), "{remedy}");
    match &remedy.split('`').collect::<Vec<_>>()[..] {
        [only] if only.ends_with("remove it") => lines[at].clear(),
        [start, clause, ""] if start.ends_with("use ") => {
            lines[at] = format!("#pragma omp target {clause}")
        }
        [start, data, updates @ ..] if start.contains("enclose") => {
            let repeat = lines[..at]
                .iter()
                .rposition(|line| line.contains("REPEAT"))
                .context("no loop")?;
            lines[repeat].insert_str(0, &format!("#pragma omp {data}\n"));
            for update in updates[1..].chunks(2) {
                let body = number(update[1].split(',').next().unwrap_or(""))? + 1;
                lines[body] += &format!("\n#pragma omp {}", update[0]);
            }
        }
        _ => bail!("cannot follow: {remedy}"),
    }
    Ok(())
}

fn bytes(table: &Value) -> u64 {
    let rows = table.as_array().into_iter().flatten();
    rows.filter_map(|row| row["bytes"].as_u64()).sum()
}

pub fn applied(setup: &Setup, dir: &Path) -> Result<()> {
    let run = |name, text: &str| {
        let program = build_for_host(dir, name, text)?;
        let (output, report) = setup.profile(dir, |it| it.arg("--advice").arg(program))?;
        ensure!(output.status.success(), "{output:?}");
        Ok((String::from_utf8(output.stdout)?, report))
    };
    let text = read_text(SOURCE)?;
    let (result, before) = run("before", &text)?;
    same(
        fields(&before["advice"], &["variable", "count"]),
        expected(),
    )?;

    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    for advice in before["advice"].as_array().into_iter().flatten() {
        follow(&mut lines, advice)?;
    }
    let (new_result, after) = run("after", &lines.join("\n"))?;
    let saved = bytes(&before["transfers"]) - bytes(&after["transfers"]);
    same(
        json!([new_result, saved, after["advice"]]),
        json!([result, bytes(&before["advice"]), []]),
    )
}

pub fn on_a_gpu(setup: &Setup, dir: &Path) -> Result<()> {
    let (_, report) =
        setup.profile(dir, |it| it.args(["--sim", "--advice"]).arg(&setup.advised))?;
    same(
        fields(&report["advice"], &["variable", "count"]),
        expected(),
    )?;
    let remedies = fields(&report["advice"], &["remedy"]).to_string();
    ensure!(
        remedies.matches("same if clause").count() == 1,
        "{remedies}"
    );
    let (_, plain) = setup.profile(dir, |it| it.arg("--sim").arg(&setup.advised))?;
    let copies = |report: &Value| fields(&report["transfers"], &["name", "count", "bytes"]);
    same(
        json!([copies(&plain), plain["advice"]]),
        json!([copies(&report), []]),
    )
}
