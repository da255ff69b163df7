//! Keeps a freed block, pin or program until the work that may use it has finished.
//!
//! A kernel can reach any memory, so that is all the work that was enqueued during its life. At each
//! free, the queues that have had work since the last one each add a *span* for it to one list, in
//! the order of their epochs. The freed thing waits at the newest span. When that finishes, it moves
//! to the one before, until it comes to a span that is older than itself.
//!
//! So a free costs the same however many queues are busy.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::timeline::Garbage;
use super::{Timeline, active, poller};
use crate::backend::KernelId;
use crate::process::fork::Frozen;
use crate::process::lock::{Mutex, Rank};
use crate::runtime::epoch::Epoch;

/// How many of the newest spans a free polls. The poller sees to the rest.
const POLLED_PER_FREE: usize = 8;

static SPANS: Mutex<Spans> = Mutex::ranked(
    Rank::ActiveQueues,
    Spans {
        lists: [BTreeMap::new(), BTreeMap::new()],
        next_serial: 0,
    },
);
/// The queues with work that no span covers yet.
static USED: Mutex<Vec<Arc<Timeline>>> = Mutex::new(Vec::new());
static WAITING: AtomicUsize = AtomicUsize::new(0);

/// The work that may use a freed thing.
#[derive(Clone, Copy)]
pub enum Users {
    AllWork,
    /// For memory that only a device can touch: what devices have been given, and the kernels in
    /// backlogs. A copy or fill in a backlog claims the memory that it names.
    DeviceWork,
}

/// The epoch of a span's latest work, and a number that tells apart the spans of one epoch.
type Key = (Epoch, u64);

#[derive(Clone, Copy)]
pub struct SpanId(Users, Key);

struct Span {
    timeline: Arc<Timeline>,
    position: u64,
    waiting: BinaryHeap<Waiting>,
}

struct Spans {
    /// For each kind of [`Users`].
    lists: [BTreeMap<Key, Span>; 2],
    next_serial: u64,
}

/// The youngest is the greatest, and the first that can go.
struct Waiting {
    since: Epoch,
    _thing: Box<dyn Send>,
}

impl Ord for Waiting {
    fn cmp(&self, other: &Self) -> Ordering {
        self.since.cmp(&other.since)
    }
}

impl PartialOrd for Waiting {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Waiting {
    fn eq(&self, other: &Self) -> bool {
        self.since == other.since
    }
}

impl Eq for Waiting {}

/// One queue's part in this, under that queue's lock.
pub struct Usage {
    /// The epoch of its latest work while it is in [`USED`], and otherwise never.
    last_used: Epoch,
    /// The position of the last kernel that has joined the backlog.
    pub launches_until: u64,
    /// That of the last step that a worker has given to the device, perhaps not yet published.
    pub submitted_until: u64,
    /// Its unfinished spans, by position.
    spans: [VecDeque<(u64, Key)>; 2],
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            last_used: Epoch::NEVER,
            launches_until: 0,
            submitted_until: 0,
            spans: Default::default(),
        }
    }
}

impl Usage {
    /// Writes to shared memory only once in an epoch.
    #[inline]
    pub fn note_work(&mut self, timeline: &Arc<Timeline>) {
        if self.last_used != Epoch::current() {
            self.note_new_epoch(timeline);
        }
    }

    #[cold]
    fn note_new_epoch(&mut self, timeline: &Arc<Timeline>) {
        if mem::replace(&mut self.last_used, Epoch::current()) == Epoch::NEVER {
            USED.lock().push(Arc::clone(timeline));
        }
        self.last_used.note_use();
    }

    /// A span of device work never outlasts those of all work.
    #[inline]
    pub fn has_spans(&self) -> bool {
        !self.spans[Users::AllWork as usize].is_empty()
    }

    pub fn take_finished(&mut self, finished: u64, ids: &mut Vec<SpanId>) {
        for users in [Users::AllWork, Users::DeviceWork] {
            let spans = &mut self.spans[users as usize];
            while let Some((_, key)) = spans.pop_front_if(|(position, _)| *position <= finished) {
                ids.push(SpanId(users, key));
            }
        }
    }
}

impl Spans {
    /// Makes spans of the unfinished work that has none.
    fn cover_used_queues(&mut self, garbage: &mut Garbage) {
        // A new span must come after those that things are waiting at already.
        let newest = self
            .lists
            .each_ref()
            .map(|list| list.keys().next_back().copied());
        let used = mem::take(&mut *USED.lock());
        for timeline in &used {
            let state = &mut *timeline.state.lock();
            timeline.refresh(state);
            timeline.collect_garbage(state, garbage);
            let usage = &mut state.usage;
            let last_used = mem::replace(&mut usage.last_used, Epoch::NEVER);
            let on_device = usage.launches_until.max(usage.submitted_until);
            let positions = [timeline.end(), timeline.published.get().max(on_device)];
            for (users, position) in positions.into_iter().enumerate() {
                let covered = usage.spans[users].back().map_or(0, |span| span.0);
                if position <= covered.max(timeline.finished.get()) {
                    continue;
                }
                self.next_serial += 1;
                let key = (
                    last_used.max(newest[users].unwrap_or_default().0),
                    self.next_serial,
                );
                usage.spans[users].push_back((position, key));
                let (timeline, waiting) = (Arc::clone(timeline), BinaryHeap::new());
                self.lists[users].insert(
                    key,
                    Span {
                        timeline,
                        position,
                        waiting,
                    },
                );
                state.stream.as_mut().map(|stream| stream.watch(position));
            }
        }
        garbage.timelines.extend(used);
    }

    /// Returns the spans, which hold only the things that have no more to wait for.
    fn remove(&mut self, ids: &[SpanId]) -> Vec<Span> {
        let remove = |&SpanId(users, key): &SpanId| {
            let list = &mut self.lists[users as usize];
            let mut span = list.remove(&key)?;
            if let Some((&(epoch, _), earlier)) = list.range_mut(..key).next_back() {
                let mut rest = mem::take(&mut span.waiting);
                while rest.peek().is_some_and(|waiting| waiting.since > epoch) {
                    span.waiting.extend(rest.pop());
                }
                earlier.waiting.append(&mut rest);
            }
            WAITING.fetch_sub(span.waiting.len(), Relaxed);
            Some(span)
        };
        ids.iter().filter_map(remove).collect()
    }

    /// The newest first.
    fn since(&mut self, users: Users, epoch: Epoch) -> impl Iterator<Item = &mut Span> {
        let spans = self.lists[users as usize].range_mut((epoch, 0)..);
        spans.rev().map(|(_, span)| span)
    }
}

pub(super) fn finish_spans(ids: &[SpanId]) {
    if !ids.is_empty() {
        let _dropped_after_unlocking = SPANS.lock().remove(ids);
    }
}

/// So that nothing here keeps a queue that has no work.
pub(super) fn let_go_of_used_queues() {
    let mut garbage = Garbage::default();
    SPANS.lock().cover_used_queues(&mut garbage);
}

/// Drops a thing that was made in epoch `since` once its users have finished. It does not wait.
pub fn drop_after(users: Users, since: Epoch, thing: impl Send + 'static) {
    if !since.has_had_work() {
        return;
    }
    let mut garbage = Garbage::default();
    let mut spans = SPANS.lock();
    for Span { timeline, .. } in spans.since(users, since).take(POLLED_PER_FREE) {
        let state = &mut *timeline.state.lock();
        timeline.refresh(state);
        timeline.collect_garbage(state, &mut garbage);
    }
    spans.cover_used_queues(&mut garbage);
    let finished = spans.remove(&mem::take(&mut garbage.spans));
    let newest = spans.since(users, since).next();
    let has_to_wait = newest.is_some();
    if let Some(newest) = newest {
        let _thing = Box::new(thing);
        newest.waiting.push(Waiting { since, _thing });
        WAITING.fetch_add(1, Relaxed);
    }
    drop(spans);
    drop(finished);
    if has_to_wait {
        poller::follow_waiting_things();
    }
}

pub(super) fn is_anything_waiting() -> bool {
    WAITING.load(Relaxed) > 0
}

/// Unfinished work, as positions of queues.
pub struct Work(Vec<(Arc<Timeline>, u64)>);

/// The work that may use a resource made in this epoch.
pub fn work_since(epoch: Epoch) -> Work {
    let mut garbage = Garbage::default();
    let mut spans = SPANS.lock();
    spans.cover_used_queues(&mut garbage);
    let work = spans.since(Users::AllWork, epoch);
    Work(
        work.map(|span| (Arc::clone(&span.timeline), span.position))
            .collect(),
    )
}

impl Work {
    /// Waits for the launches of some kernels, none of which is in a backlog. False if one of them
    /// has failed, or is the step that this thread is still publishing.
    pub fn finish_launches(&self, is_wanted: impl Fn(KernelId) -> bool) -> bool {
        self.0.iter().all(|(timeline, _)| {
            let launches =
                (timeline.state.lock().stream.as_ref()).map(|it| it.unfinished_launches());
            let last = launches
                .into_iter()
                .flatten()
                .rfind(|&(_, id)| is_wanted(id));
            last.is_none_or(|(last, _)| {
                last <= timeline.published.get() && timeline.wait(last).is_ok()
            })
        })
    }

    /// Waits for as much of it as can finish without user code. Failed work counts as finished.
    pub fn finish_unless_behind_user_code(&self) {
        for (timeline, position) in &self.0 {
            let limit = match timeline.needs_user_code() {
                true => timeline.published.get(),
                false => u64::MAX,
            };
            timeline.wait(limit.min(*position)).ok();
            timeline.poll();
            poller::await_release(timeline);
        }
    }
}

/// Completes the frees that wait for work, as far as that needs no user code.
pub fn finish_frees() {
    // The steps of a backlog may have claimed freed memory.
    let backlogs = active::all()
        .into_iter()
        .filter(|it| it.has_backlog() && !it.needs_user_code());
    let with_end = |timeline: Arc<Timeline>| {
        let end = timeline.end();
        (timeline, end)
    };
    Work(backlogs.map(with_end).collect()).finish_unless_behind_user_code();
    let mut awaited = Vec::new();
    for list in &SPANS.lock().lists {
        let mut oldest = Epoch::NEVER;
        for (&(epoch, _), span) in list.iter().rev() {
            oldest = span
                .waiting
                .iter()
                .map(|it| it.since)
                .fold(oldest, Epoch::min);
            awaited.extend((epoch >= oldest).then(|| (Arc::clone(&span.timeline), span.position)));
        }
    }
    Work(awaited).finish_unless_behind_user_code();
    poller::await_any_release();
}

pub(super) fn freeze_spans(frozen: &mut Frozen) {
    frozen.lock(&SPANS, |_| {});
}

pub(super) fn freeze_used_queues(frozen: &mut Frozen) {
    frozen.lock(&USED, |_| {});
}
