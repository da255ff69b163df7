//! What a call costs on AMD's own runtime, with that runtime's instructions included.

use anyhow::Result;

use super::cases::CASES;
use super::program::Program;
use super::{Subjects, listed};
use crate::install::Abi;
use crate::rocr;

/// A host function's count depends on the scheduler.
const LEFT_OUT: &str = "host-function";

pub fn print(subjects: &Subjects) -> Result<()> {
    let [llvm, ours] = &subjects.both;
    let hip = subjects.with_hip.then(|| {
        let prefix = rocr::fetch_hip(subjects.project)?;
        Program::build_on_hip(subjects.project, &subjects.library, &prefix)
    });
    let hip = hip.transpose()?;
    println!("\nInstructions include ROCr's, and leave out its waiting.\n");
    println!(
        "| Per operation | HIP | LLVM 22 | ABI 22 | ABI 23 | AQL packets | SDMA packets | Ioctls |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for case in CASES {
        if case.abi != Abi::V22 || case.operation.starts_with(LEFT_OUT) {
            continue;
        }
        let count = |program: &Program| program.counts_and_sample(case.operation);
        let on_hip = hip.as_ref().map(count).transpose()?;
        let (on_llvm, on_23, on_22) = (count(llvm)?, count(&subjects.ours_23)?, count(ours)?);
        let (theirs, ours) = (on_llvm.1, on_22.1);
        println!(
            "| {} | {} | {:.0} | {:.0} | {:.0} | {} | {} | {} |",
            case.about,
            on_hip.map_or("".into(), |it| format!("{:.0}", it.0.instructions)),
            on_llvm.0.instructions,
            on_22.0.instructions,
            on_23.0.instructions,
            listed(&[theirs.packets, ours.packets], 1),
            listed(&[theirs.sdma_packets, ours.sdma_packets], 1),
            listed(&[theirs.ioctls, ours.ioctls], 1),
        );
    }
    Ok(())
}
