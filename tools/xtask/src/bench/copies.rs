//! What staging adds to a large copy from or to pageable memory.

use anyhow::Result;

use super::program::Program;
use super::{Subjects, sorted_rounds};

const ROUNDS: usize = 5;
const COPIES: u32 = 4;

pub fn print(subjects: &Subjects) -> Result<()> {
    println!("\nOur copies of 64 MiB, as the best of {ROUNDS} rounds.");
    println!("Staging is the pageable copy with a driver that moves nothing.");
    println!(
        "Overlap is the share of pieces whose staging starts while a transfer is unfinished.\n"
    );
    println!("| Copy | `memcpy`, ms | Staging, ms | Pinned, ms | Pageable, ms | Overlap, % |");
    println!("|---|--:|--:|--:|--:|--:|");
    for direction in ["upload", "download"] {
        let [memcpy, staging, pinned, pageable] = measure(subjects.ours(), direction)?;
        let executing = subjects.ours().executing();
        let overlap = 100.0 * executing.overlap(&format!("{direction}-pageable"))?;
        println!(
            "| {direction} | {memcpy:.1} | {staging:.1} | {pinned:.1} | {pageable:.1} | {overlap:.0} |"
        );
    }
    Ok(())
}

fn measure(program: &Program, direction: &str) -> Result<[f64; 4]> {
    let executing = program.executing();
    let runs = [
        (program, "memcpy".to_owned()),
        (program, format!("{direction}-pageable")),
        (&executing, format!("{direction}-pinned")),
        (&executing, format!("{direction}-pageable")),
    ];
    let times = sorted_rounds(&runs, ROUNDS, |(program, operation)| {
        Ok(program.sample(operation, COPIES)?.nanoseconds / 1e6)
    })?;
    Ok([0, 1, 2, 3].map(|run| times[run][0]))
}
