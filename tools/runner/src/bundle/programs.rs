//! Times steps of whole programs, beside LLVM's libraries if they are there.

use std::path::PathBuf;

use anyhow::Result;
use runner::process::CommandExt;
use runner::steps::WORKLOADS;

use crate::Session;
use crate::benchmark::{llvm_dir, rounds};
use crate::report::Report;

pub fn run(session: &Session, report: &mut Report) -> Result<()> {
    let mut workloads = Vec::from(WORKLOADS);
    workloads.retain(|(name, _)| session.is_chosen(name));
    if workloads.is_empty() {
        return Ok(());
    }
    let (_, llvm_dir) = (session.image()?, llvm_dir(session)?);
    report.begin("Whole programs")?;
    let mut table =
        "\n| Step | LLVM 22, µs | This library, µs | Ratio |\n|---|--:|--:|--:|".to_owned();
    for (name, about) in workloads {
        let ours = match time(session, name, None) {
            Ok(time) => report.passed(name).map(|()| time)?,
            Err(error) => {
                report.failed(name, &format!("{error:#}"))?;
                continue;
            }
        };
        table += &match llvm_dir.as_ref().map(|dir| time(session, name, Some(dir))) {
            Some(Ok(llvm)) => format!("\n| {about} | {llvm:.1} | {ours:.1} | {:.2} |", llvm / ours),
            Some(Err(_)) => format!("\n| {about} | failed | {ours:.1} | |"),
            None => format!("\n| {about} | | {ours:.1} | |"),
        };
    }
    if session.gpu.is_simulated {
        report
            .say("\nThe simulator executes nothing here, so these are not the times of a GPU.")?;
    }
    report.say(&table)
}

fn time(session: &Session, workload: &str, llvm_dir: Option<&PathBuf>) -> Result<f64> {
    let search_path = Vec::from_iter(llvm_dir.into_iter().chain(&session.search_path).cloned());
    let check = if session.gpu.is_simulated {
        "unchecked"
    } else {
        "checked"
    };
    let output = session
        .command(session.layout.steps(session.gpu.backend.name()))
        .load_from(&search_path)
        .envs([("CUDA_SIM_EXECUTE", "0"), ("HSA_SIM_EXECUTE", "0")])
        .env("OMP_TARGET_OFFLOAD", "mandatory")
        .args([workload, &rounds(session).to_string(), check])
        .read()?;
    Ok(output.trim().parse()?)
}
