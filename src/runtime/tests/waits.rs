use std::thread;

use super::*;
use crate::Reason;

#[test]
fn an_event_costs_the_device_nothing_unless_it_is_for_profiling() {
    let rig = Rig::new();
    let queue = rig.busy_queue("a");
    queue.event();
    assert_eq!(rig.accepted(), "a");
    queue.profiling_event().unwrap();
    assert_eq!(rig.accepted(), "a timestamp");
}

#[test]
fn a_device_that_needs_checkpoints_gets_one_only_while_it_is_busy() {
    let rig = Rig::with(|it| it.needs_checkpoints = true);
    rig.queue().event();
    rig.busy_queue("a").event();
    assert_eq!(rig.accepted(), "a checkpoint");
}

#[test]
fn an_event_covers_earlier_work_and_no_later() {
    let rig = Rig::new();
    let queue = rig.busy_queue("a");
    let event = queue.event();
    rig.launch(&queue, "b");
    assert!(!event.is_complete().unwrap());
    rig.allow(1);
    event.sync().unwrap();
    assert!(!queue.is_idle().unwrap());
}

#[test]
fn the_device_itself_waits_for_another_of_its_queues() {
    let rig = Rig::new();
    let second = rig.busy_queue("early");
    let first = rig.busy_queue("a");
    second.wait_for(&first.event()).unwrap();
    rig.launch(&second, "b");
    assert_eq!(rig.accepted(), "early a wait b");
    rig.allow(4);
    assert_eq!(rig.finished(), "early a wait b");
}

#[test]
fn a_wait_for_finished_work_or_for_the_same_queue_is_free() {
    let rig = Rig::new();
    let (first, second) = (rig.queue(), rig.queue());
    rig.launch(&first, "a");
    first.wait_for(&first.event()).unwrap();
    first.sync().unwrap();
    second.wait_for(&first.event()).unwrap();
    assert_eq!(rig.accepted(), "a");
}

#[test]
fn a_wait_for_a_backlog_stays_on_the_host() {
    let rig = Rig::new();
    let (first, second) = (rig.queue(), rig.queue());
    let gate = gate(&first);
    second.wait_for(&first.event()).unwrap();
    rig.launch(&second, "b");
    thread::sleep(A_MOMENT);
    assert_eq!(rig.accepted(), "");
    drop(gate);
    second.sync().unwrap();
    assert_eq!(rig.finished(), "b");
}

#[test]
fn a_wait_for_another_device_stays_on_the_host() {
    let rig = Rig::new();
    let (other, queue) = (Rig::beside(|_| {}), rig.queue());
    queue.wait_for(&other.busy_queue("a").event()).unwrap();
    rig.launch(&queue, "b");
    thread::sleep(A_MOMENT);
    assert_eq!(rig.accepted(), "");
    other.allow(1);
    queue.sync().unwrap();
    assert_eq!(rig.accepted(), "b");
}

#[test]
fn a_host_function_that_waits_for_its_own_queue_is_refused() {
    let rig = Rig::new();
    let (queue, (sender, results)) = (Arc::new(rig.queue()), mpsc::channel());
    let (own, gate) = (Arc::clone(&queue), gate(&queue));
    queue
        .call(move || sender.send(own.sync()).unwrap())
        .unwrap();
    drop(gate);
    let error = results.recv().unwrap().unwrap_err();
    assert!(matches!(error.reason(), Some(Reason::Deadlock)));
    queue.sync().unwrap();
}

#[test]
fn a_time_is_refused_until_its_work_has_finished() {
    let rig = Rig::new();
    let queue = rig.busy_queue("a");
    let [start, end] = [(); 2].map(|()| queue.profiling_event().unwrap());
    let error = start.nanoseconds_until(&end).unwrap_err();
    assert!(matches!(error.reason(), Some(Reason::Unfinished { .. })));
    rig.allow(2);
    thread::sleep(A_MOMENT);
    rig.allow(1);
    assert!(start.nanoseconds_until(&end).unwrap() >= A_MOMENT.as_nanos() as i64);
}
