//! What a reader must know about the figures.

use itertools::Itertools;

use super::Report;
use super::process::Process;
use super::statistics::{MAX_EXACT_DURATIONS, Statistics};
use crate::trace::Ending;

const FALLBACK: &str = "Fallback to host";
const MAX_NAMED: usize = 3;

/// Why a trace stops early, in words that follow its process's name.
fn shortfall(process: &Process) -> Option<String> {
    if let Some(place) = &process.header.cut_off_at {
        return Some(format!("it is cut off at {place}"));
    }
    let cause = match process.ending? {
        Ending::Exit | Ending::Shutdown | Ending::Exec => return None,
        Ending::None => {
            "the process was killed, crashed or still runs, so up to 0.1 s of rows may be missing"
        }
        Ending::Failure => {
            "writing it failed, as on a full disk, and the rest of the run is missing"
        }
        Ending::Abort => "the process aborted. The work that had finished is here",
        Ending::QuickExit => "the process called _exit. The work that had finished is here",
    };
    Some(cause.into())
}

fn some_of(names: Vec<String>) -> String {
    let shown = names.iter().take(MAX_NAMED).join(", ");
    match names.len().saturating_sub(MAX_NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl Report {
    pub fn warnings(&self) -> Vec<String> {
        let causes = self
            .processes
            .iter()
            .filter_map(|process| Some((shortfall(process)?, process.label())));
        let causes = causes.into_group_map().into_iter().sorted();
        let mut warnings: Vec<_> = causes
            .map(|(cause, labels)| {
                format!("The trace of {} is incomplete: {cause}.", some_of(labels))
            })
            .collect();

        let fallbacks = self.fallbacks();
        if fallbacks > 0 {
            let places = self
                .located_calls
                .0
                .get(FALLBACK)
                .map(|places| places.0.keys().cloned().sorted().collect());
            let places = places
                .map(|places| format!(", at {}", some_of(places)))
                .unwrap_or_default();
            let regions = if fallbacks == 1 { "region" } else { "regions" };
            warnings.push(format!(
                "{fallbacks} target {regions} fell back to the host{places}. That counts as the host's time. \
                 OMP_TARGET_OFFLOAD=mandatory says why."
            ));
        }
        warnings
    }

    pub fn fallbacks(&self) -> u64 {
        let calls = self.processes.iter().flat_map(|process| &process.calls);
        calls
            .filter(|(name, _)| name == FALLBACK)
            .fold(0, |sum, (_, it)| sum.saturating_add(it.count))
    }

    /// Whether no trace is LLVM's.
    pub fn has_device_figures(&self) -> bool {
        self.processes
            .iter()
            .all(|process| process.header.version.is_some())
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.has_device_figures() {
            notes.push("LLVM's traces have the calls of one thread, and no device times: waiting counts as the runtime's.".into());
        }
        if self
            .processes
            .iter()
            .any(|process| process.header.settings.granularity != Some(0))
        {
            notes.push("Calls below the granularity count as the host's time, and not by source line or variable.".into());
        }
        notes.extend(self.openmp.notes());
        notes.extend(self.advice.note(
            self.processes.iter().any(Process::has_lost_rows),
            self.openmp.has_repeats(),
        ));
        let groups = self.located_calls.0.values().chain([
            &self.transfers,
            &self.host_functions,
            &self.ranges,
        ]);
        let kernels = self
            .kernels
            .ranked()
            .into_iter()
            .map(|(_, kernel)| &kernel.statistics);
        if !groups
            .flat_map(|group| group.0.values())
            .chain(kernels)
            .all(Statistics::is_median_exact)
        {
            notes.push(format!(
                "A median of more than {MAX_EXACT_DURATIONS} durations is within 0.1%."
            ));
        }
        notes.extend(self.timeline.iter().flat_map(|timeline| timeline.notes()));
        notes
    }
}
