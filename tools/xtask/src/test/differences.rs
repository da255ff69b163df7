//! `conformance/differences.md`, which lists the tests behind each row of the compatibility pages.

use std::{env, fs};

use anyhow::{Result, ensure};

use super::{Group, lists};
use crate::project::read_text;

const GENERATED: &str = "conformance/differences.md";
/// With this set, the test rewrites the page.
const REWRITE: &str = "REWRITE_DIFFERENCES";
const INTRODUCTION: &str = "\
# The tests behind each difference from LLVM

LLVM 22 fails these, and this library passes them. The page is generated from the two `llvm-22-failures.txt`.
";

pub fn groups() -> Vec<Group> {
    let test = Group::single("differences::are_in_the_manual_and_listed", |_| {
        let page = generate()?;
        if env::var_os(REWRITE).is_some() {
            fs::write(GENERATED, &page)?;
        }
        let is_current = read_text(GENERATED)? == page;
        ensure!(
            is_current,
            "run this with {REWRITE}=1 to update {GENERATED}"
        );
        Ok(())
    });
    vec![test]
}

fn generate() -> Result<String> {
    let mut page = INTRODUCTION.to_owned();
    for (title, suite, manual) in [
        ("The C API", "suite", "docs/compatibility.md"),
        ("OpenMP", "openmp", "docs/compatibility-openmp.md"),
    ] {
        page += &format!("\n## [{title}](../{manual})\n\n| Case | Tests |\n|---|---|\n");
        let lines = lists::read(&format!("conformance/{suite}/llvm-22-failures.txt"))?;
        let text = read_text(manual)?;
        for row in lines.chunk_by(|a, b| a.heading == b.heading) {
            let case = &row[0].heading;
            let is_there = text.contains(&format!("\n| {case} |"));
            ensure!(is_there, "{manual} has no row for {case:?}");
            let mut names: Vec<_> = row.iter().map(|line| format!("`{}`", line.name)).collect();
            names.dedup();
            page += &format!("| {case} | {} |\n", names.join(", "));
        }
    }
    Ok(page)
}
