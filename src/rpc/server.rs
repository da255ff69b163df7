//! The thread that polls the ports.
//!
//! It exists only while a kernel could call, and for a moment after. It takes no queue's lock and
//! asks no driver about progress, since either could be waiting for a kernel that waits for it.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};
use std::{mem, panic};

use super::exchange::Exchange;
use super::print_buffer::Printer;
use super::{Endpoint, calls};
use crate::error::error;
use crate::process::Backoff;
use crate::process::fork::Participant;
use crate::process::lock::{Mutex, Rank};
use crate::process::thread::{self, Job, Thread};
use crate::{Result, observe};

/// After a request, the next is awaited this long without sleeping.
const SPIN: Duration = Duration::from_micros(200);
/// The pause between two looks at the ports, until a first request comes.
const QUIET_PAUSE: Duration = Duration::from_millis(1);
/// The thread outlasts the last kernel by this much, so that a run of launches starts only one.
const LINGER: Duration = Duration::from_millis(100);
/// How often the queues are polled, in case the program does not notice that its kernels have ended.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long unloading waits for the thread. Only user code can hold it up for long.
const GRACE: Duration = Duration::from_secs(1);

static SERVER: Mutex<Server> = Mutex::new(Server {
    endpoints: Vec::new(),
    thread: None,
});
/// Written under the lock.
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static PASSES: AtomicU64 = AtomicU64::new(0);
static ARE_CHORES_RUNNING: AtomicBool = AtomicBool::new(false);

static SERVE: Job = Job {
    name: c"offload-rpc",
    run: serve,
};
static CHORES: Job = Job {
    name: c"offload-chores",
    run: || {
        panic::catch_unwind(do_chores).ok();
        ARE_CHORES_RUNNING.store(false, SeqCst);
    },
};

thread_local! {
    static IS_SERVER: Cell<bool> = const { Cell::new(false) };
}

struct Server {
    endpoints: Vec<Arc<Endpoint>>,
    /// The latest, which may have ended.
    thread: Option<Thread>,
}

/// A child has neither the thread nor the GPUs.
pub static FORK: Participant = Participant {
    rank: Rank::Leaf,
    freeze: |frozen| {
        frozen.lock(&SERVER, |server| {
            server.thread = None;
            mem::forget(mem::take(&mut server.endpoints));
            IS_RUNNING.store(false, SeqCst);
        });
    },
};

pub(super) fn add(endpoint: &Arc<Endpoint>) {
    SERVER.lock().endpoints.push(Arc::clone(endpoint));
}

pub(super) fn remove(endpoint: &Arc<Endpoint>) {
    endpoint.is_closed.store(true, SeqCst);
    let mut server = SERVER.lock();
    let removed = server
        .endpoints
        .extract_if(.., |it| Arc::ptr_eq(it, endpoint));
    let was_listed = removed.count() > 0;
    drop(server);
    // So that its memory is back with the driver when its image has gone.
    wait_briefly_while(|| was_listed && Arc::strong_count(endpoint) > 1);
}

fn endpoint(index: usize) -> Option<Arc<Endpoint>> {
    SERVER.lock().endpoints.get(index).cloned()
}

/// Holds no lock between two of them, and may miss one that is added or removed meanwhile.
fn endpoints() -> impl Iterator<Item = Arc<Endpoint>> {
    (0..).map_while(endpoint)
}

/// Gives back the memory that kernels have freed, even while some still run.
pub fn release_freed_memory() {
    endpoints().for_each(|endpoint| endpoint.heap.release_freed());
}

/// Stops serving the devices whose driver is about to shut down with the process.
pub fn close_at_exit() {
    for endpoint in endpoints().filter(|endpoint| endpoint.ends_at_exit) {
        let was_in_use = endpoint.is_in_use();
        endpoint.is_closed.store(true, SeqCst);
        let pass = pass();
        wait_briefly_while(|| was_in_use && self::pass() == pass);
    }
}

/// For kernels that have failed, since a program often exits as soon as it learns of that.
pub fn finish_printing() {
    let has_text =
        |it: Arc<Endpoint>| it.is_in_use() && it.printer.as_ref().is_some_and(Printer::has_text);
    wait_briefly_while(|| endpoints().any(has_text));
}

pub fn is_running() -> bool {
    IS_RUNNING.load(SeqCst)
}

/// Joins the thread, once every image has been unloaded.
pub fn stop() {
    wait_briefly_while(|| IS_RUNNING.load(SeqCst));
    let mut server = SERVER.lock();
    let ended = server.thread.take_if(|_| !IS_RUNNING.load(SeqCst));
    drop(server);
    ended.into_iter().for_each(Thread::join);
}

fn wait_briefly_while(is_busy: impl Fn() -> bool) {
    Backoff::wait_at_most(GRACE, || is_busy() && !is_current_thread());
}

/// How many times the server has gone over all ports.
pub(super) fn pass() -> u64 {
    PASSES.load(SeqCst)
}

pub(super) fn is_current_thread() -> bool {
    IS_SERVER.get()
}

/// Follows the counting of a caller.
pub(super) fn wake() -> Result<()> {
    if IS_RUNNING.load(SeqCst) {
        return Ok(());
    }
    let mut server = SERVER.lock();
    if !IS_RUNNING.load(SeqCst) {
        // It has nothing left to do but return.
        server.thread.take().into_iter().for_each(Thread::join);
        let thread = Thread::spawn(&SERVE)
            .map_err(|cause| error!(OutOfResources, "cannot start the RPC server: {cause}"))?;
        server.thread = Some(thread);
        IS_RUNNING.store(true, SeqCst);
    }
    Ok(())
}

/// False if a kernel has been launched meanwhile.
fn try_to_end() -> bool {
    let server = SERVER.lock();
    // Before looking, so that a launch either is seen or starts a new thread.
    IS_RUNNING.store(false, SeqCst);
    let is_needed = server.endpoints.iter().any(|it| it.is_in_use());
    IS_RUNNING.store(is_needed, SeqCst);
    !is_needed
}

fn serve() {
    IS_SERVER.set(true);
    let (mut pacer, mut last_used) = (Pacer::new(), Instant::now());
    loop {
        let (mut has_images, mut is_in_use) = (false, false);
        for endpoint in endpoints() {
            has_images = true;
            if endpoint.is_in_use() {
                is_in_use = true;
                // Other kernels depend on this thread, whatever happens to one request.
                let serve = || serve_requests(&endpoint, &mut pacer);
                panic::catch_unwind(panic::AssertUnwindSafe(serve)).ok();
                endpoint.is_being_served.store(false, SeqCst);
            } else if endpoint.is_idle() && endpoint.heap.has_freed() {
                pacer.start_chores();
            }
        }
        PASSES.fetch_add(1, SeqCst);
        if is_in_use {
            last_used = Instant::now();
            pacer.pause();
        } else if (has_images && last_used.elapsed() < LINGER) || !pacer.try_join_chores() {
            pacer.sleep();
        } else if try_to_end() {
            return;
        }
    }
}

/// The server's work that could wait for a kernel, and so gets a thread of its own.
fn do_chores() {
    observe::poll_devices();
    for endpoint in endpoints() {
        endpoint.heap.release_freed_if(|| endpoint.is_idle());
    }
}

fn serve_requests(endpoint: &Endpoint, pacer: &mut Pacer) {
    if let Some(ports) = &endpoint.ports {
        for port in ports.waiting() {
            endpoint.is_being_served.store(true, SeqCst);
            calls::serve(&mut Exchange::new(endpoint, ports, port, pacer));
            pacer.note_request();
        }
    }
    let has_answered = endpoint.hostcall.as_ref().is_some_and(|it| it.serve());
    if endpoint.printer.as_ref().is_some_and(|it| it.print_next()) || has_answered {
        pacer.note_request();
    }
}

/// Makes the server look often while kernels call, and seldom while they do not.
pub(super) struct Pacer {
    last_request: Option<Instant>,
    backoff: Backoff,
    last_poll: Instant,
    chores: Option<Thread>,
}

impl Pacer {
    fn new() -> Self {
        Self {
            last_request: None,
            backoff: Backoff::new(),
            last_poll: Instant::now(),
            chores: None,
        }
    }

    pub fn note_request(&mut self) {
        (self.last_request, self.backoff) = (Some(Instant::now()), Backoff::new());
    }

    /// While a kernel may be running.
    pub fn pause(&mut self) {
        if self.last_poll.elapsed() > POLL_INTERVAL {
            self.start_chores();
        }
        self.sleep();
    }

    fn start_chores(&mut self) {
        if self.try_join_chores() {
            ARE_CHORES_RUNNING.store(true, SeqCst);
            (self.chores, self.last_poll) = (Thread::spawn(&CHORES).ok(), Instant::now());
        }
    }

    fn sleep(&mut self) {
        match self.last_request {
            Some(time) if time.elapsed() < SPIN => std::thread::yield_now(),
            Some(_) => self.backoff.pause(),
            None => thread::sleep(QUIET_PAUSE),
        }
    }

    /// False while they are still being done, which may take until a kernel has been served.
    fn try_join_chores(&mut self) -> bool {
        let ended = self.chores.take_if(|_| !ARE_CHORES_RUNNING.load(SeqCst));
        ended.into_iter().for_each(Thread::join);
        self.chores.is_none()
    }
}
