//! Failed queues, refused waits, lost devices and forks.

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, panic, thread};

use offload::ErrorKind::{InvalidArgument, Unknown, Unsupported};
use offload::{Buffer, Device, MemoryKind, Queue, Result};

use crate::{Gate, ONE_THREAD, assert_refused, device, program, queue};

fn fail(queue: &Queue) -> Result<()> {
    queue.call(|| panic::resume_unwind(Box::new(())))
}

/// Runs the calling test in a process of its own, where it cannot disturb the others.
pub fn alone(test: fn() -> Result<()>) -> Result<()> {
    const IS_ALONE: &str = "OFFLOAD_TEST_IS_ALONE";
    if env::var_os(IS_ALONE).is_some() {
        return test();
    }
    let mut command = Command::new("timeout");
    command.arg("60").arg(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]);
    let output = command.env(IS_ALONE, "1").output().unwrap();
    let passed = String::from_utf8_lossy(&output.stdout).contains("1 passed");
    assert!(passed && output.status.success(), "{output:?}");
    Ok(())
}

#[test]
fn a_failure_spreads_to_what_was_written_and_to_nothing_else() -> Result<()> {
    let (failing, healthy) = (queue(), queue());
    let new = || Buffer::from_slice(&device(), &[1]);
    let (mut written, mut read, mut untouched) = (new()?, new()?, new()?);
    let gate = Gate::on(&failing);
    fail(&failing)?;
    failing.copy(&mut written, &read)?;
    drop(gate);

    for result in [
        failing.sync(),
        failing.fill(&mut untouched, 2),
        written.to_vec().map(drop),
        written.write(0, &[2]),
        healthy.fill(&mut written, 2),
        healthy.copy(&mut untouched, &written),
    ] {
        assert_refused(result, Unknown, "panicked");
    }
    read.write(0, &[3])?;
    assert_eq!([read.to_vec()?, untouched.to_vec()?], [[3], [1]]);
    healthy.sync()
}

#[test]
fn work_behind_a_panic_is_dropped_even_if_the_payload_cannot_be() -> Result<()> {
    struct Payload;
    impl Drop for Payload {
        fn drop(&mut self) {
            panic::resume_unwind(Box::new(()));
        }
    }
    let (queue, (sender, receiver)) = (queue(), mpsc::channel());
    let gate = Gate::on(&queue);
    queue.call(|| panic::resume_unwind(Box::new(Payload)))?;
    queue.call(move || sender.send(()).unwrap())?;
    drop(gate);
    assert_refused(queue.sync(), Unknown, "panicked");
    let received = receiver.recv_timeout(Duration::from_secs(20));
    assert_eq!(received, Err(mpsc::RecvTimeoutError::Disconnected));
    Ok(())
}

#[test]
fn a_failed_write_does_not_release_the_reads_before_it() -> Result<()> {
    let (reader, failing) = (queue(), queue());
    let mut buffer = Buffer::<u8>::zeroed_in(&device(), MemoryKind::Host, 1)?;
    let (_reading, gate) = (Gate::on(&reader), Gate::on(&failing));
    reader.copy(&mut Buffer::zeroed(&device(), 1)?, &buffer)?;
    fail(&failing)?;
    failing.fill(&mut buffer, 1)?;
    drop(gate);
    for _ in 0..2 {
        assert_refused(buffer.as_mut_slice(), Unknown, "panicked");
    }
    Ok(())
}

#[test]
fn a_host_function_cannot_reach_a_buffer_that_later_work_uses() -> Result<()> {
    let queue = queue();
    let new = || Buffer::<u8>::zeroed_in(&device(), MemoryKind::Host, 1);
    let (mut written, read) = (new()?, new()?);
    let (send_buffers, buffers) = mpsc::channel::<(Buffer<u8>, Buffer<u8>)>();
    let (send_results, results) = mpsc::channel();
    queue.call(move || {
        let (written, mut read) = buffers.recv().unwrap();
        let results = [written.to_vec().map(drop), read.as_mut_slice().map(drop)];
        send_results.send(results).unwrap();
    })?;
    queue.copy(&mut written, &read)?;
    send_buffers.send((written, read)).unwrap();
    for result in results.recv().unwrap() {
        assert_refused(result, InvalidArgument, "deadlock");
    }
    queue.sync()
}

/// Loses a GPU with a trap, which on the host would end the process.
fn lose(queue: &Queue, written: &mut Buffer<u32>) -> Result<()> {
    if *queue.device() == Device::host() {
        return fail(queue);
    }
    // SAFETY: it writes one element.
    unsafe { queue.launch(&program().kernel("trap")?, ONE_THREAD, (written,)) }
}

#[test]
fn after_a_loss_calls_fail_and_drops_return() -> Result<()> {
    alone(|| {
        let (queue, bystander) = (queue(), queue());
        let mut written = Buffer::zeroed_in(&device(), MemoryKind::Host, 1)?;
        let captured = [(); 2].map(|()| Buffer::<u8>::zeroed(&device(), 1));
        lose(&queue, &mut written)?;
        assert_refused(queue.sync(), Unknown, "");

        let is_lost = device() != Device::host();
        assert_eq!(written.as_slice().is_err(), is_lost);
        assert_eq!(Buffer::<u8>::zeroed(&device(), 1).is_err(), is_lost);
        // A host function that is refused is dropped at once, and frees what it owns.
        let [first, second] = captured;
        assert_refused(queue.call(move || drop(first)), Unknown, "");
        assert_eq!(bystander.call(move || drop(second)).is_err(), is_lost);
        assert_eq!(Buffer::from_slice(&Device::host(), &[1])?.to_vec()?, [1]);
        Ok(())
    })
}

#[test]
fn a_forked_child_has_the_host_but_no_pending_work_or_gpu() -> Result<()> {
    alone(|| {
        let (host, held) = (Device::host(), Queue::new(&Device::host())?);
        let (mut pending, mut idle) = (Buffer::zeroed(&host, 1)?, Buffer::zeroed(&host, 1)?);
        let pinned = Buffer::<u8>::zeroed_in(&device(), MemoryKind::Host, 1)?;
        let gate = Gate::on(&held);
        held.fill(&mut pending, 1)?;

        let in_child = panic::AssertUnwindSafe(|| {
            assert_refused(pending.to_vec(), Unsupported, "fork");
            assert_eq!(pinned.as_slice().is_ok(), device() == host);
            drop(pinned);
            Queue::new(&host).unwrap().fill(&mut idle, 2).unwrap();
            assert_eq!(idle.to_vec().unwrap(), [2]);
        });
        let mut status = -1;
        // SAFETY: the only other threads are the library's, and the harness's, which is waiting.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(panic::catch_unwind(in_child).is_err().into()),
                child => libc::waitpid(child, &mut status, 0),
            };
        }
        drop(gate);
        assert_eq!((status, pending.to_vec()?), (0, vec![1]));
        Ok(())
    })
}

#[test]
fn dropped_buffers_are_freed() -> Result<()> {
    alone(|| {
        let buffer = Buffer::<u8>::zeroed(&device(), 1)?;
        let address = offload::runtime::Address::of(buffer.as_ptr());
        offload::runtime::find_allocation(address)?;
        drop(buffer);
        assert!(offload::runtime::find_allocation(address).is_err());
        Ok(())
    })
}
