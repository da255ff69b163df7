//! Turning a page of the manual into the script that a reader would type.

use anyhow::{Result, bail, ensure};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// Starts the comment that exempts the next block. A reason must follow.
const EXEMPTION: &str = "<!-- not run:";
/// Any other block is refused, so that commands cannot escape under another name.
const NOT_COMMANDS: [&str; 9] = [
    "c", "cmake", "cpp", "json", "mermaid", "ron", "rust", "text", "toml",
];

#[derive(Debug, Default, PartialEq)]
pub struct Script {
    /// Each command is on the line that it has in the page.
    pub text: String,
    /// The line of each block that is left out, and why it is.
    pub exemptions: Vec<(usize, String)>,
}

impl Script {
    /// Takes all of each `sh` block, and the lines after a `$ ` in each `console` block.
    pub fn of(page: &str) -> Result<Self> {
        let lines: Vec<_> = page.lines().collect();
        let mut commands = vec![""; lines.len()];
        let mut exemptions = Vec::new();
        for (event, bytes) in Parser::new(page).into_offset_iter() {
            let Event::Start(Tag::CodeBlock(kind)) = event else {
                continue;
            };
            let fence = page[..bytes.start].matches('\n').count();
            let body = fence + 1..fence + page[bytes].lines().count() - 1;
            let language = match &kind {
                CodeBlockKind::Fenced(info) => info.split(',').next().unwrap_or(""),
                CodeBlockKind::Indented => "",
            };
            let prompt = match language {
                "sh" => "",
                "console" => "$ ",
                _ if NOT_COMMANDS.contains(&language) => continue,
                _ => bail!(
                    "line {}: call the block sh, console or one of {NOT_COMMANDS:?}",
                    fence + 1
                ),
            };
            if let Some(rest) = lines[fence.saturating_sub(1)].strip_prefix(EXEMPTION) {
                let reason = rest.strip_suffix("-->").unwrap_or("").trim();
                ensure!(!reason.is_empty(), "line {fence}: say why it is not run");
                exemptions.push((fence + 1, reason.to_owned()));
                continue;
            }
            for index in body {
                let line = lines[index].trim_start();
                commands[index] = line.strip_prefix(prompt).unwrap_or("");
            }
        }
        let marks = lines.iter().filter(|line| line.starts_with(EXEMPTION));
        ensure!(
            marks.count() == exemptions.len(),
            "a `{EXEMPTION}` is not on the line before a block of commands"
        );
        let text = commands.join("\n").trim_end().to_owned();
        Ok(Self { text, exemptions })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_commands_on_their_lines_and_nothing_else() -> Result<()> {
        let page = "a\n```sh\none\n```\n```c\nint x;\n```\n```console\n$ two\noutput\n```\n";
        assert_eq!(Script::of(page)?.text, "\n\none\n\n\n\n\n\ntwo");
        Ok(())
    }

    #[test]
    fn leaves_out_a_block_that_has_a_reason() -> Result<()> {
        let script = Script::of("<!-- not run: slow -->\n```sh\none\n```\n")?;
        assert_eq!(script.text, "");
        assert_eq!(script.exemptions, [(2, "slow".into())]);
        Ok(())
    }

    #[test]
    fn refuses_what_would_hide_commands() {
        for (page, complaint) in [
            ("<!-- not run: -->\n```sh\none\n```\n", "say why"),
            ("<!-- not run: slow -->\n\n```sh\none\n```\n", "line before"),
            ("```bash\none\n```\n", "call the block"),
            ("```\none\n```\n", "call the block"),
            ("a\n\n    one\n", "call the block"),
        ] {
            let error = Script::of(page).unwrap_err().to_string();
            assert!(error.contains(complaint), "{page:?} gave {error}");
        }
    }
}
