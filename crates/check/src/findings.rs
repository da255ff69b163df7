//! Writes each finding down at once, so that it outlives a crash, and counts its repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;
use std::{env, process};

use crate::blocks::{Kind, Subject};
use crate::lock;
use crate::record::{DIRECTORY, EXTENSION, Fact, Finding, Record, Rule};

/// The rule, the variable, where it was mapped, the instruction and the construct.
type Key = (Rule, Option<String>, Option<String>, usize, Option<String>);

/// Each one's index in the file, and its count.
static FINDINGS: Mutex<BTreeMap<Key, (usize, u64)>> = Mutex::new(BTreeMap::new());
/// Describing a finding may add one.
static FACTS: Mutex<BTreeSet<Fact>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The address of the instruction, or 0.
    pub code: usize,
    pub construct: Option<&'a str>,
}

pub fn own_file(extension: &str) -> Option<PathBuf> {
    // After an `exec`, the process has the same id.
    static STEM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let time = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        Some(PathBuf::from(env::var_os(DIRECTORY)?).join(format!("{time}-{}", process::id())))
    });
    Some(STEM.as_ref()?.with_extension(extension))
}

fn write(record: &Record) {
    let Some(path) = own_file(EXTENSION) else {
        return;
    };
    let line = serde_json::to_string(record).expect("it has only text and numbers") + "\n";
    let file = File::options().create(true).append(true).open(&path);
    if let Err(cause) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        eprintln!("offload check: cannot write {}: {cause}", path.display());
        process::abort();
    }
}

pub fn note(fact: Fact) {
    if lock(&FACTS).insert(fact) {
        write(&Record::Fact(fact));
    }
}

/// ` at file:line`, if that is known.
pub fn at(place: &Option<String>) -> String {
    place
        .as_ref()
        .map_or(String::new(), |place| format!(" at {place}"))
}

/// The first time, `describe` fills in the rest. It returns what follows the subject in the
/// sentence, and the remedy.
pub fn report(
    rule: Rule,
    subject: &Subject,
    site: Site,
    describe: impl FnOnce(&mut Finding) -> (String, &'static str),
) {
    let (variable, mapped_at, construct) = (
        subject.variable.clone(),
        subject.place.clone(),
        site.construct.map(String::from),
    );
    let key = (
        rule,
        variable.clone(),
        mapped_at.clone(),
        site.code,
        construct.clone(),
    );
    let findings = &mut *lock(&FINDINGS);
    if let Some((index, count)) = findings.get_mut(&key) {
        *count += 1;
        if count.is_power_of_two() {
            write(&Record::Count(*index, *count));
        }
        return;
    }
    findings.insert(key, (findings.len(), 1));
    let (message, remedy) = (String::new(), String::new());
    let mut finding = Finding {
        rule,
        message,
        remedy,
        variable,
        offset: None,
        accessed_at: None,
        mapped_at,
        construct,
    };
    let (predicate, remedy) = describe(&mut finding);
    let could_be_named = match subject.kind {
        Kind::Mapping => true,
        Kind::Unmapped => finding.accessed_at.is_none(),
        _ => false,
    };
    if could_be_named && subject.variable.is_none() {
        note(Fact::NoNames);
    }
    (finding.message, finding.remedy) = (format!("{subject} {predicate}."), remedy.into());
    write(&Record::Finding(finding));
}

pub fn write_counts() {
    for &(index, count) in lock(&FINDINGS)
        .values()
        .filter(|it| !it.1.is_power_of_two())
    {
        write(&Record::Count(index, count));
    }
}
