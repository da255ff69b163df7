//! Uses of a buffer take effect in the order of their borrows, whatever is pending or dropped.

use std::sync::{Arc, Mutex, mpsc};
use std::{mem, panic, thread};

use offload::{Buffer, Device, MemoryKind, Queue, Result};

use crate::{Gate, device, queue};

const LEN: usize = 64;

fn filled(value: u32) -> Result<Buffer<u32>> {
    let mut buffer = Buffer::zeroed_in(&device(), MemoryKind::Host, LEN)?;
    buffer.as_mut_slice()?.fill(value);
    Ok(buffer)
}

/// Enqueues a copy of `source` that starts only after a while.
fn slow_copy(source: &Buffer<u32>) -> Result<Buffer<u32>> {
    let (queue, mut copy) = (queue(), Buffer::zeroed(&device(), LEN)?);
    let gate = Gate::on(&queue);
    queue.copy(&mut copy, source)?;
    gate.open_soon();
    Ok(copy)
}

fn slow_fill(buffer: &mut Buffer<u32>, value: u32) -> Result<()> {
    let queue = queue();
    let gate = Gate::on(&queue);
    queue.fill(buffer, value)?;
    gate.open_soon();
    Ok(())
}

type Write = fn(&mut Buffer<u32>) -> Result<()>;

/// Each way to set every element to 2.
const WRITES: [Write; 5] = [
    |buffer| buffer.write(0, &[2; LEN]),
    |buffer| buffer.as_mut_slice().map(|values| values.fill(2)),
    |buffer| queue().fill(buffer, 2),
    |buffer| queue().copy(buffer, &filled(2)?),
    |buffer| Queue::new(&Device::host())?.fill(buffer, 2),
];

#[test]
fn a_read_waits_for_the_last_write() -> Result<()> {
    let mut buffer = filled(0)?;
    slow_fill(&mut buffer, 1)?;
    assert_eq!(buffer.to_vec()?, [1; LEN]);
    slow_fill(&mut buffer, 2)?;
    assert_eq!(buffer.as_slice()?, [2; LEN]);
    for (device, value) in Device::all().iter().zip(3..) {
        let mut copy = Buffer::zeroed(device, LEN)?;
        slow_fill(&mut buffer, value)?;
        Queue::new(device)?.copy(&mut copy, &buffer)?;
        assert_eq!(copy.to_vec()?, [value; LEN]);
    }
    Ok(())
}

#[test]
fn a_write_waits_for_the_last_write() -> Result<()> {
    for write in WRITES {
        let (queue, mut buffer) = (queue(), filled(0)?);
        let gate = Gate::on(&queue);
        queue.fill(&mut buffer, 1)?;
        gate.open_soon();
        write(&mut buffer)?;
        queue.sync()?;
        assert_eq!(buffer.to_vec()?, [2; LEN]);
    }
    Ok(())
}

#[test]
fn a_write_waits_for_the_reads_of_every_queue() -> Result<()> {
    for write in WRITES {
        let (mut buffer, mut quick) = (filled(1)?, filled(0)?);
        let slow = slow_copy(&buffer)?;
        queue().copy(&mut quick, &buffer)?;
        write(&mut buffer)?;
        assert_eq!([slow.to_vec()?, quick.to_vec()?], [[1; LEN]; 2]);
        assert_eq!(buffer.to_vec()?, [2; LEN]);
    }
    Ok(())
}

#[test]
fn a_write_waits_for_the_later_of_two_reads_on_a_queue() -> Result<()> {
    let (queue, mut buffer, mut copy) = (queue(), filled(1)?, filled(0)?);
    queue.copy(&mut filled(0)?, &buffer)?;
    let gate = Gate::on(&queue);
    queue.copy(&mut copy, &buffer)?;
    gate.open_soon();
    buffer.write(0, &[2; LEN])?;
    assert_eq!(copy.to_vec()?, [1; LEN]);
    Ok(())
}

#[test]
fn reads_do_not_wait_for_each_other() -> Result<()> {
    let (held, buffer, mut copy) = (queue(), filled(1)?, filled(0)?);
    let _gate = Gate::on(&held);
    held.copy(&mut filled(0)?, &buffer)?;
    queue().copy(&mut copy, &buffer)?;
    assert_eq!([copy.to_vec()?, buffer.to_vec()?], [[1; LEN]; 2]);
    assert!(!held.event().is_complete()?);
    Ok(())
}

#[test]
fn a_queue_waits_for_an_event_and_the_caller_does_not() -> Result<()> {
    let (held, follower) = (queue(), queue());
    let (sender, order) = mpsc::channel();
    let (gate, first) = (Gate::on(&held), sender.clone());
    held.call(move || first.send(1).unwrap())?;
    follower.wait_for(&*held.profiling_event()?)?;
    follower.call(move || sender.send(2).unwrap())?;
    gate.open_soon();
    assert_eq!(Vec::from_iter(order), [1, 2]);
    Ok(())
}

#[test]
fn pending_work_keeps_a_buffer_that_is_dropped_or_unwound() -> Result<()> {
    let unwind = |buffer| {
        let payload = panic::catch_unwind(panic::AssertUnwindSafe(move || {
            let _owned = buffer;
            panic::resume_unwind(Box::new(()))
        }));
        drop(payload);
    };
    for get_rid_of in [drop, unwind] {
        let (source, mut target) = (filled(1)?, filled(0)?);
        let copy = slow_copy(&source)?;
        slow_fill(&mut target, 9)?;
        get_rid_of(source);
        get_rid_of(target);
        let successors = (0..8).map(|_| filled(5)).collect::<Result<Vec<_>>>()?;
        assert_eq!(copy.to_vec()?, [1; LEN]);
        for successor in successors {
            assert_eq!(successor.to_vec()?, [5; LEN]);
        }
    }
    Ok(())
}

#[test]
fn forgetting_handles_changes_nothing() -> Result<()> {
    let (queue, mut buffer, source) = (queue(), filled(0)?, filled(1)?);
    let gate = Gate::on(&queue);
    queue.copy(&mut buffer, &source)?;
    mem::forget((queue.event(), source, queue));
    gate.open_soon();
    assert_eq!(buffer.as_slice()?, [1; LEN]);
    Ok(())
}

#[test]
fn a_host_function_may_drop_the_last_handles() -> Result<()> {
    let (queue, mut buffer) = (Arc::new(queue()), filled(0)?);
    let (gate, source, program) = (Gate::on(&queue), Arc::new(filled(1)?), crate::program());
    let last = (queue.clone(), source.clone(), program, queue.event());
    queue.call(move || drop(last))?;
    queue.copy(&mut buffer, &source)?;
    drop((queue, source));
    drop(gate);
    assert_eq!(buffer.to_vec()?, [1; LEN]);
    Ok(())
}

#[test]
fn threads_share_buffers_and_queues() -> Result<()> {
    let (shared_queue, constant) = (queue(), filled(7)?);
    let contended = Mutex::new(Buffer::zeroed(&device(), LEN)?);
    let work = |id: u32| {
        let (own_queue, mut own) = (queue(), Buffer::zeroed(&device(), LEN)?);
        for round in 0..40 {
            let (value, mut queues) = (100 * id + round, [&own_queue, &shared_queue]);
            queues.rotate_left(round as usize % 2);
            queues[0].call(thread::yield_now)?;
            let mut buffer = contended.lock().unwrap();
            queues[0].fill(&mut buffer, value)?;
            queues[1].copy(&mut own, &buffer)?;
            drop(buffer);
            queues[0].copy_range(&mut own, 0, &constant, 0..1)?;
            let seen = own.to_vec()?;
            assert_eq!((seen[0], &seen[1..]), (7, &[value; LEN - 1][..]));
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|id| scope.spawn(move || work(id)));
        threads.into_iter().try_for_each(|t| t.join().unwrap())
    })
}
