//! The Rust API's public surface, as rustdoc shows it. It is a promise, so no change may slip in.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use regex_lite::Regex;

use crate::process::{CommandExt, cargo};
use crate::project::{Project, files_in, read_text, stem};

const RECORDED: &str = "tests/api/surface.txt";

pub fn document() -> Result<()> {
    let mut command = cargo();
    command.args(["doc", "--no-deps", "--package", "offload"]);
    command.env("RUSTDOCFLAGS", "--deny warnings");
    command.read().map(drop)
}

pub fn compare(project: &Project) -> Result<()> {
    let (present, recorded) = (declarations(project)?, read_text(RECORDED)?);
    let recorded = BTreeSet::from_iter(recorded.lines().map(String::from));
    let copy = project.output_dir("structure")?.join("surface.txt");
    let lines = present.iter().map(|line| format!("{line}\n"));
    fs::write(&copy, String::from_iter(lines))?;

    let removed = recorded.difference(&present).map(|it| format!("- {it}\n"));
    let added = present.difference(&recorded).map(|it| format!("+ {it}\n"));
    let changes = String::from_iter(removed.chain(added));
    ensure!(
        changes.is_empty(),
        "{changes}If that is meant, and breaks no program, copy {} to {RECORDED}",
        copy.display()
    );
    Ok(())
}

/// Each declaration, method and implementation, after the name of its item.
fn declarations(project: &Project) -> Result<BTreeSet<String>> {
    let declaration = Regex::new(r#"(?s)(?:item-decl|code-header)">(.*?)</(?:pre|h3|h4)>"#)?;
    // What the standard library adds differs between its releases.
    let trait_method = Regex::new(r#"(?s)class="[a-z]+ trait-impl">.*?</section>"#)?;
    let incidental = Regex::new(r"\b(Freeze|\w*Unpin|\w*UnwindSafe|Structural\w+) for ")?;
    let markup = Regex::new(r"(?s)<summary.*?</summary>|<[^>]*>")?;

    let mut found = BTreeSet::new();
    for page in files_in(&project.target().join("doc/offload"), "**/*.*.html")? {
        let html = read_text(&page)?;
        let own = html
            .split(r#"<h2 id="blanket-impl"#)
            .next()
            .unwrap_or(&html);
        for parts in declaration.captures_iter(&trait_method.replace_all(own, "")) {
            let text = parts[1].replace("<div", " <div");
            let text = markup.replace_all(&text, "");
            let text = text.replace("&lt;", "<").replace("&gt;", ">");
            let words = Vec::from_iter(text.split_whitespace()).join(" ");
            if !incidental.is_match(&words) {
                found.insert(format!("{}: {}", stem(&page), words.replace("&amp;", "&")));
            }
        }
    }
    Ok(found)
}
