//! OMPT: a subscriber that calls a tool's device callbacks, and traces devices for it.

mod abi;
mod buffer;
mod callbacks;
mod caller;
mod records;
mod scope;
mod trace;
mod tracing;

use std::ffi::{CString, c_int};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use offload::observe::openmp::Step;
use offload::observe::{Event, Subscriber, Subscription, Topics};
use offload::process::exit;

use crate::{devices, libomp};
use abi::{Connection, Data, Lookup};
use callbacks::Tool;
use tracing::Tracer;

static SUBSCRIPTION: Subscription = Subscription::new(&Listener);
static TOOL: OnceLock<Tool> = OnceLock::new();
/// Set once the tool has been finalised, and must not be called any more.
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

fn tool() -> Option<&'static Tool> {
    TOOL.get().filter(|_| !HAS_ENDED.load(Acquire))
}

/// Connects to the program's tool, the first time. Without one, it subscribes to nothing.
pub fn start() {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    static CONNECTION: Connection = Connection {
        initialize,
        finalize,
        data: 0,
    };
    // Not a `Once`, since the tool may load a library that registers too.
    if !HAS_STARTED.swap(true, Relaxed) {
        // SAFETY: it is static, and libomp only reads it.
        unsafe { libomp::connect_to_tool((&raw const CONNECTION).cast()) };
    }
}

unsafe extern "C" fn initialize(lookup: Lookup, _initial_device: c_int, _: *mut Data) -> c_int {
    // SAFETY: it is libomp's.
    if let Some(tool) = unsafe { Tool::read(lookup) } {
        TOOL.get_or_init(|| tool);
        tracing::prepare_for_fork();
        SUBSCRIPTION.set(Topics::OPENMP | Topics::WHOLE_CONSTRUCTS);
    }
    1
}

unsafe extern "C" fn finalize(_: *mut Data) {
    HAS_ENDED.store(true, Release);
    SUBSCRIPTION.set(Topics::empty());
    buffer::abandon_all();
}

struct Listener;

impl Subscriber for Listener {
    fn on_event(&self, event: &Event<'_>) {
        let (Event::OpenMp(event), Some(tool)) = (event, tool()) else {
            return;
        };
        let tracer = Tracer::of(event.device);
        match &event.step {
            Step::Added => initialize_device(tool, tracer),
            _ if !tracer.is_live() => {}
            Step::Load { program, image } => tool.load(tracer.number(), *program, image),
            Step::Unload { program } => tool.unload(tracer.number(), *program),
            Step::Gone => finalize_device(tracer),
            step => scope::follow(tool, tracer, step),
        }
    }
}

fn initialize_device(tool: &Tool, tracer: &'static Tracer) {
    let Ok(Some(device)) = devices::get(tracer.number().into()) else {
        return;
    };
    let kind = match device.hardware.is_host() {
        true => c"generic-64bit".into(),
        false => CString::new(&*device.hardware.properties().name).unwrap_or_default(),
    };
    if tracer.number() == 0 {
        // For a process whose last program has left before the exit, or never unregisters.
        exit::add_handler(|| Tracer::all().for_each(finalize_device));
    }
    tracer.come_to_life();
    // Tools keep the name.
    tool.initialize(
        tracer.number(),
        kind.into_raw(),
        ptr::from_ref(tracer).cast(),
        tracing::lookup,
    );
}

/// Tools stop their traces here, so they can still use the device.
fn finalize_device(tracer: &Tracer) {
    if let Some(tool) = tool().filter(|_| tracer.begin_to_finalize()) {
        tracer.flush();
        tool.finalize(tracer.number());
        tracer.stop();
    }
}
