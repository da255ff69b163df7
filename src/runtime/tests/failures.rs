use super::*;
use crate::{ErrorKind, Reason};

#[test]
fn a_loss_blames_the_kernel_that_was_running() {
    let rig = Rig::new();
    let queue = rig.busy_queue("done");
    let before = queue.event();
    for name in ["running", "waiting"] {
        rig.launch(&queue, name);
    }
    rig.allow(1);
    rig.script().lose();
    let error = queue.sync().unwrap_err();
    assert!(matches!(error.reason(), Some(Reason::DeviceLost { .. })));
    assert!(
        error
            .details()
            .ends_with(r#"kernel "running" had not finished"#)
    );
    before.sync().unwrap();
}

#[test]
fn where_progress_is_coarse_a_loss_lists_several_kernels() {
    let rig = Rig::with(|it| it.needs_checkpoints = true);
    let queue = rig.busy_queue("a");
    for name in ["a", "b"] {
        rig.launch(&queue, name);
    }
    rig.script().lose();
    assert!(
        queue
            .sync()
            .unwrap_err()
            .details()
            .contains(r#"["a", "b"]"#)
    );
}

#[test]
fn a_loss_drops_the_backlog_unrun() {
    let rig = Rig::new();
    let (queue, (sender, calls)) = (rig.busy_queue("a"), mpsc::channel());
    queue.call(move || sender.send(()).unwrap()).unwrap();
    rig.script().lose();
    assert!(queue.sync().is_err() && calls.recv().is_err());
}

#[test]
fn a_loss_spreads_to_another_device_only_through_a_wait() {
    let rig = Rig::new();
    let (lost, waiter, bystander) = (Rig::beside(|_| {}), rig.queue(), rig.queue());
    waiter.wait_for(&lost.busy_queue("a").event()).unwrap();
    rig.launch(&waiter, "dependent");
    lost.script().lose();
    assert!(waiter.sync().is_err() && Queue::new(&lost.device).is_err());
    rig.launch(&bystander, "independent");
    bystander.sync().unwrap();
    assert_eq!(rig.finished(), "independent");
}

#[test]
fn a_refused_command_fails_only_its_own_call() {
    let rig = Rig::new();
    let queue = rig.queue();
    rig.script().refuses_next = true;
    assert!(rig.try_launch(&queue, "a").is_err());
    rig.launch(&queue, "b");
    queue.sync().unwrap();
    assert_eq!(rig.finished(), "b");
}

#[test]
fn a_command_refused_from_a_backlog_fails_the_rest_of_its_queue() {
    let rig = Rig::new();
    let queue = rig.queue();
    let gate = gate(&queue);
    for name in ["a", "b"] {
        rig.launch(&queue, name);
    }
    rig.script().refuses_next = true;
    drop(gate);
    assert_eq!(queue.sync().unwrap_err().details(), "the fake refuses");
    assert!(rig.try_launch(&queue, "c").is_err());
    finish_all_work().unwrap();
    assert_eq!(rig.accepted(), "");
}

#[test]
fn a_wrong_launch_never_reaches_the_device() {
    let rig = Rig::new();
    let (other, kernel) = (Rig::beside(|_| {}), rig.program.kernel("a").unwrap());
    assert_eq!(
        launch(&kernel, &other.queue()).unwrap_err().kind(),
        ErrorKind::InvalidDevice
    );
    for group_size in [[65, 1, 1], [1, 0, 1]] {
        let size = LaunchSize {
            group_size,
            ..LaunchSize::ONE
        };
        // SAFETY: a fake kernel does nothing.
        let result = unsafe { kernel.launch(None, &size, Arguments::packed(&[])) };
        assert_eq!(result.unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    assert_eq!(rig.finished() + &other.accepted(), "");
}
