//! `offload check`.

#[path = "../../check/src/record.rs"]
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::launch::Launch;
use crate::output::{self, printable};
use crate::{child, launch};
use record::{Fact, Finding, Record, Rule};

const CHECKER: &str = "liboffload-check.so";
const FOUND_ERRORS: u8 = 66;
/// What is left without the interpreter.
const UNSEEN_RULES: [Rule; 8] = {
    use Rule::*;
    [
        Overrun,
        StaleOnHost,
        SectionTooLong,
        LostResult,
        LostHostChange,
        NotMapped,
        LeftMapped,
        AllocTooLong,
    ]
};

#[derive(clap::Args)]
pub struct Check {
    /// Make a rule's errors warnings, which leave the status alone
    #[arg(long, value_name = "RULE", value_delimiter = ',', ignore_case = true, value_parser = rule_parser())]
    warn: Vec<Rule>,
    /// Write the findings as JSON
    #[arg(long)]
    json: bool,
    /// Write the findings to this file
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    launch: Launch,
}

fn name_of(rule: Rule) -> String {
    json!(rule).as_str().unwrap_or_default().into()
}

fn rule_parser() -> impl TypedValueParser<Value = Rule> {
    PossibleValuesParser::new(Rule::ALL.map(name_of))
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}

#[derive(Default)]
struct Outcome {
    facts: BTreeSet<Fact>,
    /// In the order in which they were found, with their counts.
    findings: Vec<(Finding, u64)>,
}

impl Check {
    pub fn run(mut self) -> Result<ExitCode> {
        let mut command = self.launch.command()?;
        // Under a launcher every rank has its own `offload check`, with the same options.
        if let Some(rank @ 1..) = offload::profile::rank() {
            self.file
                .iter_mut()
                .for_each(|file| output::tag(file, &format!("rank{rank}")));
        }
        output::check_file(self.file.as_deref())?;
        let dir = tempfile::tempdir().context("cannot make a temporary directory")?;
        launch::preload(command.env(record::DIRECTORY, dir.path()), CHECKER)?;
        let status = child::supervise(command)?;
        let outcome = Outcome::read(dir.path())?;
        drop(dir);
        let text = if self.json {
            output::json_text(&self.as_json(&outcome))
        } else {
            self.as_text(&outcome)?
        };
        output::deliver(text.as_bytes(), self.file.as_deref(), io::stderr())?;
        match self.errors(&outcome) {
            0 => child::end_like(status),
            _ => Ok(FOUND_ERRORS.into()),
        }
    }

    fn severity(&self, rule: Rule) -> &'static str {
        if rule.is_error() && !self.warn.contains(&rule) {
            "error"
        } else {
            "warning"
        }
    }

    fn errors(&self, outcome: &Outcome) -> usize {
        outcome
            .findings
            .iter()
            .filter(|(finding, _)| self.severity(finding.rule) == "error")
            .count()
    }

    fn as_text(&self, outcome: &Outcome) -> Result<String> {
        let mut text = String::new();
        for (finding, count) in &outcome.findings {
            let (severity, rule) = (self.severity(finding.rule), name_of(finding.rule));
            let times = if *count > 1 {
                format!(" ({count} times)")
            } else {
                String::new()
            };
            writeln!(
                text,
                "{severity}[{rule}]: {}{times}\n  {}",
                printable(&finding.message),
                finding.remedy
            )?;
        }
        let counted =
            |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let errors = self.errors(outcome);
        let warnings = outcome.findings.len() - errors;
        let rules = match &outcome.rules()[..] {
            [] => "No rule ran".into(),
            rules if rules == Rule::ALL => "Every rule ran".into(),
            rules => format!(
                "Only these rules ran: {}",
                rules.iter().copied().map(name_of).join(", ")
            ),
        };
        writeln!(
            text,
            "offload check: {}, {}. {rules}.",
            counted(errors, "error"),
            counted(warnings, "warning")
        )?;
        outcome
            .notes(self.launch.sim)
            .iter()
            .try_for_each(|note| writeln!(text, "  {note}"))?;
        Ok(text)
    }

    fn as_json(&self, outcome: &Outcome) -> Value {
        let findings = outcome.findings.iter().map(|(finding, count)| {
            let mut object = json!(finding);
            (object["severity"], object["count"]) =
                (self.severity(finding.rule).into(), json!(count));
            object
        });
        let errors = self.errors(outcome);
        json!({
            "errors": errors,
            "warnings": outcome.findings.len() - errors,
            "findings": findings.collect::<Value>(),
            "rules": outcome.rules(),
            "notes": outcome.notes(self.launch.sim),
        })
    }
}

impl Outcome {
    fn read(dir: &Path) -> Result<Self> {
        let mut files: Vec<_> = fs::read_dir(dir)?
            .map_ok(|entry| entry.path())
            .try_collect()?;
        files.retain(|file| file.extension().is_some_and(|it| it == record::EXTENSION));
        let (mut outcome, mut indices) = (Self::default(), BTreeMap::new());
        for file in files.iter().sorted() {
            let mut findings = Vec::new();
            // A kill can cut the last line short.
            for line in fs::read_to_string(file)?
                .split_inclusive('\n')
                .filter(|line| line.ends_with('\n'))
            {
                match serde_json::from_str(line)? {
                    Record::Fact(fact) => _ = outcome.facts.insert(fact),
                    Record::Finding(finding) => findings.push((finding, 1)),
                    Record::Count(index, count) => {
                        findings.get_mut(index).context("a count has no finding")?.1 = count
                    }
                }
            }
            // One line has several instructions, and runs in several ranks.
            for (it, count) in findings {
                let key = (
                    it.rule,
                    [&it.variable, &it.mapped_at, &it.accessed_at, &it.construct].map(Clone::clone),
                );
                let index = *indices.entry(key).or_insert_with(|| {
                    outcome.findings.push((it, 0));
                    outcome.findings.len() - 1
                });
                outcome.findings[index].1 += count;
            }
        }
        Ok(outcome)
    }

    fn has(&self, fact: Fact) -> bool {
        self.facts.contains(&fact)
    }

    fn rules(&self) -> Vec<Rule> {
        let mut rules = match (self.has(Fact::OpenMp), self.has(Fact::InterpretedKernel)) {
            (true, true) => Rule::ALL.into(),
            (true, false) => UNSEEN_RULES.into(),
            (false, true) => vec![Rule::Overrun, Rule::UnmappedPointer, Rule::UseAfterFree],
            (false, false) if self.has(Fact::RedZones) => vec![Rule::Overrun],
            (false, false) => Vec::new(),
        };
        rules.retain(|&rule| rule != Rule::StaleOnHost || !self.has(Fact::NoWatchpoints));
        rules
    }

    fn notes(&self, has_simulator: bool) -> Vec<&'static str> {
        let (has_started, is_interpreted) =
            (self.has(Fact::Started), self.has(Fact::InterpretedKernel));
        let notes = [
            (
                !has_started,
                "The program did not start the offload library, or it loads another copy through an RPATH.",
            ),
            (
                has_started && !is_interpreted && has_simulator,
                "No kernel ran on the simulated AMD GPU.",
            ),
            (
                has_started && !self.has(Fact::Launch) && !has_simulator,
                "No kernel ran on a device. For a program with a gfx90a image, add --sim.",
            ),
            (
                self.has(Fact::Launch) && !is_interpreted && !has_simulator,
                "No kernel's loads were seen, and stores only near their blocks. Build for gfx90a and add --sim to see them all.",
            ),
            (
                is_interpreted && self.has(Fact::UnseenKernel),
                "Some kernels ran outside the simulated AMD GPU, where their loads are not seen.",
            ),
            (
                self.has(Fact::NoWatchpoints),
                "The system refuses watchpoints, so the host's reads are not seen. See kernel.perf_event_paranoid.",
            ),
            (
                self.has(Fact::NoNames) && !self.findings.is_empty(),
                "Build with -g to see the names of variables, and source lines.",
            ),
            (
                self.has(Fact::TooManyOrigins),
                "Over 32,000 loads gave doubtful values, and later ones were not followed.",
            ),
        ];
        notes
            .into_iter()
            .filter_map(|(applies, note)| applies.then_some(note))
            .collect()
    }
}
