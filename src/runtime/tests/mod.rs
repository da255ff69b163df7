//! The runtime on a scripted device.

mod backlogs;
mod copies;
mod failures;
mod frees;
mod waits;

use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use super::*;
use crate::Result;
use crate::backend::fake::{self, Fake, Script};

/// Long enough for a worker to do what it should not.
const A_MOMENT: Duration = Duration::from_millis(20);

/// A fake device. Frees wait for the work of every queue in the process, so tests take turns.
struct Rig {
    fake: Arc<Fake>,
    device: Arc<Device>,
    host: Arc<Device>,
    program: Program,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Rig {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut Capabilities)) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut rig = Self::beside(adjust);
        rig._turn = Some(turn);
        rig
    }

    /// A second device for the test that has the turn.
    fn beside(adjust: impl FnOnce(&mut Capabilities)) -> Self {
        let fake = Arc::new(Fake::new(adjust));
        let device = Arc::new(Device::new(
            &fake::BACKEND,
            0,
            Arc::clone(&fake) as _,
            &Arc::default(),
        ));
        let host = crate::backend::list::BACKENDS
            .iter()
            .find(|it| it.is_host)
            .unwrap();
        Self {
            // SAFETY: a fake image runs nothing.
            program: unsafe { Program::load(&device, b"fake") }.unwrap(),
            host: Arc::clone(&Platform::new(host).devices()[0]),
            fake,
            device,
            _turn: None,
        }
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.fake.script()
    }

    /// Lets this many more commands finish.
    fn allow(&self, commands: usize) {
        let mut script = self.script();
        script.budget = commands;
        script.advance();
    }

    fn accepted(&self) -> String {
        self.script().accepted.join(" ")
    }

    fn finished(&self) -> String {
        self.script().finished.join(" ")
    }

    fn queue(&self) -> Queue {
        Queue::new(&self.device).unwrap()
    }

    fn try_launch(&self, queue: &Queue, name: &str) -> Result<()> {
        launch(&self.program.kernel(name)?, queue)
    }

    fn launch(&self, queue: &Queue, name: &str) {
        self.try_launch(queue, name).unwrap();
    }

    /// A queue whose kernel, and all later work of the device, waits for [`Rig::allow`].
    fn busy_queue(&self, kernel: &str) -> Queue {
        let queue = self.queue();
        self.allow(0);
        self.launch(&queue, kernel);
        queue
    }

    fn allocate(&self, size: usize) -> Address {
        self.device.allocate(MemoryKind::Device, size, 1).unwrap()
    }

    fn upload(&self, queue: Option<&Queue>, to: Address, from: *const [u8]) {
        // SAFETY: each test syncs before its arrays go.
        unsafe {
            copy(
                queue,
                to,
                &self.device,
                Address::of(from.cast::<u8>()),
                &self.host,
                from.len(),
            )
        }
        .unwrap();
    }

    fn download(&self, queue: Option<&Queue>, to: *mut [u8], from: Address) {
        // SAFETY: likewise.
        unsafe {
            copy(
                queue,
                Address::of(to.cast::<u8>()),
                &self.host,
                from,
                &self.device,
                to.len(),
            )
        }
        .unwrap();
    }

    fn first_byte(&self, block: Address) -> u8 {
        let mut byte = [0];
        self.download(None, &raw mut byte, block);
        byte[0]
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.allow(usize::MAX);
        if self._turn.is_some() {
            finish_all_work().unwrap();
            memory::free_all();
        }
    }
}

fn launch(kernel: &Kernel, queue: &Queue) -> Result<()> {
    // SAFETY: a fake kernel does nothing.
    unsafe { kernel.launch(Some(queue), &LaunchSize::ONE, Arguments::packed(&[])) }
}

/// Holds a queue in a host function until the result is dropped.
fn gate(queue: &Queue) -> mpsc::Sender<()> {
    let (closed, opening) = mpsc::channel();
    queue.call(move || while opening.recv().is_ok() {}).unwrap();
    closed
}

#[track_caller]
fn eventually(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed() < Duration::from_secs(20),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(1));
    }
}
