//! What is summed for each file, that is for each process.

use std::path::{Path, PathBuf};

use super::statistics::{ByName, Sum};
use crate::trace::{Event, Header, Kind, Span};

const WAITING_CALLS: [&str; 3] = ["olSyncQueue", "olSyncEvent", "Runtime: synchronize"];

/// Times are nanoseconds.
pub struct Process {
    pub file: PathBuf,
    pub header: Header,
    pub program: String,
    pub elapsed: u64,
    pub calls: Vec<(String, Sum)>,
    /// For each device, how long at least one kernel, copy or fill was running.
    pub busy: Vec<(String, u64)>,
}

impl Process {
    pub fn label(&self) -> String {
        let id = self.header.process.unwrap_or_default();
        match self.header.settings.rank {
            Some(rank) => format!("rank {rank}: {} ({id})", self.program),
            None => format!("{} ({id})", self.program),
        }
    }

    /// Summed over its threads.
    pub fn waiting_nanoseconds(&self) -> u64 {
        let is_wait = |(name, _): &&(String, Sum)| WAITING_CALLS.contains(&name.as_str());
        let waits = self.calls.iter().filter(is_wait);
        waits.fold(0, |total, (_, sum)| total.saturating_add(sum.nanoseconds))
    }
}

#[derive(Default)]
struct Calls {
    rows: Sum,
    total_row: Sum,
}

impl Calls {
    /// A file that was cut off may lack its `Total` rows, and a killed program's may be behind.
    fn best(&self) -> Sum {
        if self.total_row.count >= self.rows.count {
            self.total_row
        } else {
            self.rows
        }
    }
}

#[derive(Default)]
pub struct ProcessBuilder {
    program: String,
    end: u64,
    calls: ByName<Calls>,
    /// By device. Queues overlap and their rows come in any order, so all are kept to the end.
    work: ByName<Vec<(u64, u64)>>,
}

impl ProcessBuilder {
    pub fn add(&mut self, event: &Event) {
        match *event {
            Event::Span(ref span) => self.add_span(span),
            Event::Total {
                name,
                count,
                nanoseconds,
            } => {
                let add = |calls: &mut Calls| calls.total_row.add(count, nanoseconds);
                self.calls.update(name, add);
            }
            Event::ProcessName(name) => self.program = name.into(),
            Event::ThreadName(..) => {}
        }
    }

    fn add_span(&mut self, span: &Span) {
        self.end = self.end.max(span.end);
        match span.kind {
            Kind::Call => {
                let add = |calls: &mut Calls| calls.rows.add(1, span.nanoseconds);
                self.calls.update(span.name, add);
            }
            Kind::HostFunction => {}
            Kind::Kernel | Kind::Copy | Kind::Fill => {
                let add = |work: &mut Vec<_>| work.push((span.start, span.end));
                self.work.update(span.device, add);
            }
        }
    }

    pub fn finish(self, file: &Path, header: Header) -> Process {
        let (calls, work) = (self.calls.0.into_iter(), self.work.0.into_iter());
        let mut busy: Vec<_> = work.map(|(device, work)| (device, covered(work))).collect();
        busy.sort();
        Process {
            file: file.into(),
            header,
            program: self.program,
            elapsed: self.end,
            calls: calls.map(|(name, calls)| (name, calls.best())).collect(),
            busy,
        }
    }
}

/// The length of the union of intervals.
fn covered(mut intervals: Vec<(u64, u64)>) -> u64 {
    intervals.sort_unstable();
    let (mut length, mut reached) = (0, 0);
    for (start, end) in intervals {
        length += end.saturating_sub(start.max(reached));
        reached = reached.max(end);
    }
    length
}
