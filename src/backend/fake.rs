//! A device that does what a test tells it to. Its memory is the host's, and its kernels do nothing.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use super::*;
use crate::error::{ensure, error};
use crate::image::{Image, Signature};
use crate::observe::Operation;
use crate::process::{faults, now};
use crate::{Reason, Result};

pub static BACKEND: Backend = Backend {
    name: "Fake",
    is_host: false,
    description: "a fake device",
    recognises: |_| false,
    architectures: &[],
    start: || Ok(Vec::new()),
    stop: || {},
    ends_at_exit: false,
};

pub const MEMORY_BYTES: usize = 64 << 20;

/// What a test can set and see.
pub struct Script {
    /// How many more commands finish.
    pub budget: usize,
    /// How many unfinished ones a stream takes.
    pub room: usize,
    pub refuses_next: bool,
    /// A word for each command that a stream has accepted, or its kernel's name.
    pub accepted: Vec<String>,
    /// Likewise for those that have finished, on a stream or not.
    pub finished: Vec<String>,
    pub blocks: HashMap<usize, Vec<u8>>,
    is_lost: bool,
    streams: Vec<VecDeque<Pending>>,
}

struct Pending {
    position: u64,
    command: SavedCommand,
    done: Arc<Done>,
}

#[derive(Default)]
struct Done(AtomicBool);

impl Fence for Done {
    fn spin(&self) {}
}

fn word(command: &Command<'_>) -> String {
    String::from(match command {
        Command::Launch(kernel, ..) => &kernel.name,
        Command::Copy { .. } => "copy",
        Command::Upload(..) => "upload",
        Command::Fill { .. } => "fill",
        Command::Prefetch { .. } => "prefetch",
        Command::Checkpoint => "checkpoint",
        Command::Timestamp(_) => "timestamp",
        Command::Wait(_) => "wait",
        Command::Foreign => "foreign",
        Command::Timed(command, _) | Command::Served(command, _) => return word(command),
    })
}

impl Script {
    pub fn lose(&mut self) {
        faults::report();
        self.is_lost = true;
    }

    fn check(&self) -> Result<()> {
        let (device, fault) = ("the fake".into(), "a test said so".into());
        match self.is_lost {
            true => Err(Reason::DeviceLost { device, fault }.into()),
            false => Ok(()),
        }
    }

    /// Returns false if it has to wait for another stream.
    fn execute(&mut self, command: &Command<'_>) -> bool {
        let (command, operation) = command.untimed();
        if let Command::Wait(fence) = command {
            let fence: &dyn Any = &***fence;
            if !fence.downcast_ref::<Done>().unwrap().0.load(SeqCst) {
                return false;
            }
        }
        // SAFETY: the promises that the command was submitted with.
        Operation::around(operation, || unsafe {
            match *command {
                Command::Copy { to, from, size } => {
                    to.address.as_ptr().copy_from(from.address.as_ptr(), size)
                }
                Command::Upload(to, bytes) => {
                    to.as_ptr().copy_from(bytes.as_ptr().cast(), bytes.len())
                }
                Command::Timestamp(time) => drop(time.set(Ok(now()))),
                _ => {}
            }
        });
        self.finished.push(word(command));
        true
    }

    /// Finishes as many commands as it may.
    pub fn advance(&mut self) {
        let mut stream = 0;
        while self.budget > 0 && !self.is_lost && stream < self.streams.len() {
            match self.streams[stream].pop_front() {
                Some(next) if next.command.with(|it| self.execute(it)) => {
                    next.done.0.store(true, SeqCst);
                    (self.budget, stream) = (self.budget - 1, 0);
                }
                blocked => {
                    blocked
                        .into_iter()
                        .for_each(|it| self.streams[stream].push_front(it));
                    stream += 1;
                }
            }
        }
    }
}

pub struct Fake {
    properties: Properties,
    capabilities: Capabilities,
    script: Arc<Mutex<Script>>,
}

impl Fake {
    pub fn new(adjust: impl FnOnce(&mut Capabilities)) -> Self {
        let host = (host::BACKEND.start)().unwrap().remove(0);
        let mut capabilities = Capabilities {
            has_streams: true,
            has_own_memory: true,
            prefers_zero_copy: false,
            max_alignment: 1,
            ..host.capabilities()
        };
        adjust(&mut capabilities);
        let script = Script {
            budget: usize::MAX,
            room: usize::MAX,
            refuses_next: false,
            accepted: Vec::new(),
            finished: Vec::new(),
            blocks: HashMap::new(),
            is_lost: false,
            streams: Vec::new(),
        };
        Self {
            properties: Properties {
                memory_size: MEMORY_BYTES as u64,
                ..host.properties().clone()
            },
            capabilities,
            script: Arc::new(Mutex::new(script)),
        }
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        lock(&self.script)
    }
}

/// A test that has failed must still be able to clean up.
fn lock(script: &Mutex<Script>) -> MutexGuard<'_, Script> {
    script
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}

impl Device for Fake {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn check(&self) -> Result<()> {
        self.script().check()
    }

    fn allocate(&self, _: MemoryKind, size: usize, _: usize) -> Result<Address> {
        let blocks = &mut self.script().blocks;
        let used: usize = blocks.values().map(Vec::len).sum();
        ensure!(
            used + size <= MEMORY_BYTES,
            OutOfResources,
            "the fake is full"
        );
        let mut block = vec![0; size];
        let address = Address::of(block.as_mut_ptr());
        blocks.insert(address.get(), block);
        Ok(address)
    }

    unsafe fn free(&self, block: Address, _: MemoryKind, size: usize) {
        let block = self.script().blocks.remove(&block.get());
        assert_eq!(block.map(|it| it.len()), Some(size));
    }

    fn may_write(&self, _: Address) -> bool {
        false
    }

    fn check_image(&self, _: &[u8]) -> Result<Fit> {
        Ok(Fit::Exact)
    }

    unsafe fn link(&self, _: &Image<'_>) -> Result<Box<dyn Module>> {
        Ok(Box::new(FakeModule(Arc::clone(&self.script))))
    }

    fn best_group_size(&self, _: &Kernel, _: usize) -> Result<usize> {
        Ok(1)
    }

    fn stream(&self) -> Option<Box<dyn Stream>> {
        let streams = &mut self.script().streams;
        streams.push(VecDeque::new());
        let (script, index) = (Arc::clone(&self.script), streams.len() - 1);
        Some(Box::new(FakeStream { script, index }))
    }

    unsafe fn run(&self, command: &Command<'_>) -> Result<()> {
        let mut script = self.script();
        script.check().map(|()| _ = script.execute(command))
    }
}

/// Has a kernel of every name, without parameters.
struct FakeModule(Arc<Mutex<Script>>);

impl Module for FakeModule {
    fn kernel(&self, name: &str) -> Result<Kernel> {
        let native = Box::new(0u8);
        Ok(Kernel {
            id: (&raw const *native).addr() as u64,
            name: name.into(),
            signature: Some(Signature::new(name, Vec::new())?),
            max_group_size: 64,
            group_memory: 0,
            needs_scratch: false,
            host_buffers: Default::default(),
            registers: None,
            native,
        })
    }

    fn global(&self, name: &str) -> Result<(Address, usize)> {
        Err(error!(NotFound, "there is no {name}"))
    }
}

impl Drop for FakeModule {
    fn drop(&mut self) {
        lock(&self.0).finished.push("unload".into());
    }
}

struct FakeStream {
    script: Arc<Mutex<Script>>,
    index: usize,
}

impl Stream for FakeStream {
    unsafe fn submit(&mut self, position: u64, command: &Command<'_>) -> Result<Submission> {
        let mut script = lock(&self.script);
        script.check()?;
        ensure!(
            !std::mem::take(&mut script.refuses_next),
            Unknown,
            "the fake refuses"
        );
        if script.streams[self.index].len() >= script.room {
            return Ok(Submission::Full);
        }
        script.accepted.push(word(command));
        // SAFETY: the caller's promise.
        let (command, done) = (unsafe { command.save() }, Arc::default());
        script.streams[self.index].push_back(Pending {
            position,
            command,
            done,
        });
        Ok(Submission::Accepted)
    }

    fn retire(&mut self) -> Progress {
        let mut script = lock(&self.script);
        script.advance();
        match (script.streams[self.index].front(), script.check()) {
            (None, _) => Progress::Idle,
            (Some(next), Ok(())) => Progress::Reached(next.position),
            (Some(next), Err(error)) => Progress::failed(next.position, error),
        }
    }

    fn unfinished_launches(&self) -> Vec<(u64, KernelId)> {
        let launch = |pending: &Pending| {
            pending.command.with(|command| match command.untimed().0 {
                Command::Launch(kernel, ..) => Some((pending.position, kernel.id)),
                _ => None,
            })
        };
        lock(&self.script).streams[self.index]
            .iter()
            .filter_map(launch)
            .collect()
    }

    fn fence(&mut self, position: u64) -> Result<Option<Arc<dyn Fence>>> {
        Ok(self.watch(position))
    }

    fn watch(&mut self, position: u64) -> Option<Arc<dyn Fence>> {
        let script = lock(&self.script);
        let last = script.streams[self.index]
            .iter()
            .rfind(|it| it.position <= position)?;
        Some(Arc::clone(&last.done) as _)
    }
}
