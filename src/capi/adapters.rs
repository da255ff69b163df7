//! Safe values made from the parameters that the description cannot convert by itself.
//!
//! # Safety
//! Each `unsafe fn` here takes its arguments as `OffloadAPI.h` describes them, after the checks of
//! the description have passed. A result with a lifetime must not outlive the call from C.

use std::ffi::c_void;
use std::ptr;

use super::c::*;
use super::convert::slice;
use super::enumeration::Enumeration;
use super::handle::Handle;
use super::objects::Device;
use super::types::{Abi, KernelLaunchPropType, PlatformBackend};
use crate::Result;
use crate::error::ensure;
use crate::runtime::{Address, Arguments, RpcCallback};

/// The options of `olInit`, not yet read: a nested call ignores even invalid ones.
pub struct InitOptions(*const ol_init_args_t);

pub unsafe fn init_options(options: *const ol_init_args_t) -> Result<InitOptions> {
    Ok(InitOptions(options))
}

impl InitOptions {
    /// The backends that were asked for. `None` means all.
    pub fn backends(&self) -> Result<Option<Vec<PlatformBackend>>> {
        if self.0.is_null() {
            return Ok(None);
        }
        // SAFETY: however short the caller's structure is, it starts with its size.
        let size = unsafe { self.0.cast::<usize>().read_unaligned() };
        let least = size_of::<ol_init_args_t>();
        ensure!(
            size >= least,
            InvalidSize,
            "InitArgs->Size is {size} but must be at least {least}"
        );
        // SAFETY: the caller says that the whole structure is there.
        let options = unsafe { self.0.read_unaligned() };
        let count = options.NumPlatforms as usize;
        if count == 0 {
            return Ok(None);
        }
        ensure!(
            !options.Platforms.is_null(),
            InvalidNullPointer,
            "InitArgs->NumPlatforms is {count} but InitArgs->Platforms is null"
        );
        // SAFETY: the header requires that many entries.
        let listed = unsafe { slice("InitArgs->Platforms", options.Platforms, count) }?;
        let known = listed
            .iter()
            .filter_map(|&each| PlatformBackend::decode(each, Abi::V23).ok());
        Ok(Some(known.collect()))
    }
}

/// The options of a launch, not yet read: the handles are checked before them.
#[derive(Clone, Copy)]
pub struct LaunchOptions(*const ol_kernel_launch_prop_t);

#[inline]
pub unsafe fn launch_options(list: *const ol_kernel_launch_prop_t) -> Result<LaunchOptions> {
    Ok(LaunchOptions(list))
}

impl LaunchOptions {
    pub const NONE: Self = Self(ptr::null());

    #[inline]
    pub fn cooperative(self) -> Result<bool> {
        if self.0.is_null() {
            Ok(false)
        } else {
            self.read_cooperative()
        }
    }

    #[cold]
    fn read_cooperative(self) -> Result<bool> {
        let mut cooperative = false;
        for position in 0.. {
            // SAFETY: the list goes on up to an end marker, and none has been seen yet.
            let option = unsafe { self.0.add(position).read_unaligned() };
            match KernelLaunchPropType::decode(option.r#type, Abi::V23)? {
                KernelLaunchPropType::None => break,
                KernelLaunchPropType::IsCooperative => {
                    let value = option.data.cast::<u8>();
                    ensure!(
                        !value.is_null(),
                        InvalidNullPointer,
                        "Properties[{position}].data is null"
                    );
                    // SAFETY: for this option, the header requires a pointer to a bool.
                    cooperative = unsafe { value.read() } != 0;
                }
            }
        }
        Ok(cooperative)
    }
}

#[inline]
pub unsafe fn separate_arguments<'a>(
    count: usize,
    values: *mut *mut c_void,
    sizes: *const usize,
) -> Result<Arguments<'a>> {
    // SAFETY: both arrays have `count` entries, and each value has the size that is given for it.
    unsafe {
        let values = slice("ArgPtrs", values.cast::<*const c_void>(), count)?;
        Ok(Arguments::separate(
            values,
            slice("ArgSizes", sizes, count)?,
        ))
    }
}

/// The start and size of each of some ranges of memory.
pub unsafe fn ranges(
    count: usize,
    starts: *mut *const c_void,
    sizes: *const usize,
) -> Result<impl Iterator<Item = (Address, usize)>> {
    // SAFETY: both arrays have `count` entries.
    let (starts, sizes) = unsafe { (slice("Mems", starts, count)?, slice("Sizes", sizes, count)?) };
    Ok(starts
        .iter()
        .zip(sizes)
        .map(|(&start, &size)| (Address::of(start), size)))
}

pub unsafe fn device_visitor(
    callback: ol_device_iterate_cb_t,
    data: *mut c_void,
) -> Result<impl Fn(Handle<Device>) -> bool> {
    let callback = callback.expect("the entry point refuses null");
    // SAFETY: the caller passed the function in order to have it called like this.
    Ok(move |device: Handle<Device>| unsafe { callback(device.into_c(), data) })
}

pub unsafe fn host_function(
    callback: ol_host_function_cb_t,
    data: *mut c_void,
) -> Result<impl FnOnce() + Send + 'static> {
    let callback = callback.expect("the entry point refuses null");
    let data = data.expose_provenance();
    // SAFETY: the caller passed the function in order to have it called later, on another thread.
    Ok(move || unsafe { callback(ptr::with_exposed_provenance_mut(data)) })
}

pub unsafe fn stream_borrower(
    callback: ol_stream_borrower_cb_t,
    data: *mut c_void,
) -> Result<impl FnOnce(usize)> {
    let callback = callback.expect("the entry point refuses null");
    // SAFETY: the caller passed the function in order to have it called like this.
    Ok(move |stream| unsafe { callback(ptr::with_exposed_provenance_mut(stream), data) })
}

pub unsafe fn rpc_callback(callback: ol_platform_rpc_cb_t) -> Result<RpcCallback> {
    // SAFETY: the caller passed the function in order to have it serve requests.
    Ok(unsafe { RpcCallback::new(callback.expect("the entry point refuses null")) })
}
