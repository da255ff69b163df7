use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use super::*;

#[test]
fn the_calling_thread_submits_when_nothing_waits_on_the_host() {
    let rig = Rig::new();
    let queue = rig.busy_queue("a");
    rig.launch(&queue, "b");
    assert_eq!((rig.accepted(), rig.finished()), ("a b".into(), "".into()));
}

#[test]
fn work_behind_a_host_function_is_kept_from_the_device() {
    let rig = Rig::new();
    let queue = rig.queue();
    let gate = gate(&queue);
    for name in ["a", "b"] {
        rig.launch(&queue, name);
    }
    thread::sleep(A_MOMENT);
    assert_eq!(rig.accepted(), "");
    drop(gate);
    queue.sync().unwrap();
    assert_eq!(rig.finished(), "a b");
}

#[test]
fn a_host_function_runs_only_after_the_kernel_before_it() {
    let rig = Rig::new();
    let (queue, (sender, calls)) = (rig.busy_queue("a"), mpsc::channel());
    queue.call(move || sender.send(()).unwrap()).unwrap();
    assert!(calls.recv_timeout(A_MOMENT).is_err());
    rig.allow(1);
    calls.recv().unwrap();
}

#[test]
fn a_queue_is_direct_again_once_its_backlog_has_gone() {
    let rig = Rig::new();
    let queue = rig.queue();
    drop(gate(&queue));
    queue.sync().unwrap();
    rig.launch(&queue, "a");
    assert_eq!(rig.accepted(), "a");
}

#[test]
fn a_blocked_host_function_delays_no_other_queue() {
    let rig = Rig::new();
    let (blocked, other) = (rig.queue(), rig.queue());
    let _gate = gate(&blocked);
    drop(gate(&other));
    rig.launch(&other, "a");
    other.sync().unwrap();
    assert!(!blocked.is_idle().unwrap());
}

#[test]
fn a_producer_waits_for_room_in_the_stream() {
    let rig = Rig::new();
    rig.script().room = 2;
    let (queue, kernel) = (rig.busy_queue("a"), rig.program.kernel("b").unwrap());
    thread::scope(|scope| {
        scope.spawn(|| (0..2).for_each(|_| launch(&kernel, &queue).unwrap()));
        eventually(|| rig.accepted() == "a b");
        thread::sleep(A_MOMENT);
        let while_full = rig.accepted();
        rig.allow(1);
        assert_eq!(while_full, "a b");
    });
    assert_eq!(rig.accepted(), "a b b");
}

#[test]
fn a_producer_never_waits_behind_user_code() {
    let rig = Rig::new();
    let (queue, kernel) = (rig.queue(), rig.program.kernel("a").unwrap());
    let gate = gate(&queue);
    (0..10_000).for_each(|_| launch(&kernel, &queue).unwrap());
    drop(gate);
    queue.sync().unwrap();
    assert_eq!(rig.script().finished.len(), 10_000);
}

#[test]
fn a_dropped_queue_still_runs_its_backlog() {
    let rig = Rig::new();
    let queue = rig.queue();
    let gate = gate(&queue);
    rig.launch(&queue, "a");
    drop((queue, gate));
    eventually(|| rig.accepted() == "a");
}

#[test]
fn backlogs_that_wait_for_the_device_all_go_on() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let rig = Rig::new();
    for _ in 0..50 {
        rig.busy_queue("a")
            .call(|| _ = CALLS.fetch_add(1, SeqCst))
            .unwrap();
    }
    thread::sleep(A_MOMENT);
    assert_eq!(CALLS.load(SeqCst), 0);
    rig.allow(50);
    eventually(|| CALLS.load(SeqCst) == 50);
}
