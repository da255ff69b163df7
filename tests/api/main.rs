//! The Rust API, on the first device of the platform that `OFFLOAD_TEST_PLATFORM` names, or else on
//! the host.

mod buffers;
mod failures;
mod images;
mod kernels;
mod observers;
mod ordering;

use std::fmt::Debug;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use std::{env, thread};

use offload::{Device, ErrorKind, Grid, Program, Queue, Result};

const ONE_THREAD: Grid = Grid::linear(1, 1);

fn device() -> Device {
    let platform = env::var("OFFLOAD_TEST_PLATFORM").unwrap_or("Host".into());
    let found = Device::all().into_iter().find(|d| d.platform() == platform);
    found.unwrap_or_else(|| panic!("there is no {platform} device"))
}

fn queue() -> Queue {
    Queue::new(&device()).unwrap()
}

/// A fresh copy of kernels.c.
fn program() -> Program {
    static IMAGE: LazyLock<Vec<u8>> =
        LazyLock::new(|| images::image(&device(), "tests/api/kernels.c"));
    // SAFETY: it has no constructors or destructors.
    unsafe { Program::load(&device(), &IMAGE) }.unwrap()
}

/// Holds a queue in a host function until it is dropped.
struct Gate {
    _closed: mpsc::Sender<()>,
}

impl Gate {
    fn on(queue: &Queue) -> Self {
        let (_closed, opening) = mpsc::channel();
        queue.call(move || while opening.recv().is_ok() {}).unwrap();
        Self { _closed }
    }

    /// Leaves time for whatever fails to wait for the queue to go wrong.
    fn open_soon(self) {
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(30));
            drop(self);
        });
    }
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.details().contains(words), "{error}");
    assert_eq!(error.kind(), kind, "{error}");
}

#[test]
fn gpus_come_first_and_a_lack_of_them_is_explained() {
    match Device::all().as_slice() {
        [host] => {
            assert_eq!(*host, Device::host());
            assert_refused(Device::first_gpu(), ErrorKind::NotFound, "AMDGPU: ");
        }
        all => {
            assert_eq!(all.first(), Device::first_gpu().ok().as_ref());
            assert_eq!(all.last(), Some(&Device::host()));
            assert_ne!(all[0], all[1]);
        }
    }
}

#[test]
fn elapsed_time_covers_the_work_and_has_a_direction() -> Result<()> {
    const PAUSE: Duration = Duration::from_millis(20);
    let queue = queue();
    let start = queue.profiling_event()?;
    queue.call(|| thread::sleep(PAUSE))?;
    let ends = (0..50).map(|_| queue.profiling_event());
    let ends = ends.collect::<Result<Vec<_>>>()?;
    drop(queue);

    // The device's clock is not quite the host's.
    assert!(ends[0].duration_since(&start)? > PAUSE * 9 / 10);
    assert_eq!(start.duration_since(&start)?, Duration::ZERO);
    for pair in ends.windows(2) {
        pair[1].duration_since(&pair[0])?;
    }
    let backwards = start.duration_since(&ends[0]);
    assert_refused(backwards, ErrorKind::InvalidArgument, "before `start`");
    for other in Device::all().iter().filter(|other| **other != device()) {
        let elsewhere = Queue::new(other)?.profiling_event()?.duration_since(&start);
        assert_refused(elsewhere, ErrorKind::InvalidDevice, "different devices");
    }
    Ok(())
}
