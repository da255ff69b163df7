//! The lines that users' scripts match, compared with those that LLVM's library prints.

use std::path::Path;

use anyhow::{Result, ensure};
use regex_lite::Regex;

use super::{Context, Group, build, runner};
use crate::install::{Abi, Library};
use crate::openmp::programs::Device;
use crate::process::{CommandExt, wrapped};

/// How many errors `standalone/narrated.c` can make.
const ERRORS: usize = 5;
/// Every topic but the table, with which LLVM hangs on an error.
const TOPICS_FOR_ERRORS: &str = "123";
/// LLVM's advice, and our own explanation.
const OWN_LINES: &str = r"(?m)^(omptarget error: Consult|narrated\.c:\S+ omptarget error:).*\n";

pub fn group(device: Device) -> Group {
    let name = format!("llvm::messages::{}", device.name());
    Group::new(name, move |context, prefix| {
        let llvm = Library::llvm();
        let program =
            build(context, Abi::V22, device, &llvm)?.standalone("narrated", "", [&[]; 2])?;
        let errors = (0..ERRORS).map(|error| (TOPICS_FOR_ERRORS, Some(error.to_string())));
        let trial = |(topics, error): (&'static str, Option<String>)| {
            let name = format!("{prefix}error_{}", error.as_deref().unwrap_or("none"));
            let program = program.clone();
            testing::test(name, move || {
                let printed =
                    |library| printed(context, &program, library, topics, error.as_deref());
                let (llvm, ours) = (Library::llvm(), context.library(Abi::V22)?);
                agree(&printed(&llvm)?, &printed(&ours)?, "Creating new map entry")
            })
        };
        // Built now, since the tests run at the same time.
        runner(context, &context.library(Abi::V22)?, false)?;
        Ok([("-1", None)]
            .into_iter()
            .chain(errors)
            .map(trial)
            .collect())
    })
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

/// `witness` shows that LLVM's text is worth comparing with.
pub fn agree(llvm: &str, ours: &str, witness: &str) -> Result<()> {
    ensure!(
        llvm.contains(witness),
        "LLVM printed only
{llvm}"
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
