//! The lists of cases that are expected to fail or not to apply.

use anyhow::{Context, Result};

use crate::project::read_text;

/// The devices that a line can name, in the order in which it does. `amdgpu` stands for the next
/// two: that GPU on the simulated HSA runtime, and on AMD's own.
const DEVICES: [&str; 5] = ["host", "amdgpu", "hsa", "rocr", "cuda"];

/// `NAME [host] [amdgpu] [hsa] [rocr] [cuda] [hangs] [timing] REASON`, where every mark is optional.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub name: String,
    /// None stands for all.
    pub devices: Vec<&'static str>,
    pub hangs: bool,
    /// Whether it may pass.
    pub depends_on_timing: bool,
    pub reason: String,
    /// The latest `## ` line above it.
    pub heading: String,
}

impl Line {
    fn parse(line: &str, heading: &str) -> Option<Self> {
        let (name, mut rest) = line.split_once(' ')?;
        let mut take = |mark: &str| {
            let after = rest.strip_prefix(&format!("[{mark}] "));
            after.inspect(|after| rest = after).is_some()
        };
        let line = Self {
            name: name.into(),
            devices: DEVICES.into_iter().filter(|device| take(device)).collect(),
            hangs: take("hangs"),
            depends_on_timing: take("timing"),
            reason: rest.into(),
            heading: heading.into(),
        };
        (!line.reason.starts_with('[')).then_some(line)
    }

    /// As a device, `amdgpu` is on the simulated runtime.
    pub fn is_on(&self, device: &str) -> bool {
        let marks = match device {
            "amdgpu" => ["amdgpu", "hsa"],
            "rocr" => ["amdgpu", "rocr"],
            other => [other; 2],
        };
        self.devices.is_empty() || marks.iter().any(|mark| self.devices.contains(mark))
    }
}

pub fn read(path: &str) -> Result<Vec<Line>> {
    let (text, mut heading, mut lines) = (read_text(path)?, "", Vec::new());
    for line in text.lines().map(str::trim) {
        if let Some(new) = line.strip_prefix("## ") {
            heading = new;
        } else if !line.is_empty() && !line.starts_with('#') {
            let parsed = Line::parse(line, heading);
            lines.push(parsed.with_context(|| format!("{path}: cannot read {line:?}"))?);
        }
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::Line;

    #[test]
    fn marks_are_optional_but_have_an_order() {
        let line = Line::parse("a.b [host] [cuda] [timing] it races", "").unwrap();
        assert!(line.is_on("cuda") && !line.is_on("amdgpu"));
        assert!(line.depends_on_timing && !line.hangs && line.reason == "it races");
        assert!(Line::parse("a.b why", "").unwrap().is_on("amdgpu"));
        assert_eq!(Line::parse("a.b [cuda] [host] why", ""), None);
        assert_eq!(Line::parse("a.b", ""), None);
        let on_amd = |line| ["amdgpu", "rocr"].map(|it| Line::parse(line, "").unwrap().is_on(it));
        assert_eq!(on_amd("a.b [amdgpu] why"), [true, true]);
        assert_eq!(on_amd("a.b [hsa] why"), [true, false]);
        assert_eq!(on_amd("a.b [rocr] why"), [false, true]);
    }
}
