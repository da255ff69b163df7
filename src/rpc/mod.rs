//! Device RPC: the calls that kernels make to the host, in the protocol of LLVM's GPU libc, by
//! hostcall, or through a printf buffer.
//!
//! Each image that can make any gets a [`Service`]. One thread serves them all, for as long as some
//! launch holds a [`Caller`].

mod calls;
mod exchange;
mod files;
mod heap;
mod hostcall;
mod pinned;
mod ports;
mod print_buffer;
mod print_records;
mod printf;
pub mod server;

use std::ffi::{c_uint, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use heap::Heap;
use hostcall::Hostcall;
pub use hostcall::SharedHostcall;
use pinned::Pinned;
use ports::Ports;
pub use print_buffer::MAX_PRINTING;
use print_buffer::Printer;

use crate::Result;
use crate::backend::{Address, Backend, Command, Device, HostBuffers, Kernel, Module};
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
    ports: Option<Ports>,
    hostcall: Option<Arc<Hostcall>>,
    printer: Option<Printer>,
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
        (self.callers.load(SeqCst) > 0 || self.printer.as_ref().is_some_and(Printer::has_text))
            && !self.is_closed.load(SeqCst)
    }

    fn is_idle(&self) -> bool {
        self.callers.load(SeqCst) == 0 && !self.is_closed.load(SeqCst)
    }

    fn has_running_kernel(&self) -> bool {
        self.running.load(SeqCst) > 0
    }

    /// Whether a request may be left over from a kernel that has ended.
    fn has_leftovers(&self) -> bool {
        let Some(ports) = self.ports.as_ref().filter(|_| !self.is_closed.load(SeqCst)) else {
            return false;
        };
        if self.has_running_kernel() {
            // Any other request has a kernel that waits for the answer, and so has not ended.
            ports
                .waiting()
                .any(|port| !calls::is_answered(ports.header(port).opcode))
        } else {
            ports.waiting().next().is_some() || self.is_being_served.load(SeqCst)
        }
    }
}

/// Serves one image, until it is dropped.
pub struct Service(Arc<Endpoint>);

impl Service {
    /// Returns it with the contents for the image's client, which has `client_bytes` if there is one.
    pub fn new(
        device: &Arc<dyn Device>,
        (callbacks, hostcall): (&Arc<Callbacks>, &SharedHostcall),
        module: &dyn Module,
        client_bytes: Option<usize>,
        backend: &Backend,
    ) -> Result<(Self, Vec<u64>)> {
        let lanes = module.wave_size().unwrap_or(device.properties().wave_size);
        let ports = client_bytes.map(|bytes| Ports::new(device, bytes, lanes));
        let ((ports, client), buffers) = (ports.transpose()?.unzip(), module.host_buffers());
        let endpoint = Arc::new(Endpoint {
            ports,
            hostcall: buffers.hostcall.then(|| hostcall.get(device)).transpose()?,
            printer: buffers
                .printf
                .then(|| Printer::new(device, module.print_formats())),
            heap: Heap::new(device, device.capabilities().defers_frees),
            callbacks: Arc::clone(callbacks),
            running: AtomicUsize::new(0),
            callers: AtomicUsize::new(0),
            is_being_served: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            ends_at_exit: backend.ends_at_exit,
        });
        server::add(&endpoint);
        Ok((Self(endpoint), client.unwrap_or_default()))
    }

    /// Whether this kernel of its image may call the host.
    pub fn serves(&self, kernel: &Kernel) -> bool {
        self.0.ports.is_some() || kernel.host_buffers != HostBuffers::default()
    }

    /// Whether any of its kernels has a printf buffer.
    pub fn prints(&self) -> bool {
        self.0.printer.is_some()
    }

    /// Has `start` launch one of the image's kernels, which is served while the caller lives.
    pub fn launch<T>(
        &self,
        command: &Command<'_>,
        start: impl FnOnce(&Command<'_>) -> Result<T>,
    ) -> Result<(T, Caller)> {
        let (launch, operation) = command.untimed();
        let wanted = match launch {
            Command::Launch(kernel, ..) => kernel.host_buffers,
            _ => HostBuffers::default(),
        };
        let printer = self.0.printer.as_ref().filter(|_| wanted.printf);
        let buffer = printer.map(Printer::take_buffer).transpose()?;
        let addresses = HostBuffers {
            hostcall: self.0.hostcall.as_ref().map_or(0, |it| it.address()),
            printf: buffer.as_ref().map_or(0, |it| it.start.get()),
        };
        self.0.running.fetch_add(1, SeqCst);
        self.0.callers.fetch_add(1, SeqCst);
        let caller = Caller {
            endpoint: Arc::clone(&self.0),
            ended_in_pass: None,
            buffer,
            handed_in: 0,
        };
        server::wake()?;
        let result = match wanted == HostBuffers::default() {
            true => start(command),
            false => start(&Command::Served(launch, &addresses).timed(operation)),
        };
        Ok((result?, caller))
    }

    /// Serves a kernel that `run` launches and waits for.
    pub fn serve(
        &self,
        command: &Command<'_>,
        run: impl FnOnce(&Command<'_>) -> Result<()>,
    ) -> Result<()> {
        let launched = self
            .launch(command, run)
            .inspect_err(|_| server::finish_printing());
        let (((), mut caller), mut backoff) = (launched?, Backoff::new());
        while !caller.end() {
            backoff.pause();
        }
        Ok(())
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
    /// Its printf buffer, and then the number under which that waits to be printed.
    buffer: Option<Pinned>,
    handed_in: u64,
}

impl Caller {
    /// Whether it has a printf buffer that has not been seen printed.
    pub fn is_printing(&self) -> bool {
        self.buffer.is_some() || self.handed_in > 0
    }

    /// Returns whether its text has been printed.
    fn hand_in_text(&mut self) -> bool {
        let Some(printer) = &self.endpoint.printer else {
            return true;
        };
        if let Some(buffer) = self.buffer.take() {
            self.handed_in = printer.hand_in(buffer);
        }
        printer.has_printed(self.handed_in)
    }

    /// Notes that the kernel has ended, and tells whether its requests have all been served. Some
    /// wait for no answer, and so can outlive it. This never waits.
    pub fn end(&mut self) -> bool {
        let pass = server::pass();
        let first = *self.ended_in_pass.get_or_insert_with(|| {
            self.endpoint.running.fetch_sub(1, SeqCst);
            pass
        });
        // After a whole pass over the ports, what is waiting is from other kernels.
        let is_served = pass >= first + 2 || !self.endpoint.has_leftovers();
        (self.hand_in_text() && is_served) || server::is_current_thread()
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if self.ended_in_pass.is_none() {
            self.endpoint.running.fetch_sub(1, SeqCst);
        }
        self.hand_in_text();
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
