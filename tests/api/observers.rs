//! A subscriber that attaches while the program runs.

use std::sync::Mutex;

use offload::observe::{self, Event, Id, Kind, Part, Subscriber, Subscription, Topics};
use offload::{Buffer, Result};

use crate::failures::alone;
use crate::{ONE_THREAD, program, queue};

#[derive(Default)]
struct Log {
    words: Vec<&'static str>,
    submitted: Vec<Id>,
    finished: Vec<(Id, u64, u64)>,
}

static LOG: Mutex<Option<Log>> = Mutex::new(None);
static SUBSCRIPTION: Subscription = Subscription::new(&Listener);

struct Listener;

impl Subscriber for Listener {
    fn on_event(&self, event: &Event<'_>) {
        let mut log = LOG.lock().unwrap();
        let log = log.get_or_insert_default();
        match *event {
            Event::Load { .. } => log.words.push("load"),
            Event::Unload { .. } => log.words.push("unload"),
            Event::Allocate(_) => log.words.push("allocate"),
            Event::Free(_) => log.words.push("free"),
            Event::Submit(operation) => {
                log.submitted.push(operation.origin.id);
                log.words.push(match operation.kind {
                    Kind::Launch { .. } => "launch",
                    Kind::Copy { .. } => "copy",
                    Kind::Fill { .. } => "fill",
                    Kind::HostFunction => "call",
                    Kind::Foreign => "foreign",
                });
            }
            Event::Finish {
                operation,
                start,
                end,
            } if operation.part != Part::First => {
                log.finished.push((operation.origin.id, start, end));
            }
            _ => {}
        }
    }
}

#[test]
fn one_that_attaches_in_mid_run_sees_every_operation_with_its_times() -> Result<()> {
    /// How far a device's clock may be from the host's.
    const SLACK: u64 = 1_000_000;
    alone(|| {
        let (queue, kernel) = (queue(), program().kernel("add")?);
        let one = Buffer::from_slice(queue.device(), &[1_u32])?;
        let mut old = Buffer::<u32>::zeroed(queue.device(), 1)?;
        // SAFETY: it adds one element to another.
        let launch =
            |sum: &mut Buffer<u32>| unsafe { queue.launch(&kernel, ONE_THREAD, (&one, sum)) };
        launch(&mut old)?;

        let attached = observe::now();
        SUBSCRIPTION.set(Topics::all());
        drop(program());
        let mut new = Buffer::from_slice(queue.device(), &[0])?;
        queue.fill(&mut old, 5)?;
        launch(&mut old)?;
        queue.call(|| {})?;
        queue.copy(&mut new, &old)?;
        assert_eq!(new.to_vec()?, [6]);
        drop(new);
        queue.sync()?;
        SUBSCRIPTION.set(Topics::empty());
        let detached = observe::now();
        launch(&mut old)?;
        queue.sync()?;

        let mut log = LOG.lock().unwrap().take().unwrap();
        let expected = "load unload allocate copy fill launch call copy copy free";
        assert_eq!(log.words.join(" "), expected);
        log.finished
            .sort_by_key(|it| log.submitted.iter().position(|id| *id == it.0));
        assert_eq!(
            Vec::from_iter(log.finished.iter().map(|it| it.0)),
            log.submitted
        );
        let mut earliest = attached;
        for (_, start, end) in log.finished {
            assert!(earliest <= start + SLACK && start <= end && end <= detached + SLACK);
            earliest = end;
        }
        Ok(())
    })
}
