//! Keeps an old HSA runtime usable in the program's last exit handlers and destructors.
//!
//! It makes each copy engine on first use, and aborts if its static destructors have run by then.

use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use super::gpu::AmdGpu;
use crate::Result;
use crate::backend::{Command, Device, Endpoint, MemoryKind, Pattern, Place};
use crate::process::exit;
use crate::process::lock::Mutex;
use crate::process::thread::Job;

const TIME_LIMIT: Duration = Duration::from_secs(2);

static GPUS: Mutex<Vec<Weak<AmdGpu>>> = Mutex::new(Vec::new());

/// Call this after the runtime has started, so that the handler runs before its destructors.
pub fn make_engines_at_exit(gpus: &[Arc<AmdGpu>]) {
    static HANDLER: Once = Once::new();
    static JOB: Job = Job {
        name: c"offload-exit",
        run: || {
            let gpus: Vec<_> = GPUS.lock().iter().filter_map(Weak::upgrade).collect();
            gpus.iter().for_each(|gpu| drop(use_each_engine(gpu)));
        },
    };
    *GPUS.lock() = gpus.iter().map(Arc::downgrade).collect();
    HANDLER.call_once(|| exit::add_handler(|| exit::run_apart(&JOB, TIME_LIMIT)));
}

fn use_each_engine(gpu: &AmdGpu) -> Result<()> {
    const SIZE: usize = 4;
    gpu.check()?;
    let device = Endpoint::new(gpu.allocate(MemoryKind::Device, SIZE, 1)?, Place::Device);
    let host = Endpoint::new(gpu.allocate(MemoryKind::Host, SIZE, 1)?, Place::Pinned);
    let size = SIZE;
    let copy = |to, from| Command::Copy { to, from, size };
    // A fill loads our kernels, for which the runtime uses its third engine.
    let (to, pattern) = (device.address, Pattern::One(0));
    let fill = (gpu.transfer_kernels.as_ref()).map(|_| Command::Fill { to, pattern, size });
    for command in [copy(device, host), copy(host, device)].iter().chain(&fill) {
        // SAFETY: both blocks are this function's, and the command is done on return.
        unsafe { gpu.run(command) }?;
    }
    // SAFETY: as above.
    unsafe {
        gpu.free(device.address, MemoryKind::Device, SIZE);
        gpu.free(host.address, MemoryKind::Host, SIZE);
    }
    Ok(())
}
