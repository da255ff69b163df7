//! Two workers that poll devices on behalf of many queues, for as long as there is a reason to.
//!
//! One wakes the backlogs that wait for a device. The other gives freed memory back although the
//! program never waits for the work that held it. That may block in a driver, hence the two.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use super::{Timeline, active, reclaim};
use crate::Result;
use crate::process::fork::Frozen;
use crate::process::lock::{Condvar, Mutex};
use crate::process::workers::{self, Task};
use crate::process::{Backoff, Patience, exit, thread};
use crate::runtime::device::Device;

/// This many backlogs may each keep a worker while they wait, which saves them a thread switch.
const MAX_WAITING_WORKERS: usize = 4;
const QUICK_PASS: Duration = Duration::from_micros(20);
const RECLAIM_INTERVAL: Duration = Duration::from_millis(50);
/// How long a thread waits for memory that the poller is in the middle of giving back.
const RELEASE_TIME: Duration = Duration::from_secs(1);

static STATE: Mutex<State> = Mutex::new(State::IDLE);
static STOPPING: Condvar = Condvar::new();
static WAITING_WORKERS: AtomicUsize = AtomicUsize::new(0);
/// The queue whose finished work the poller is releasing things for, or dangling for a cache's
/// blocks. It is only compared.
static RELEASING: AtomicPtr<Timeline> = AtomicPtr::new(ptr::null_mut());

struct State {
    parked: Vec<Parked>,
    is_waking: bool,
    /// Those that cache large blocks, or whose backend has put frees off.
    devices: Vec<Arc<Device>>,
    is_reclaiming: bool,
    is_stopping: bool,
}

impl State {
    const IDLE: Self = Self {
        parked: Vec::new(),
        is_waking: false,
        devices: Vec::new(),
        is_reclaiming: false,
        is_stopping: false,
    };
}

struct Parked {
    backlog: Arc<Timeline>,
    source: Arc<Timeline>,
    position: u64,
}

/// Waits on this worker for a published position, unless enough others are waiting like that.
/// Returns whether the position has finished.
#[inline]
pub(super) fn wait_here(source: &Arc<Timeline>, position: u64) -> Result<bool> {
    if source.is_settled(position) {
        return source.outcome(position).map(|()| true);
    }
    let result = match WAITING_WORKERS.fetch_add(1, Relaxed) < MAX_WAITING_WORKERS {
        true => source.wait(position).map(|()| true),
        false => source.has_finished(position),
    };
    WAITING_WORKERS.fetch_sub(1, Relaxed);
    result
}

/// Schedules a backlog again once a position of `source` has finished or failed.
pub(super) fn park(backlog: &Arc<Timeline>, source: &Arc<Timeline>, position: u64) {
    let (backlog, source) = (Arc::clone(backlog), Arc::clone(source));
    (source.state.lock().stream.as_mut()).map(|stream| stream.watch(position));
    let mut state = STATE.lock();
    state.parked.push(Parked {
        backlog,
        source,
        position,
    });
    if !mem::replace(&mut state.is_waking, true) {
        drop(state);
        workers::schedule(Arc::new(Waker));
    }
}

struct Waker;

impl Task for Waker {
    fn run(self: Arc<Self>) {
        let (mut parked, mut patience) = (Vec::new(), Patience::start());
        loop {
            let mut state = STATE.lock();
            if !state.parked.is_empty() {
                patience = Patience::start();
            }
            parked.append(&mut state.parked);
            if parked.is_empty() {
                return state.is_waking = false;
            }
            drop(state);
            let start = Instant::now();
            let is_ready = |Parked {
                                source, position, ..
                            }: &mut Parked| {
                source.refresh(&mut source.state.lock());
                source.is_settled(*position)
            };
            for ready in parked.extract_if(.., is_ready) {
                workers::schedule(ready.backlog);
                patience = Patience::start();
            }
            parked.first().inspect(|it| it.source.help_drain());
            // However many wait, this leaves most of a core free.
            if start.elapsed() > QUICK_PASS {
                thread::sleep(start.elapsed() * 4);
            }
            patience.pause();
            workers::retry();
            exit::pause_worker();
        }
    }
}

/// Follows giving something back to a backend, which may have put that off.
#[inline]
pub fn follow_deferred_frees(device: &Arc<Device>) {
    if device.capabilities.defers_frees && device.backend.release_deferred() {
        start_reclaiming(Some(device));
    }
}

pub fn follow_cached_blocks(device: &Arc<Device>) {
    start_reclaiming(Some(device));
}

pub(super) fn follow_waiting_things() {
    start_reclaiming(None);
}

fn start_reclaiming(device: Option<&Arc<Device>>) {
    let mut state = STATE.lock();
    if let Some(device) = device
        && !state.devices.iter().any(|it| Arc::ptr_eq(it, device))
    {
        state.devices.push(Arc::clone(device));
    }
    if !mem::replace(&mut state.is_reclaiming, true) {
        drop(state);
        workers::schedule(Arc::new(Reclaimer));
    }
}

struct Reclaimer;

impl Task for Reclaimer {
    fn run(self: Arc<Self>) {
        loop {
            // Exit need not wait for this pause.
            workers::run_user_code(|| {
                drop(STOPPING.wait_at_most(STATE.lock(), RECLAIM_INTERVAL, |it| !it.is_stopping));
            });
            for timeline in active::all() {
                RELEASING.store(Arc::as_ptr(&timeline).cast_mut(), Release);
                timeline.poll();
                RELEASING.store(ptr::null_mut(), Release);
            }
            let mut devices = mem::take(&mut STATE.lock().devices);
            RELEASING.store(ptr::dangling_mut(), Release);
            devices.retain(|device| device.cache.release_old() | device.backend.release_deferred());
            RELEASING.store(ptr::null_mut(), Release);
            devices
                .iter()
                .for_each(|device| start_reclaiming(Some(device)));
            let mut state = STATE.lock();
            if state.is_stopping || (state.devices.is_empty() && !reclaim::is_anything_waiting()) {
                state.is_reclaiming = false;
                let _dropped_after_unlocking = mem::take(&mut state.devices);
                return drop(state);
            }
        }
    }
}

/// Follows a wait, after which the program expects that what the work held has been given back.
#[inline]
pub(super) fn await_release(timeline: &Timeline) {
    if ptr::eq(RELEASING.load(Acquire), timeline) {
        await_any_release();
    }
}

#[cold]
pub fn await_any_release() {
    let current = RELEASING.load(Acquire);
    Backoff::wait_at_most(RELEASE_TIME, || {
        !current.is_null() && RELEASING.load(Acquire) == current
    });
}

/// Has the polling end, while `stop_workers` waits for that. No work is pending.
pub fn stop_with(stop_workers: fn()) {
    STATE.lock().is_stopping = true;
    STOPPING.notify_all();
    stop_workers();
    STATE.lock().is_stopping = false;
}

pub(super) fn freeze(frozen: &mut Frozen) {
    frozen.lock(&STATE, |state| {
        mem::forget(mem::replace(state, State::IDLE));
        WAITING_WORKERS.store(0, Relaxed);
        RELEASING.store(ptr::null_mut(), Relaxed);
    });
}
