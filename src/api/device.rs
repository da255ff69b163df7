//! Finding devices.

use std::fmt;
use std::sync::{Arc, LazyLock};

use super::Properties;
use crate::error::error;
use crate::runtime::{self, Platform, Runtime};
use crate::{Result, profile};

/// Never dropped, since that frees every allocation. So no handle can outlive it, and dropping a
/// handle never has to wait for a shutdown, which a host function could not do.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    profile::start();
    crate::relay::start(crate::relay::Interface::Offload(
        crate::runtime::copy_red_zone,
    ));
    Runtime::start(|_| true)
});

/// A GPU, or the host. Cloning one is cheap, and gives an equal device.
///
/// ```
/// use offload::Device;
///
/// for device in Device::all() {
///     println!("{}: {}", device.platform(), device.properties().product_name);
/// }
/// let device = Device::first_gpu().unwrap_or_else(|_| Device::host());
/// assert!(Device::all().contains(&device));
/// ```
#[derive(Clone)]
pub struct Device {
    pub(super) inner: &'static Arc<runtime::Device>,
    platform: &'static Platform,
}

fn platforms() -> impl Iterator<Item = &'static Platform> {
    RUNTIME.platforms().iter().map(AsRef::as_ref)
}

fn devices_of(platform: &'static Platform) -> impl Iterator<Item = Device> {
    let devices = platform.devices().iter();
    devices.map(move |inner| Device { inner, platform })
}

impl Device {
    /// Every GPU whose driver starts, then the host.
    pub fn all() -> Vec<Self> {
        platforms().flat_map(devices_of).collect()
    }

    /// The CPU that runs the program. Asking for it starts no GPU driver.
    pub fn host() -> Self {
        let hosts = platforms().filter(|platform| platform.is_host());
        let host = hosts.flat_map(devices_of).next();
        host.expect("the host backend always starts")
    }

    /// The first GPU of [`Device::all`].
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound), with the reason that each driver gave.
    pub fn first_gpu() -> Result<Self> {
        let vendors = || platforms().filter(|platform| !platform.is_host());
        vendors().flat_map(devices_of).next().ok_or_else(|| {
            let reason = |platform: &Platform| {
                let problem = platform.problem().map(crate::Error::details);
                let problem = problem.unwrap_or("the driver found no device");
                format!("{}: {problem}", platform.name())
            };
            let reasons: Vec<_> = vendors().map(reason).collect();
            error!(NotFound, "no GPU was found ({})", reasons.join("; "))
        })
    }

    /// The name of its backend, such as `Host`.
    pub fn platform(&self) -> &str {
        self.platform.name()
    }

    /// What it says about itself.
    pub fn properties(&self) -> &Properties {
        self.inner.properties()
    }

    /// Succeeds if an image is whole and built for this device, and else says why not. None of
    /// the image's code runs.
    ///
    /// ```
    /// # use offload::{Device, ErrorKind};
    /// let refusal = Device::host().check_image(b"no image").unwrap_err();
    /// assert_eq!(refusal.kind(), ErrorKind::InvalidBinary);
    /// ```
    pub fn check_image(&self, image: &[u8]) -> Result<()> {
        self.inner.check_image(image)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.inner, other.inner)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Device")
            .field("platform", &self.platform())
            .field("uid", &self.properties().uid)
            .finish_non_exhaustive()
    }
}
