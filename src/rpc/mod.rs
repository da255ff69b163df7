//! Device RPC: the calls that kernels make to the host, in the protocol of LLVM's GPU libc.
//!
//! Each image that has a client gets a [`Service`] with ports of its own. One thread serves them
//! all, for as long as some launch holds a [`Caller`].

mod calls;
mod exchange;
mod files;
mod heap;
mod ports;
mod printf;
pub mod server;

use std::ffi::{c_uint, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use heap::Heap;
use ports::Ports;

use crate::Result;
use crate::backend::{Address, Backend, Device};
use crate::process::Backoff;
use crate::process::lock::Mutex;

/// The variable through which an image's code finds its ports.
pub const CLIENT_VARIABLE: &str = "__llvm_rpc_client";

/// Is given the port and the number of lanes in a wave. Returns 0 if it has served the request, and
/// 0x1001 if the request is not for it.
type Handler = unsafe extern "C" fn(port: *mut c_void, lanes: c_uint) -> c_uint;

/// A program's own handler of requests.
#[derive(Clone, Copy)]
pub struct Callback(Handler);

impl Callback {
    /// # Safety
    /// It can be called from any thread for as long as kernels run, and follows LLVM's protocol.
    pub unsafe fn new(handler: Handler) -> Self {
        Self(handler)
    }
}

/// The handlers that see each request of a platform's devices first, in this order.
#[derive(Default)]
pub struct Callbacks(Mutex<Vec<Callback>>);

impl Callbacks {
    pub fn add(&self, callback: Callback) {
        let mut all = self.0.lock();
        if !all.iter().any(|it| std::ptr::fn_addr_eq(it.0, callback.0)) {
            all.push(callback);
        }
    }

    fn get(&self, index: usize) -> Option<Callback> {
        self.0.lock().get(index).copied()
    }
}

/// What the server knows of one image on one device.
struct Endpoint {
    ports: Ports,
    heap: Heap,
    callbacks: Arc<Callbacks>,
    /// Launches that are not known to have ended.
    running: AtomicUsize,
    /// Those, and the ones that have ended but whose last requests may be waiting.
    callers: AtomicUsize,
    is_being_served: AtomicBool,
    /// The server must let go of it.
    is_closed: AtomicBool,
    /// Whether its memory goes with its driver's exit handler.
    ends_at_exit: bool,
}

impl Endpoint {
    fn is_in_use(&self) -> bool {
        self.callers.load(SeqCst) > 0 && !self.is_closed.load(SeqCst)
    }

    fn is_idle(&self) -> bool {
        self.callers.load(SeqCst) == 0 && !self.is_closed.load(SeqCst)
    }

    fn has_running_kernel(&self) -> bool {
        self.running.load(SeqCst) > 0
    }

    /// Whether a request may be left over from a kernel that has ended.
    fn has_leftovers(&self) -> bool {
        if self.is_closed.load(SeqCst) {
            false
        } else if self.has_running_kernel() {
            // Any other request has a kernel that waits for the answer, and so has not ended.
            self.ports
                .waiting()
                .any(|port| !calls::is_answered(self.ports.header(port).opcode))
        } else {
            self.ports.waiting().next().is_some() || self.is_being_served.load(SeqCst)
        }
    }
}

/// Serves one image, until it is dropped.
pub struct Service(Arc<Endpoint>);

impl Service {
    /// Returns it with the contents for the image's client, which has `client_bytes`.
    pub fn new(
        device: &Arc<dyn Device>,
        callbacks: &Arc<Callbacks>,
        client_bytes: usize,
        wave_size: u32,
        backend: &Backend,
    ) -> Result<(Self, Vec<u64>)> {
        let (ports, client) = Ports::new(device, client_bytes, wave_size)?;
        let endpoint = Arc::new(Endpoint {
            ports,
            heap: Heap::new(device, device.capabilities().defers_frees),
            callbacks: Arc::clone(callbacks),
            running: AtomicUsize::new(0),
            callers: AtomicUsize::new(0),
            is_being_served: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            ends_at_exit: backend.ends_at_exit,
        });
        server::add(&endpoint);
        Ok((Self(endpoint), client))
    }

    /// Comes before each launch of one of the image's kernels.
    pub fn caller(&self) -> Result<Caller> {
        self.0.running.fetch_add(1, SeqCst);
        self.0.callers.fetch_add(1, SeqCst);
        let caller = Caller {
            endpoint: Arc::clone(&self.0),
            ended_in_pass: None,
        };
        server::wake().map(|()| caller)
    }

    /// Serves the kernels that `run` launches and waits for.
    pub fn serve<T>(service: Option<&Self>, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut caller = service.map(Self::caller).transpose()?;
        let (result, mut backoff) = (run()?, Backoff::new());
        while !caller.as_mut().is_none_or(Caller::end) {
            backoff.pause();
        }
        Ok(result)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        server::remove(&self.0);
    }
}

/// One launch of a kernel that may call the host.
pub struct Caller {
    endpoint: Arc<Endpoint>,
    ended_in_pass: Option<u64>,
}

impl Caller {
    /// Notes that the kernel has ended, and tells whether its requests have all been served. Some
    /// wait for no answer, and so can outlive it. This never waits.
    pub fn end(&mut self) -> bool {
        let pass = server::pass();
        let first = *self.ended_in_pass.get_or_insert_with(|| {
            self.endpoint.running.fetch_sub(1, SeqCst);
            pass
        });
        // After a whole pass over the ports, what is waiting is from other kernels.
        pass >= first + 2 || server::is_current_thread() || !self.endpoint.has_leftovers()
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if self.ended_in_pass.is_none() {
            self.endpoint.running.fetch_sub(1, SeqCst);
        }
        self.endpoint.callers.fetch_sub(1, SeqCst);
    }
}

/// Tells the user of a request that cannot be served. The kernel has no way to.
fn report(problem: std::fmt::Arguments<'_>) {
    crate::stderr::say(format_args!("offload error: device RPC: {problem}"));
}

/// A host address that a kernel has sent, and that nobody has checked yet.
fn claimed(address: u64) -> Address {
    Address::new(address as usize)
}
