//! Checking an ended case against the lines that it printed.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use rustix::process::Signal;
use serde_json::Value;

/// How a case ended that did not fail.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Passed,
    /// It is for another device, or for more than this one's simulator can do.
    NotApplicable(String),
    /// It needs this, which the machine does not have.
    Lacks(String),
}

/// `scratch` was the case's working directory and its `TMPDIR`.
pub fn judge(output: &Output, scratch: &Path, is_strict: bool) -> Result<Verdict> {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    let said = |word| stdout.lines().any(|line| line == word);
    let reason = |prefix| stdout.lines().find_map(|line| line.strip_prefix(prefix));
    if let Some(why) = reason("failed\t") {
        bail!("{why}");
    }
    ensure!(
        !(is_strict && stderr.contains("-sim: broken rule")),
        "a rule of the driver was broken"
    );
    if let Some(why) = reason("not applicable\t") {
        return Ok(Verdict::NotApplicable(why.into()));
    } else if let Some(what) = reason("lacks\t") {
        return Ok(Verdict::Lacks(what.into()));
    }

    let status = output.status;
    if let Some(wanted) = reason("end\t") {
        let (signal, code) = (status.signal().unwrap_or(0), status.code().unwrap_or(0));
        ensure!(format!("{signal}\t{code}") == wanted, "{status}");
    } else if said("fatal") {
        ensure!(!said("returned"), "the program went on");
        let gave_up = status.signal() == Some(Signal::ABORT.as_raw()) || status.code() == Some(1);
        ensure!(gave_up, "{status}");
    } else {
        ensure!(status.success(), "{status}");
        ensure!(said("returned"), "the process exited before the case ended");
    }

    let is_printed = |pattern| anyhow::Ok(Regex::new(pattern)?.is_match(&stderr));
    for line in stdout.lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["message", text] => ensure!(is_printed(text)?, "no message matches `{text}`"),
            ["no message", text] => ensure!(!is_printed(text)?, "a message matches `{text}`"),
            ["text", text] => ensure!(stderr.contains(text), "no message holds `{text}`"),
            ["no files"] => {
                let left: Vec<_> = fs::read_dir(scratch)?.collect();
                ensure!(left.is_empty(), "it left {left:?}");
            }
            ["rows", count, threads, name, detail] => {
                let found = row_threads(&scratch.join("trace.json"), name, detail)?;
                let (rows, distinct) = (found.len(), BTreeSet::from_iter(&found).len());
                ensure!(
                    rows == count.parse::<usize>()? && [0, distinct].contains(&threads.parse()?),
                    "`{name}` with `{detail}` has {rows} rows from {distinct} threads"
                );
            }
            ["fatal" | "returned"] | ["end", _, _] => {}
            _ => bail!("unexpected output: {line}"),
        }
    }
    Ok(Verdict::Passed)
}

/// The thread of each row of a profile that has this name and detail.
fn row_threads(profile: &Path, name: &str, detail: &str) -> Result<Vec<Option<u64>>> {
    let (name, detail) = (Regex::new(&format!("^{name}$"))?, Regex::new(detail)?);
    let text = fs::read_to_string(profile).context("cannot read the profile")?;
    let profile: Value = serde_json::from_str(&text)?;
    let rows = profile["traceEvents"].as_array().context("no rows")?;
    let matches = |text: &Value, pattern: &Regex| pattern.is_match(text.as_str().unwrap_or(""));
    Ok(rows
        .iter()
        .filter(|row| row["ph"] == "X" && matches(&row["name"], &name))
        .filter(|row| matches(&row["args"]["detail"], &detail))
        .map(|row| row["tid"].as_u64())
        .collect())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn passes(script: &str) -> bool {
        let scratch = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&scratch);
        judge(&command.output().unwrap(), scratch.path(), true)
            .is_ok_and(|it| it == Verdict::Passed)
    }

    #[test]
    fn a_case_must_return_and_exit_cleanly() {
        assert!(passes("echo returned"));
        assert!(!passes("true"));
        assert!(!passes("echo returned; exit 70"));
        assert!(!passes("echo returned; echo hsa-sim: broken rule >&2"));
        assert!(!passes("echo returned; echo cuda-sim: broken rule >&2"));
        assert!(!passes(r"printf 'returned\nnot applicable\twhy\n'"));
    }

    #[test]
    fn a_crash_is_not_the_expected_fatal_error() {
        assert!(passes("echo fatal; kill -ABRT $$"));
        assert!(!passes("echo fatal; kill -SEGV $$"));
        assert!(!passes("echo fatal; echo returned; exit 1"));
    }

    #[test]
    fn an_expected_end_must_be_that_one() {
        assert!(passes(r"printf 'end\t0\t70\n'; exit 70"));
        assert!(passes(r"printf 'end\t11\t0\n'; kill -SEGV $$"));
        assert!(!passes(r"printf 'end\t0\t70\nreturned\n'"));
    }

    #[test]
    fn messages_files_and_rows_are_checked() {
        let trace = r#"echo '{"traceEvents":[{"ph":"X","name":"a","tid":1}]}' >trace.json"#;
        for (expectation, is_met) in [
            (r"message\tab+c", true),
            (r"message\tabc", false),
            (r"no message\tb", false),
            (r"text\tbb", true),
            (r"text\tb+", false),
            ("no files", false),
            (r"rows\t1\t1\ta\t^$", true),
            (r"rows\t2\t0\ta\t^$", false),
            (r"rows\t1\t2\ta\t^$", false),
            (r"rows\t1\t1\ta\tdetail", false),
        ] {
            let script = format!(r"{trace}; echo abbc >&2; printf '{expectation}\nreturned\n'");
            assert_eq!(passes(&script), is_met, "{expectation}");
        }
    }
}
