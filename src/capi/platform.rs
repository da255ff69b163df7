//! Serves `api/platform.ron`.

use super::c::{OL_VERSION_MAJOR, OL_VERSION_MINOR, OL_VERSION_PATCH};
use super::handle::Handle;
use super::objects::Platform;
use super::property::Property;
use super::types::{PlatformBackend, PlatformInfo};
use crate::Result;
use crate::runtime::RpcCallback;

/// The C API's value for the backend of this name.
pub fn backend(name: &str) -> PlatformBackend {
    match name {
        "AMDGPU" => PlatformBackend::Amdgpu,
        "CUDA" => PlatformBackend::Cuda,
        "Host" => PlatformBackend::Host,
        _ => PlatformBackend::Unknown,
    }
}

pub fn info(platform: Handle<Platform>, property: Result<PlatformInfo>) -> Result<Property> {
    let platform = &platform.get()?.0;
    Ok(match property? {
        PlatformInfo::Name => Property::text(platform.name()),
        PlatformInfo::VendorName => Property::text("Unknown platform vendor"),
        PlatformInfo::Version => Property::Text(format!(
            "v{OL_VERSION_MAJOR}.{OL_VERSION_MINOR}.{OL_VERSION_PATCH}"
        )),
        PlatformInfo::Backend => Property::enumerator(backend(platform.name())),
    })
}

pub fn register_rpc_callback(platform: Handle<Platform>, callback: RpcCallback) -> Result<()> {
    platform.get()?.0.add_rpc_callback(callback);
    Ok(())
}
