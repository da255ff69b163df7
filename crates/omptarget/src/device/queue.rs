//! What one construct at a time needs on a GPU. These are pooled, so that in steady state a
//! construct asks the driver for nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use offload::runtime::{Address, Event, MemoryKind, Queue};

use super::Device;
use super::history::{History, RegionSlot, RunningRegion};
use crate::abi::POINTER_BYTES;
use crate::mapping::Storage;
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
            empty => empty.insert(Storage::new(&device.hardware, self.kind, self.size)?),
        };
        self.used = start + size;
        Ok(Some(storage.start + start))
    }
}

/// Bytes that land elsewhere on the host first, and go to their place once they have come.
pub struct Arrival {
    pub landing: usize,
    to: usize,
    size: usize,
    /// The rising addresses of the pointers that keep their host values.
    untouched: Vec<usize>,
    _buffer: Vec<u8>,
}

impl Arrival {
    pub fn buffered(to: usize, size: usize, untouched: Vec<usize>) -> Self {
        let mut _buffer = Vec::<u8>::with_capacity(size);
        let landing = _buffer.as_mut_ptr().expose_provenance();
        Self {
            landing,
            to,
            size,
            untouched,
            _buffer,
        }
    }

    /// # Safety
    /// The bytes have landed, and their place is valid.
    pub unsafe fn deliver(self) {
        let (to, mut done) = (self.to, 0);
        let gaps = self
            .untouched
            .iter()
            .map(|&gap| (gap.saturating_sub(to), gap + POINTER_BYTES - to));
        for (gap_start, gap_end) in gaps.chain([(self.size, self.size)]) {
            if gap_start > done {
                let [to, from] = [to, self.landing].map(|it| Address::new(it + done).as_ptr());
                // SAFETY: the caller's promise, and this piece lies inside both ranges.
                unsafe { to.copy_from_nonoverlapping(from, gap_start - done) };
            }
            done = gap_end;
        }
    }
}

/// The kernel that a queue has been given.
enum Running {
    None,
    /// Its results are fetched once it has ended, however long it takes.
    Untimed,
    /// With whether it was quick the last time, and when it was launched.
    Timed(Arc<AtomicBool>, Instant),
}

pub struct PooledQueue {
    device: &'static Device,
    queue: Queue,
    staging: Arena,
    private: Arena,
    /// Host buffers that pending uploads read.
    pub buffers: Vec<Vec<u8>>,
    arrivals: Vec<Arrival>,
    has_work: bool,
    running: Running,
    /// Its region, for a thread that has to explain a fault.
    region: Option<RegionSlot>,
    /// The launch environment, and the reduction buffer behind it, with its size.
    environment: Option<(Storage, usize)>,
    /// What the environment is known to hold.
    environment_contents: Vec<u8>,
}

impl PooledQueue {
    pub fn take(device: &'static Device) -> Result<Box<Self>> {
        if let Some(idle) = device.idle_queues.lock().pop() {
            return Ok(idle);
        }
        Ok(Box::new(Self {
            device,
            queue: Queue::new(&device.hardware)?,
            staging: Arena::new(MemoryKind::Host, STAGING_BYTES),
            private: Arena::new(MemoryKind::Device, PRIVATE_BYTES),
            buffers: Vec::new(),
            arrivals: Vec::new(),
            has_work: false,
            running: Running::None,
            region: device.history.as_ref().map(History::new_slot),
            environment: None,
            environment_contents: Vec::new(),
        }))
    }

    /// The queue, for work that [`PooledQueue::finish`] has to wait for.
    pub fn for_work(&mut self) -> &Queue {
        self.has_work = true;
        &self.queue
    }

    pub fn has_work(&self) -> bool {
        self.has_work
    }

    pub fn is_running(&self) -> bool {
        matches!(self.queue.is_idle(), Ok(false))
    }

    pub fn event(&self) -> Event {
        self.queue.event()
    }

    /// Where a download to `to` should land.
    ///
    /// # Safety
    /// The download is enqueued next, and `to` is valid until it has finished.
    pub unsafe fn expect(
        &mut self,
        to: usize,
        size: usize,
        untouched: Vec<usize>,
    ) -> Result<usize> {
        let arrival = match self.staging.take(self.device, size, 1)? {
            Some(landing) => Arrival {
                landing,
                to,
                size,
                untouched,
                _buffer: Vec::new(),
            },
            None if untouched.is_empty() => return Ok(to),
            None => Arrival::buffered(to, size, untouched),
        };
        Ok(self.arrivals.push_mut(arrival).landing)
    }

    /// Whether it has launched a kernel that is better waited for before its results are fetched.
    pub fn should_finish_first(&self) -> bool {
        match &self.running {
            Running::None => false,
            Running::Untimed => true,
            Running::Timed(is_quick, _) => !is_quick.load(Relaxed),
        }
    }

    /// Has `launch` enqueue a region's kernel. `is_quick` is that kernel's, and is kept up to date.
    pub fn run_region(
        &mut self,
        region: RunningRegion,
        is_quick: &Arc<AtomicBool>,
        launch: impl FnOnce(&Queue) -> offload::Result<()>,
    ) -> Result {
        // First, since another thread may see the kernel fault before the launch has returned.
        self.set_region(Some(region));
        launch(self.for_work()).inspect_err(|_| self.set_region(None))?;
        self.running = match self
            .device
            .hardware
            .capabilities()
            .copies_behind_kernels_by_kernel
        {
            true => Running::Untimed,
            false => Running::Timed(Arc::clone(is_quick), Instant::now()),
        };
        Ok(())
    }

    fn set_region(&self, region: Option<RunningRegion>) {
        if let Some(slot) = &self.region {
            *slot.lock() = region;
        }
    }

    /// Device memory for this construct, if there is that much left.
    pub fn private(&mut self, size: usize) -> Result<Option<usize>> {
        self.private.take(self.device, size, ARENA_ALIGNMENT)
    }

    /// The address of a launch environment with `extra` bytes behind it, and the contents that have
    /// to be uploaded there. `build` is told where the extra bytes start, and returns the contents.
    /// A kernel that `restores` them saves the next upload.
    pub fn environment(
        &mut self,
        extra: usize,
        restores: bool,
        build: impl FnOnce(usize) -> Vec<u8>,
    ) -> Result<(usize, Option<Vec<u8>>)> {
        let size = ARENA_ALIGNMENT + extra;
        let start = match &self.environment {
            Some((storage, room)) if *room >= size => storage.start,
            _ => {
                self.environment = None;
                self.environment_contents.clear();
                let storage = Storage::new(&self.device.hardware, MemoryKind::Device, size)?;
                self.environment.insert((storage, size)).0.start
            }
        };
        let contents = build(start + ARENA_ALIGNMENT);
        if contents == self.environment_contents {
            return Ok((start, None));
        }
        self.environment_contents = if restores {
            contents.clone()
        } else {
            Vec::new()
        };
        Ok((start, Some(contents)))
    }

    /// Waits for its work, and delivers its downloads.
    pub fn finish(&mut self) -> Result {
        self.queue.sync()?;
        if !matches!(self.running, Running::None) {
            if let Running::Timed(is_quick, start) = &self.running {
                is_quick.store(start.elapsed() < QUICK, Relaxed);
            }
            self.running = Running::None;
            self.set_region(None);
        }
        self.has_work = false;
        if !self.arrivals.is_empty() {
            // SAFETY: the promise of `expect`, and the queue has finished.
            (self.arrivals.drain(..)).for_each(|arrival| unsafe { arrival.deliver() });
        }
        self.buffers.clear();
        (self.staging.used, self.private.used) = (0, 0);
        Ok(())
    }

    pub fn give_back(mut self: Box<Self>) {
        // One that fails is of a lost device, and is not worth keeping.
        if !self.has_work || self.finish().is_ok() {
            self.private.used = 0;
            self.device.idle_queues.lock().push(self);
        }
    }
}
