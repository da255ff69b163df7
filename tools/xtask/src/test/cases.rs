//! Makes a test of each case of some C programs, and holds its verdict to the lists.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use runner::cases::{Case, Runner, Verdict};
use testing::{Completion, Lacking, Trial};

use super::lists::{self, Line};

/// For a case that is listed as hanging.
const HANG_SECONDS: u32 = 2;
/// LLVM breaks this rule of the simulated CUDA driver in whichever case starts a thread with a launch.
const LLVM_LACKS_CONTEXT: &str = "launch_kernel needs a current context";
/// The two reasons that come from how the C suite is run, rather than from its device.
const TOO_LARGE: &str = "too large for --light";
const ONE_VENDOR: &str = "needs an AMD and an NVIDIA GPU";

/// What the programs run on.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// Our library, in the configuration that the list of inapplicable cases describes exactly.
    Pinned,
    /// Ours in another one, where a listed case may apply after all.
    Ours,
    /// Likewise, with a GPU of each vendor.
    OursWithBothVendors,
    Llvm,
}

#[derive(Default)]
pub struct Expectations {
    device: &'static str,
    subject: Option<Subject>,
    not_applicable: Vec<Line>,
    failures: Vec<Line>,
}

impl Expectations {
    /// From the lists in `conformance/SUITE`.
    pub fn read(suite: &str, device: &'static str, subject: Subject) -> Result<Self> {
        let read = |name| {
            let mut lines = lists::read(&format!("conformance/{suite}/{name}.txt"))?;
            lines.retain(|line| line.is_on(device));
            anyhow::Ok(lines)
        };
        Ok(Self {
            device,
            subject: Some(subject),
            not_applicable: read("not-applicable")?,
            failures: match subject {
                Subject::Llvm => read("llvm-22-failures")?,
                _ => Vec::new(),
            },
        })
    }

    fn failure(&self, name: &str) -> Option<&Line> {
        self.failures.iter().find(|line| line.name == name)
    }

    fn judge(&self, name: &str, verdict: Result<Verdict>) -> Result<Completion> {
        let pinned = self.not_applicable.iter().find(|line| line.name == name);
        let is_llvm = self.subject == Some(Subject::Llvm);
        match (verdict, self.failure(name)) {
            (Err(_), Some(_)) => {}
            (Err(error), None) if is_llvm && error.to_string().contains(LLVM_LACKS_CONTEXT) => {}
            (Err(error), None) => return Err(error),
            (Ok(Verdict::Lacks(what)), _) => bail!(Lacking(what)),
            (Ok(Verdict::NotApplicable(why)), _) => {
                let is_expected = match self.subject {
                    Some(Subject::OursWithBothVendors) if why == ONE_VENDOR => false,
                    _ => is_llvm || why == TOO_LARGE || pinned.is_some_and(|it| it.reason == why),
                };
                ensure!(
                    is_expected,
                    "not-applicable.txt lacks: {name} [{}] {why}",
                    self.device
                );
                return Ok(Completion::ignored_with(why));
            }
            (Ok(Verdict::Passed), listed) => {
                let may_pass = listed.is_none_or(|line| line.depends_on_timing);
                ensure!(may_pass, "it passes, but llvm-22-failures.txt lists it");
                // So nothing that works on LLVM's library can be left out for ours.
                let is_exact = is_llvm || self.subject == Some(Subject::Pinned);
                ensure!(
                    !(is_exact && pinned.is_some()),
                    "it passes, but not-applicable.txt lists it"
                );
            }
        }
        Ok(Completion::Completed)
    }

    fn check_names(&self, cases: &[Case]) -> Result<()> {
        let lines = match self.subject {
            Some(Subject::Pinned) => &self.not_applicable,
            _ => &self.failures,
        };
        for Line { name, .. } in lines {
            let exists = cases.iter().any(|case| case.name == *name);
            ensure!(exists, "{name} is listed, but there is no such case");
        }
        Ok(())
    }
}

/// A test for each wanted case of the programs.
pub fn trials(
    prefix: &str,
    runner: Runner,
    programs: &[PathBuf],
    expectations: Expectations,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Trial>> {
    let mut cases = Vec::new();
    for program in programs {
        cases.extend(runner.cases(program)?);
    }
    expectations.check_names(&cases)?;
    cases.retain(|case| is_wanted(&case.name));
    ensure!(!cases.is_empty(), "no case is left");
    let expectations = Arc::new(expectations);
    let trial = |case: Case| {
        let (mut runner, expectations) = (runner.clone(), Arc::clone(&expectations));
        if expectations.failure(&case.name).is_some_and(|it| it.hangs) {
            runner.seconds = HANG_SECONDS;
        }
        testing::trial(format!("{prefix}{}", case.name), move || {
            expectations.judge(&case.name, runner.run(&case))
        })
    };
    Ok(cases.into_iter().map(trial).collect())
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    fn accepts(subject: Subject, name: &str, verdict: Result<Verdict>) -> bool {
        let line = |name: &str| Line {
            name: name.into(),
            devices: Vec::new(),
            hangs: false,
            depends_on_timing: false,
            reason: "why".into(),
            heading: String::new(),
        };
        let expectations = Expectations {
            device: "host",
            subject: Some(subject),
            not_applicable: vec![line("pinned")],
            failures: Vec::from_iter((subject == Subject::Llvm).then(|| line("known"))),
        };
        expectations.judge(name, verdict).is_ok()
    }

    #[test]
    fn a_case_is_left_out_only_as_it_is_listed() {
        let left_out = |why: &str| Ok(Verdict::NotApplicable(why.into()));
        assert!(accepts(Subject::Ours, "pinned", left_out("why")));
        assert!(!accepts(Subject::Ours, "pinned", left_out("another")));
        assert!(!accepts(Subject::Ours, "other", left_out("why")));
        assert!(!accepts(Subject::Pinned, "pinned", Ok(Verdict::Passed)));
        assert!(!accepts(Subject::Llvm, "pinned", Ok(Verdict::Passed)));
    }

    #[test]
    fn a_known_failure_must_fail_and_only_on_llvm() {
        assert!(accepts(Subject::Llvm, "known", Err(anyhow!("crash"))));
        assert!(!accepts(Subject::Llvm, "known", Ok(Verdict::Passed)));
        assert!(!accepts(Subject::Llvm, "other", Err(anyhow!("crash"))));
        assert!(!accepts(Subject::Ours, "known", Err(anyhow!("crash"))));
    }
}
