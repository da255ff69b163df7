//! The queues that the GPU reads packets from. Several of the user's queues may share one.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hsa_sys::*;

use super::dispatch::{self, Start};
use super::driver::{Driver, hsa, is_inherited};
use super::health::{Health, on_queue_error};
use crate::error::error;
use crate::process::errand::Errand;
use crate::process::lock::{Mutex, MutexGuard, Rank};
use crate::{Result, environment};

/// Busy streams get separate hardware queues up to this many, then share. A GPU runs only about 24
/// over all processes before its driver starts time-slicing them.
const DEFAULT_QUEUES: usize = 8;
const MAX_QUEUES: usize = 128;
/// Packets per hardware queue, if the GPU allows as many.
const RING_SIZE: u32 = 8192;
/// A GPU that takes longer to stop its queues has had a memory fault that was not reported.
const STOP_TIME: Duration = Duration::from_secs(5);

/// An AQL packet. Its first word is its header and setup, and its last two its completion signal.
pub type Packet = [u32; 16];

struct Ring {
    slots: NonNull<Packet>,
    /// One less than the number of slots, which is a power of two.
    mask: u64,
    doorbell: hsa_signal_t,
    written: u64,
    /// Two packets are known to fit while `written` is below this, so the read index is seldom asked.
    limit: u64,
    /// Of the latest packet. It may have been reused since.
    last_signal: hsa_signal_t,
    /// The queue takes no more packets, and may be gone.
    is_closed: bool,
}

// Aligned so that two threads on two hardware queues share no cache line.
#[repr(align(128))]
pub struct HardwareQueue {
    driver: Arc<Driver>,
    handle: NonNull<hsa_queue_t>,
    /// Held from claiming a slot to ringing the doorbell, so doorbell values only grow.
    ring: Mutex<Ring>,
    /// Streams whose latest packets went here.
    users: AtomicU32,
    /// The error callback points to it.
    health: Arc<Health>,
}

// SAFETY: an HSA queue may be used from any thread, and its slots are written only under the lock.
unsafe impl Send for HardwareQueue {}
// SAFETY: as for `Send`.
unsafe impl Sync for HardwareQueue {}

impl HardwareQueue {
    fn new(driver: &Arc<Driver>, agent: hsa_agent_t, health: &Arc<Health>) -> Result<Self> {
        let size = RING_SIZE.min(driver.agent_info(agent, HSA_AGENT_INFO_QUEUE_MAX_SIZE)?);
        let (kind, on_demand) = (HSA_QUEUE_TYPE_MULTI, u32::MAX);
        let data = Arc::as_ptr(health).cast_mut().cast();
        let mut queue = ptr::null_mut();
        // SAFETY: the hardware queue keeps `health` for the callback, and success yields a valid queue.
        let (handle, fields) = unsafe {
            hsa!(
                driver,
                hsa_queue_create(
                    agent,
                    size,
                    kind,
                    on_queue_error,
                    data,
                    on_demand,
                    on_demand,
                    &mut queue
                )
            )?;
            (NonNull::new_unchecked(queue), *queue)
        };
        let slots = NonNull::new(ptr::with_exposed_provenance_mut(fields.base_address));
        let queue = Self {
            driver: Arc::clone(driver),
            handle,
            ring: Mutex::ranked(
                Rank::Ring,
                Ring {
                    slots: slots.expect("a queue has a ring"),
                    mask: u64::from(fields.size) - 1,
                    doorbell: fields.doorbell_signal,
                    written: 0,
                    limit: 0,
                    last_signal: hsa_signal_t::default(),
                    is_closed: false,
                },
            ),
            users: AtomicU32::new(0),
            health: Arc::clone(health),
        };
        // Set after the first packet, this may have no effect.
        // SAFETY: the queue is valid.
        unsafe {
            hsa!(
                driver,
                hsa_amd_profiling_set_profiler_enabled(handle.as_ptr(), 1)
            )?
        };
        Ok(queue)
    }

    #[inline]
    fn enter_if_free(&self) -> bool {
        self.users
            .compare_exchange(0, 1, Ordering::Relaxed, Ordering::Relaxed)
            .is_ok()
    }

    /// Whether its last packet has finished. `armed` is the caller's next signal: it reads as
    /// unfinished, but could be armed again only because its last use had ended.
    fn seems_idle(&self, armed: hsa_signal_t) -> bool {
        let last = self.ring.lock().last_signal;
        // SAFETY: signals are destroyed only with their GPU.
        last == armed || (last.handle != 0 && unsafe { self.driver.is_done(last) })
    }

    /// The first call makes the queue take no more packets, and returns the duty to destroy it.
    fn close(&self) -> Option<Closed> {
        let mut ring = self.ring.lock();
        ring.limit = 0;
        (!std::mem::replace(&mut ring.is_closed, true)).then(|| Closed {
            driver: Arc::clone(&self.driver),
            handle: self.handle,
            health: Arc::clone(&self.health),
        })
    }

    /// Room for two packets, or `None` if the ring is full or closed.
    #[inline]
    pub fn writer(&self) -> Option<Writer<'_>> {
        let mut ring = self.ring.lock();
        if ring.written >= ring.limit {
            std::hint::cold_path();
            if ring.is_closed {
                return None;
            }
            // SAFETY: the queue is valid until it is closed.
            let read =
                unsafe { (self.driver.hsa_queue_load_read_index_scacquire)(self.handle.as_ptr()) };
            // One slot stays spare.
            ring.limit = read + ring.mask - 1;
            if ring.written >= ring.limit {
                return None;
            }
        }
        Some(Writer { queue: self, ring })
    }
}

impl Drop for HardwareQueue {
    fn drop(&mut self) {
        if !is_inherited() {
            self.close().into_iter().for_each(Closed::destroy);
        }
    }
}

/// A queue of the runtime that nothing uses any more.
struct Closed {
    driver: Arc<Driver>,
    handle: NonNull<hsa_queue_t>,
    health: Arc<Health>,
}

// SAFETY: an HSA queue may be destroyed on any thread.
unsafe impl Send for Closed {}

impl Closed {
    /// Stops its kernels. This never returns if one of them has a memory fault first.
    fn destroy(self) {
        if self.health.is_halted() {
            // The queue stays, and so must what its callback points to.
            return std::mem::forget(self.health);
        }
        // SAFETY: the queue is valid, and there is only one `Closed` for it.
        unsafe { (self.driver.hsa_queue_destroy)(self.handle.as_ptr()) };
    }
}

pub struct Writer<'a> {
    queue: &'a HardwareQueue,
    ring: MutexGuard<'a, Ring>,
}

impl Writer<'_> {
    /// Hands a packet to the GPU. Nothing between claiming its slot and publishing it can fail.
    #[inline]
    pub fn publish(&mut self, build: impl FnOnce() -> Packet) {
        let (driver, ring) = (&self.queue.driver, &mut *self.ring);
        // SAFETY: `writer` saw that the GPU has left this slot, which is masked to the ring's
        // length, and the lock makes it ours. The GPU ignores it until the header is stored.
        unsafe {
            let id = (driver.hsa_queue_add_write_index_relaxed)(self.queue.handle.as_ptr(), 1);
            let packet = build();
            let slot = ring
                .slots
                .add((id & ring.mask) as usize)
                .cast::<u32>()
                .as_ptr();
            slot.add(1)
                .copy_from_nonoverlapping(packet[1..].as_ptr(), packet.len() - 1);
            AtomicU32::from_ptr(slot).store(packet[0], Ordering::Release);
            ring.written = id + 1;
            ring.last_signal.handle = u64::from(packet[14]) | u64::from(packet[15]) << 32;
            (driver.hsa_signal_store_screlease)(ring.doorbell, id as i64);
        }
    }

    pub fn publish_barrier(
        &mut self,
        start: Start,
        awaited: [hsa_signal_t; 2],
        done: hsa_signal_t,
    ) {
        self.publish(|| dispatch::barrier(start, awaited, done));
    }
}

/// A stream's hardware queue. A busy stream never moves, since its packets must stay in order. An
/// idle one moves if another stream is busy there.
#[derive(Default)]
pub struct QueueLease {
    queue: Option<Arc<HardwareQueue>>,
    is_busy: bool,
}

impl QueueLease {
    #[inline]
    pub fn take(&mut self, queues: &HardwareQueues, armed: hsa_signal_t) -> Result<&HardwareQueue> {
        if !self.is_busy {
            let is_alone = |queue: &Arc<HardwareQueue>| queue.users.load(Ordering::Relaxed) == 1;
            if !self.queue.as_ref().is_some_and(is_alone) {
                self.choose(queues, armed)?;
            }
            self.is_busy = true;
        }
        // SAFETY: only a lease that has a queue becomes busy.
        Ok(unsafe { self.queue.as_ref().unwrap_unchecked() })
    }

    #[cold]
    fn choose(&mut self, queues: &HardwareQueues, armed: hsa_signal_t) -> Result<()> {
        if !self
            .queue
            .as_ref()
            .is_some_and(|queue| queue.seems_idle(armed))
        {
            *self = Self::default();
            self.queue = Some(Arc::clone(queues.enter(armed)?));
        }
        Ok(())
    }

    /// The stream has no unfinished packet.
    #[inline]
    pub fn set_idle(&mut self) {
        self.is_busy = false;
    }
}

impl Drop for QueueLease {
    fn drop(&mut self) {
        if let Some(queue) = &self.queue {
            queue.users.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// One GPU's hardware queues, made as they are needed.
pub struct HardwareQueues {
    queues: Box<[OnceLock<Arc<HardwareQueue>>]>,
    /// Held while adding a hardware queue. True once the GPU is lost.
    stopped: Mutex<bool>,
    driver: Arc<Driver>,
    agent: hsa_agent_t,
    health: Arc<Health>,
}

impl HardwareQueues {
    pub fn new(driver: &Arc<Driver>, agent: hsa_agent_t, health: &Arc<Health>) -> Self {
        let count = environment::parse("LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES", "1 to 128", |text| {
            let count = environment::number(text)? as usize;
            (1..=MAX_QUEUES).contains(&count).then_some(count)
        });
        Self {
            queues: vec![OnceLock::new(); count.unwrap_or(DEFAULT_QUEUES)].into(),
            stopped: Mutex::ranked(Rank::DriverCalls, false),
            driver: Arc::clone(driver),
            agent,
            health: Arc::clone(health),
        }
    }

    /// Chooses a hardware queue for a stream that was idle: an idle one, a new one or the least shared.
    #[cold]
    fn enter(&self, armed: hsa_signal_t) -> Result<&Arc<HardwareQueue>> {
        let existing = || self.queues.iter().map_while(OnceLock::get);
        if let Some(free) = existing().find(|queue| queue.enter_if_free()) {
            return Ok(free);
        }
        let idle = existing().find(|queue| queue.seems_idle(armed));
        let added = idle.map_or_else(|| self.add(), |_| Ok(()));
        let least_shared = || existing().min_by_key(|queue| queue.users.load(Ordering::Relaxed));
        let Some(queue) = idle.or_else(least_shared) else {
            return added.and(Err(error!(Unknown, "the GPU is lost")));
        };
        queue.users.fetch_add(1, Ordering::Relaxed);
        Ok(queue)
    }

    fn add(&self) -> Result<()> {
        let stopped = self.stopped.lock();
        if let Some(vacancy) = self.queues.iter().find(|queue| queue.get().is_none())
            && !*stopped
        {
            let queue = HardwareQueue::new(&self.driver, self.agent, &self.health)?;
            vacancy.get_or_init(|| Arc::new(queue));
        }
        Ok(())
    }

    /// Stops every hardware queue for good, so that what their packets use can be freed.
    ///
    /// Merely inactivating one crashes the runtime if that has an error of it still to report.
    pub fn stop(&self) {
        let mut stopped = self.stopped.lock();
        if std::mem::replace(&mut *stopped, true) {
            return;
        }
        let queues = self.queues.iter().map_while(OnceLock::get);
        let closed: Vec<_> = queues.filter_map(|queue| queue.close()).collect();
        let destroy = || closed.into_iter().for_each(Closed::destroy);
        if self.health.is_halted() {
            return destroy();
        }
        // A memory fault stops them all, whether or not the runtime reports it.
        let deadline = Instant::now() + STOP_TIME;
        Errand::start(c"offload-stop", destroy)
            .wait_while(|| !self.health.is_halted() && Instant::now() < deadline);
    }
}

impl Drop for HardwareQueues {
    fn drop(&mut self) {
        if !is_inherited() && self.health.fault().is_some() {
            self.stop();
        }
    }
}
