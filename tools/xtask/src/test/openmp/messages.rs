//! The lines that users' scripts match, compared with those that LLVM's library prints.

use std::path::Path;

use anyhow::{Result, ensure};
use regex_lite::Regex;

use super::{Context, Outcome, build, runner};
use crate::install::{Abi, Library};
use crate::openmp::programs::Device;
use crate::process::{CommandExt, wrapped};

/// How many errors `standalone/narrated.c` can make.
const ERRORS: usize = 5;
/// Every topic but the table, with which LLVM hangs on an error.
const TOPICS_FOR_ERRORS: &str = "123";
/// LLVM's advice, and our own explanation.
const OWN_LINES: &str = r"(?m)^(omptarget error: Consult|narrated\.c:\S+ omptarget error:).*\n";

pub fn compare(context: &Context, outcome: &mut Outcome, device: Device) -> Result<()> {
    let (llvm, ours) = (Library::llvm(), context.library(Abi::V22)?);
    let program = build(context, Abi::V22, device, &llvm).standalone("narrated", "", [&[]; 2])?;
    let errors = (0..ERRORS).map(|error| (TOPICS_FOR_ERRORS, Some(error.to_string())));
    for (topics, error) in [("-1", None)].into_iter().chain(errors) {
        let printed = |library| printed(context, &program, library, topics, error.as_deref());
        let name = format!(
            "messages are LLVM's on {}, with error {error:?}",
            device.name()
        );
        outcome.check(&name, agree(&printed(&llvm)?, &printed(&ours)?));
    }
    Ok(())
}

/// Standard error and then standard output, without addresses.
fn printed(
    context: &Context,
    program: &Path,
    library: &Library,
    topics: &str,
    error: Option<&str>,
) -> Result<String> {
    let mut command = wrapped(&["timeout", "20"], program);
    command.load_from(&runner(context, library, false)?.search_path);
    let output = command
        .env("LIBOMPTARGET_INFO", topics)
        .args(error)
        .output()?;
    let text = String::from_utf8([output.stderr, b"stdout:\n".into(), output.stdout].concat())?;
    let text = Regex::new(OWN_LINES)?.replace_all(&text, "");
    Ok(Regex::new("0x[0-9a-f]{16}")?
        .replace_all(&text, "ADDRESS")
        .into())
}

fn agree(llvm: &str, ours: &str) -> Result<()> {
    ensure!(
        llvm.contains("Creating new map entry"),
        "LLVM printed only\n{llvm}"
    );
    let mut pairs = llvm.lines().zip(ours.lines()).enumerate();
    if let Some((index, (wanted, got))) = pairs.find(|(_, (wanted, got))| wanted != got) {
        anyhow::bail!(
            "line {} differs\n  LLVM: {wanted}\n  ours: {got}",
            index + 1
        );
    }
    ensure!(llvm == ours, "one library printed more lines");
    Ok(())
}
