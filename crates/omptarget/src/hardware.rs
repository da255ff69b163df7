//! The runtime's devices, and which of them can run an image.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use offload::ErrorKind;
use offload::runtime::{self, BackendKind, Runtime};

use crate::libomp;
use crate::report::{Failure, TOPICS, fail, warn};
use crate::settings::SETTINGS;

/// It is never shut down: exit handlers and other threads may use devices to the very end.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    TOPICS.fetch_or(SETTINGS.info, Relaxed);
    if libomp::has_tool() {
        warn(format_args!(
            "OMPT's device callbacks are not supported; the tool will see only the host"
        ));
    }
    Runtime::start(|_| true)
});

pub fn platforms() -> &'static [Arc<runtime::Platform>] {
    RUNTIME.platforms()
}

/// The runtime's name for ordinary memory.
pub fn host() -> &'static Arc<runtime::Device> {
    let host = platforms().iter().find(|it| it.kind() == BackendKind::Host);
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
        Ok(kinds) => kinds
            .into_iter()
            .map(|(built_for, platform)| fitting(image, &built_for, platform))
            .collect(),
        Err(error) => vec![Err(NoDevice {
            problem: error.into(),
            is_surprising: true,
        })],
    }
}

fn fitting(
    image: &[u8],
    built_for: &str,
    platform: Option<&'static runtime::Platform>,
) -> Result<Vec<&'static Arc<runtime::Device>>, NoDevice> {
    let platform = platform.ok_or_else(|| NoDevice {
        problem: fail!("an image is for {built_for}, which is not supported"),
        is_surprising: false,
    })?;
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
