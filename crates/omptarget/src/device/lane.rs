//! What one construct at a time needs on a GPU. Lanes are pooled, so that in steady state a
//! construct asks the driver for nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use offload::runtime::{self, Arguments, LaunchSize, MemoryKind, Queue};

use super::Device;
use super::history::{Flight, FlightSlot};
use super::kernel::Kernel;
use super::storage::{Storage, address, copy_around};
use crate::hardware;
use crate::report::Result;

/// Results of up to this size in all are fetched with a single wait.
const STAGING_BYTES: usize = 256 << 10;
const PRIVATE_BYTES: usize = 64 << 10;
/// Past this, a second trip to the device is a small share of a region.
const QUICK: Duration = Duration::from_micros(500);
const ARENA_ALIGNMENT: usize = 256;

/// A block that is made on first use, handed out in order, and taken back all at once.
struct Arena {
    kind: MemoryKind,
    size: usize,
    storage: Option<Storage>,
    used: usize,
}

impl Arena {
    fn new(kind: MemoryKind, size: usize) -> Self {
        Self {
            kind,
            size,
            storage: None,
            used: 0,
        }
    }

    fn take(
        &mut self,
        device: &'static Device,
        size: usize,
        alignment: usize,
    ) -> Result<Option<usize>> {
        let start = self.used.next_multiple_of(alignment);
        if start + size > self.size {
            return Ok(None);
        }
        let storage = match &mut self.storage {
            Some(storage) => storage,
            empty => empty.insert(Storage::new(device, self.kind, self.size)?),
        };
        self.used = start + size;
        Ok(Some(storage.start + start))
    }
}

/// Bytes that are on their way to the host, and go to their place once they have come.
struct Arrival {
    from: usize,
    to: usize,
    size: usize,
    untouched: Vec<usize>,
}

pub struct Lane {
    device: &'static Device,
    pub queue: Queue,
    staging: Arena,
    private: Arena,
    /// Host buffers that pending copies use.
    buffers: Vec<Vec<u8>>,
    arrivals: Vec<Arrival>,
    has_work: bool,
    /// The kernel that has been launched, and when.
    running: Option<(Arc<Kernel>, Instant)>,
    /// The same, for a thread that has to explain a fault.
    flight: FlightSlot,
    /// The launch environment, and the reduction buffer behind it, with its size.
    environment: Option<(Storage, usize)>,
    /// What the environment is known to hold.
    environment_contents: Vec<u8>,
}

impl Lane {
    pub fn take(device: &'static Device) -> Result<Box<Self>> {
        if let Some(lane) = device.idle_lanes.lock().pop() {
            return Ok(lane);
        }
        Ok(Box::new(Self {
            device,
            queue: Queue::new(device.hardware)?,
            staging: Arena::new(MemoryKind::Host, STAGING_BYTES),
            private: Arena::new(MemoryKind::Device, PRIVATE_BYTES),
            buffers: Vec::new(),
            arrivals: Vec::new(),
            has_work: false,
            running: None,
            flight: device.history.new_slot(),
            environment: None,
            environment_contents: Vec::new(),
        }))
    }

    /// The queue, for work that [`Lane::finish`] has to wait for.
    pub fn busy_queue(&mut self) -> &Queue {
        self.has_work = true;
        &self.queue
    }

    /// The source stays as it is until the lane has finished.
    pub fn upload(&mut self, to: usize, from: usize, size: usize) -> Result {
        let hardware = self.device.hardware;
        Ok(runtime::copy(
            Some(self.busy_queue()),
            address(to),
            hardware,
            address(from),
            hardware::host(),
            size,
        )?)
    }

    pub fn upload_owned(&mut self, to: usize, bytes: Vec<u8>) -> Result {
        let (from, size) = (bytes.as_ptr().expose_provenance(), bytes.len());
        self.buffers.push(bytes);
        self.upload(to, from, size)
    }

    /// `untouched` lists the addresses of pointers within the range that keep their host values.
    pub fn download(
        &mut self,
        to: usize,
        from: usize,
        size: usize,
        untouched: Vec<usize>,
    ) -> Result {
        let landing = match self.staging.take(self.device, size, 1)? {
            Some(staged) => staged,
            None if untouched.is_empty() => to,
            None => self
                .buffers
                .push_mut(vec![0; size])
                .as_mut_ptr()
                .expose_provenance(),
        };
        if landing != to {
            self.arrivals.push(Arrival {
                from: landing,
                to,
                size,
                untouched,
            });
        }
        let hardware = self.device.hardware;
        Ok(runtime::copy(
            Some(self.busy_queue()),
            address(landing),
            hardware::host(),
            address(from),
            hardware,
            size,
        )?)
    }

    /// Whether it has launched a kernel that was not quick the last time.
    pub fn may_take_long(&self) -> bool {
        self.running
            .as_ref()
            .is_some_and(|(kernel, _)| !kernel.is_quick.load(Relaxed))
    }

    pub fn launch(
        &mut self,
        kernel: Arc<Kernel>,
        size: &LaunchSize,
        arguments: &[u8],
        flight: Flight,
    ) -> Result {
        // First, since another thread may see the kernel fault before this call has returned.
        *self.flight.lock() = Some(flight);
        let launched = self
            .busy_queue()
            .launch(&kernel.code, size, Arguments::packed(arguments));
        launched.inspect_err(|_| *self.flight.lock() = None)?;
        self.running = Some((kernel, Instant::now()));
        Ok(())
    }

    /// Device memory for this construct, if the lane has that much.
    pub fn private(&mut self, size: usize) -> Result<Option<usize>> {
        self.private.take(self.device, size, ARENA_ALIGNMENT)
    }

    /// The address of a launch environment with `extra` bytes behind it. `build` is told where
    /// those start, and returns the contents. A kernel that `restores` them saves the next copy.
    pub fn environment(
        &mut self,
        extra: usize,
        restores: bool,
        build: impl FnOnce(usize) -> Vec<u8>,
    ) -> Result<usize> {
        let size = ARENA_ALIGNMENT + extra;
        let start = match &self.environment {
            Some((storage, room)) if *room >= size => storage.start,
            _ => {
                self.environment = None;
                self.environment_contents.clear();
                let storage = Storage::new(self.device, MemoryKind::Device, size)?;
                self.environment.insert((storage, size)).0.start
            }
        };
        let contents = build(start + ARENA_ALIGNMENT);
        if contents != self.environment_contents {
            self.environment_contents = if restores {
                contents.clone()
            } else {
                Vec::new()
            };
            self.device.tell_launch_environment(start, &contents);
            self.upload_owned(start, contents)?;
        }
        Ok(start)
    }

    pub fn has_work(&self) -> bool {
        self.has_work
    }

    /// Waits for the lane's work, and delivers its downloads.
    pub fn finish(&mut self) -> Result {
        self.queue.sync()?;
        if let Some((kernel, start)) = self.running.take() {
            kernel.is_quick.store(start.elapsed() < QUICK, Relaxed);
            *self.flight.lock() = None;
        }
        self.has_work = false;
        for Arrival {
            from,
            to,
            size,
            untouched,
        } in self.arrivals.drain(..)
        {
            // SAFETY: the bytes have landed in the lane's memory, and the program mapped `to`.
            unsafe { copy_around(to, from, size, &untouched) };
        }
        self.buffers.clear();
        (self.staging.used, self.private.used) = (0, 0);
        Ok(())
    }

    pub fn give_back(mut self: Box<Self>) {
        // A lane that fails is of a lost device, and is not worth keeping.
        if !self.has_work || self.finish().is_ok() {
            self.private.used = 0;
            self.device.idle_lanes.lock().push(self);
        }
    }
}
