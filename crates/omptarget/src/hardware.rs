//! The runtime's devices, and which of them can run an image.

use std::sync::{Arc, LazyLock};

use offload::runtime::{self, Platform, Runtime};
use offload::{ErrorKind, profile};

use crate::report::{Failure, fail};

/// It is never shut down: exit handlers and other threads may use devices to the very end.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    profile::start();
    Runtime::start(|_| true)
});

/// Starts the profiler, so that a trace tells even of a program that gets no device.
pub fn start() {
    LazyLock::force(&RUNTIME);
}

pub fn platforms() -> &'static [Arc<Platform>] {
    RUNTIME.platforms()
}

/// The runtime's name for ordinary memory.
pub fn host() -> &'static Arc<runtime::Device> {
    let host = platforms().iter().find(|it| it.is_host());
    &host.expect("there is always a host").devices()[0]
}

/// Why no device can run an image.
pub struct NoDevice {
    pub problem: Failure,
    /// Whether that is worth a warning. It is not on a machine that simply has no such GPU.
    pub is_surprising: bool,
}

/// One outcome for each kind of processor that the image has code for.
pub fn devices_for(image: &[u8]) -> Vec<Result<Vec<&'static Arc<runtime::Device>>, NoDevice>> {
    match RUNTIME.platforms_for(image) {
        Ok(platforms) if platforms.is_empty() => vec![Err(NoDevice {
            problem: fail!("an image is for a kind of processor that is not supported"),
            is_surprising: false,
        })],
        Ok(platforms) => platforms.into_iter().map(|it| fitting(image, it)).collect(),
        Err(error) => vec![Err(NoDevice {
            problem: error.into(),
            is_surprising: true,
        })],
    }
}

fn fitting(
    image: &[u8],
    platform: &'static Platform,
) -> Result<Vec<&'static Arc<runtime::Device>>, NoDevice> {
    let built_for = platform.description();
    if let Some(problem) = platform.problem() {
        return Err(NoDevice {
            problem: fail!("an image is for {built_for}, but there is none: {problem}"),
            is_surprising: problem.kind() != ErrorKind::NotFound,
        });
    }
    let (mut fitting, mut refusal) = (Vec::new(), None);
    for device in platform.devices() {
        match device.check_image(image) {
            Ok(()) => fitting.push(device),
            Err(error) => refusal = Some(error),
        }
    }
    match refusal {
        Some(error) if fitting.is_empty() => Err(NoDevice {
            problem: error.into(),
            is_surprising: true,
        }),
        _ => Ok(fitting),
    }
}
