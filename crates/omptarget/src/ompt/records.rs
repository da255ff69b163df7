//! The records of one construct or routine. They are delivered together when it ends, so a trace
//! has all of them or none, and the end's comes last.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use offload::observe::{Id, Kind, Operation, Part, now};
use offload::process::fork::Frozen;
use offload::process::lock::Mutex;

use super::abi::{DataOp, DataOpKind, Details, Record, Submit, Target, Traced};
use super::trace::Trace;

/// The device's times for the operations that records wait for.
static TIMES: Mutex<BTreeMap<Id, Option<Range<u64>>>> = Mutex::new(BTreeMap::new());

/// It may be called under a queue's lock.
pub fn note_times(operation: &Operation, start: u64, end: u64) {
    if let Some(times) = TIMES.lock().get_mut(&operation.origin.id) {
        let earlier = times.as_ref().filter(|_| operation.part == Part::Last);
        *times = Some(earlier.map_or(start, |it| it.start)..end);
    }
}

pub fn freeze(frozen: &mut Frozen) {
    frozen.lock(&TIMES, |_| {});
}

#[derive(Clone, Copy)]
pub enum Work {
    Data(DataOp),
    Kernel(Submit),
}

impl Work {
    /// The address on a device that it copies to or from, or fills.
    fn address(&self) -> Option<usize> {
        match self {
            Self::Data(it) if it.kind == DataOpKind::FromDevice => Some(it.from),
            Self::Data(it) if [DataOpKind::ToDevice, DataOpKind::Memset].contains(&it.kind) => {
                Some(it.to)
            }
            _ => None,
        }
    }

    fn is_part_of(&self, kind: &Kind) -> bool {
        let lies_in = |start: usize, bytes| {
            self.address()
                .is_some_and(|it| (it.wrapping_sub(start) as u64) < bytes)
        };
        match *kind {
            Kind::Launch { .. } => matches!(self, Self::Kernel(_)),
            Kind::Copy {
                to, from, bytes, ..
            } => lies_in(to, bytes) || lies_in(from, bytes),
            Kind::Fill { to, bytes } => lies_in(to, bytes),
            _ => false,
        }
    }
}

enum Subject {
    Target(Target),
    /// With the tool's id for it.
    Work(Work, u64),
}

struct Entry {
    subject: Subject,
    /// On the host, which stands for what has no operation.
    times: Range<u64>,
    operation: Option<Id>,
}

pub struct Records {
    trace: Arc<Trace>,
    /// The bits of the events that the tool wants.
    wanted: u32,
    target_id: u64,
    entries: Vec<Entry>,
    /// The copies and kernels that have no operation yet. Attached pointers wait to share one.
    untied: Vec<usize>,
}

impl Records {
    pub fn new(trace: Arc<Trace>, wanted: u32) -> Self {
        Self {
            trace,
            wanted,
            target_id: 0,
            entries: Vec::new(),
            untied: Vec::new(),
        }
    }

    fn add(&mut self, subject: Subject) {
        let time = now();
        self.entries.push(Entry {
            subject,
            times: time..time,
            operation: None,
        });
    }

    pub fn add_target(&mut self, target: Target) {
        self.target_id = target.target_id;
        self.add(Subject::Target(target));
    }

    pub fn start(&mut self, work: Work, id: u64) {
        if matches!(work, Work::Kernel(_)) || work.address().is_some() {
            self.untied.push(self.entries.len());
        }
        self.add(Subject::Work(work, id));
    }

    pub fn finish(&mut self, finished: Work) {
        if let Some(Entry {
            subject: Subject::Work(work, _),
            times,
            ..
        }) = self.entries.last_mut()
        {
            (*work, times.end) = (finished, now());
        }
    }

    /// Has the entries that an operation carries out take its times.
    pub fn tie(&mut self, operation: &Operation) {
        let (id, count) = (operation.origin.id, self.untied.len());
        let mut tie = |&mut index: &mut usize| {
            let entry = &mut self.entries[index];
            let is_it =
                matches!(entry.subject, Subject::Work(work, _) if work.is_part_of(&operation.kind));
            entry.operation = is_it.then_some(id);
            is_it
        };
        // Only the latest, unless a run of attached pointers is being copied.
        let is_own = self.untied.pop_if(&mut tie).is_some();
        if !is_own || self.untied.last_mut().is_some_and(&mut tie) {
            self.untied.retain_mut(|index| !tie(index));
        }
        if self.untied.len() < count {
            TIMES.lock().insert(id, None);
        }
    }

    /// All its operations have finished.
    pub fn deliver(mut self) {
        let mut known = TIMES.lock();
        for entry in &mut self.entries {
            if let Some(Some(times)) = entry.operation.and_then(|id| known.get(&id)) {
                entry.times = times.clone();
            }
        }
        (self.entries.iter().filter_map(|it| it.operation)).for_each(|id| _ = known.remove(&id));
        drop(known);
        let thread = Id::next().thread().into();
        let record = |entry: &Entry| {
            let end = entry.times.end;
            let (event, details) = match entry.subject {
                Subject::Target(target) => (Traced::Target, Details { target }),
                Subject::Work(Work::Data(it), id) => (
                    Traced::DataOp,
                    Details {
                        data_op: DataOp { id, end, ..it },
                    },
                ),
                Subject::Work(Work::Kernel(it), id) => (
                    Traced::Submit,
                    Details {
                        submit: Submit { id, end, ..it },
                    },
                ),
            };
            Record {
                event,
                time: entry.times.start,
                thread,
                target_id: self.target_id,
                details,
            }
        };
        let records = self.entries.iter().map(record);
        (self.trace).write(records.filter(|it| self.wanted & it.event.bit() != 0));
    }
}
