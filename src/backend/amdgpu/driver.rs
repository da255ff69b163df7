//! One reference to the HSA runtime, and its error codes.

use std::ffi::{CStr, c_void};
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use hsa_sys::*;

use crate::error::error;
use crate::process::fork;
use crate::{Error, ErrorKind, Reason, Result};

pub static FORK: fork::Driver = fork::Driver::new("AMD");
/// From then on some of the runtime's calls never return, so it is never shut down either.
pub static HAS_HAD_MEMORY_FAULT: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn is_inherited() -> bool {
    FORK.is_inherited()
}

/// Calls a function of the runtime and turns its status into a `Result`.
macro_rules! hsa {
    ($driver:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $driver.check(stringify!($function), ($driver.$function)($($argument),*))
    };
}
pub(super) use hsa;

/// Keeps the runtime initialised. Everything made with it holds on to this.
pub struct Driver {
    api: Api,
    pub ticks_per_second: u64,
    /// Without them, the runtime makes a kernel of every copy.
    pub has_copy_engines: bool,
    /// Whether it is from before ROCm 5.7.
    pub is_old: bool,
    times_copies: AtomicBool,
}

impl Deref for Driver {
    type Target = Api;

    #[inline]
    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Driver {
    pub fn start() -> Result<Self> {
        FORK.before_starting()?;
        let api = Api::open().map_err(|cause| error!(NotFound, "{cause}"))?;
        // SAFETY: it takes no arguments, and counts references.
        match unsafe { (api.hsa_init)() } {
            HSA_STATUS_SUCCESS => {}
            HSA_STATUS_ERROR_OUT_OF_RESOURCES => {
                return Err(error!(
                    NotFound,
                    "the HSA runtime found no usable GPU driver"
                ));
            }
            status => return Err(error!(Unknown, "hsa_init failed with status {status:#x}")),
        }
        FORK.after_starting();
        let mut driver = Self {
            api,
            ticks_per_second: 0,
            // The runtime knows only this spelling.
            has_copy_engines: std::env::var_os("HSA_ENABLE_SDMA").is_none_or(|value| value != "0"),
            is_old: false,
            times_copies: AtomicBool::new(false),
        };
        let frequency: u64 = driver.system_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)?;
        driver.ticks_per_second = frequency.max(1);
        driver.is_old = (driver.system_info::<u16>(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR)).is_err();
        Ok(driver)
    }

    #[inline]
    pub fn check(&self, function: &'static str, status: hsa_status_t) -> Result<()> {
        match status {
            HSA_STATUS_SUCCESS => Ok(()),
            _ => Err(self.failure(function, status)),
        }
    }

    #[cold]
    fn failure(&self, function: &'static str, status: hsa_status_t) -> Error {
        let kind = match status {
            HSA_STATUS_ERROR_OUT_OF_RESOURCES | HSA_STATUS_ERROR_INVALID_ALLOCATION => {
                ErrorKind::OutOfResources
            }
            HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
            | HSA_STATUS_ERROR_INVALID_ISA
            | HSA_STATUS_ERROR_INVALID_ISA_NAME
            | HSA_STATUS_ERROR_INVALID_CODE_OBJECT
            | HSA_STATUS_ERROR_VARIABLE_UNDEFINED => ErrorKind::InvalidBinary,
            _ => ErrorKind::Unknown,
        };
        let description = self.describe(status);
        Error::because(
            kind,
            Reason::Driver {
                function,
                status,
                description,
            },
        )
    }

    pub fn describe(&self, status: hsa_status_t) -> String {
        let mut text = ptr::null();
        // SAFETY: on success, `text` points to a static C string.
        unsafe {
            match (self.hsa_status_string)(status, &mut text) {
                HSA_STATUS_SUCCESS => CStr::from_ptr(text).to_string_lossy().into_owned(),
                _ => format!("status {status:#x}"),
            }
        }
    }

    /// Copies are timed only if that is switched on, for the whole process, before they start.
    pub fn time_copies(&self) -> Result<()> {
        if !self.times_copies.load(Acquire) {
            // SAFETY: it has no preconditions.
            unsafe { hsa!(self, hsa_amd_profiling_async_copy_enable(true)) }?;
            self.times_copies.store(true, Release);
        }
        Ok(())
    }

    pub fn system_info<T: Attribute>(&self, attribute: u32) -> Result<T> {
        // SAFETY: `query` passes room for any attribute.
        query(|value| unsafe { hsa!(self, hsa_system_get_info(attribute, value)) })
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if !is_inherited() && !HAS_HAD_MEMORY_FAULT.load(Acquire) {
            // SAFETY: it balances `hsa_init`, and all that was made with this driver is gone.
            unsafe { (self.hsa_shut_down)() };
        }
    }
}

/// A value that the runtime's `get_info` functions can write.
pub trait Attribute {
    fn from_bytes(bytes: &[u8]) -> Self;
}

macro_rules! integer_attributes {
    ($($type:ty),*) => {$(
        impl Attribute for $type {
            fn from_bytes(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(std::array::from_fn(|index| bytes[index]))
            }
        }
    )*};
}
integer_attributes!(u8, u16, u32, u64);

impl<T: Attribute> Attribute for [T; 3] {
    fn from_bytes(bytes: &[u8]) -> Self {
        std::array::from_fn(|index| T::from_bytes(&bytes[index * size_of::<T>()..]))
    }
}

impl Attribute for String {
    fn from_bytes(bytes: &[u8]) -> Self {
        let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
        text.to_string_lossy().into_owned()
    }
}

/// More than any attribute that we ask for needs.
pub const MAX_ATTRIBUTE_BYTES: usize = 256;

/// Reads an attribute through `get`, which is given [`MAX_ATTRIBUTE_BYTES`] of zeroed room.
pub fn query<T: Attribute>(get: impl FnOnce(*mut c_void) -> Result<()>) -> Result<T> {
    #[repr(align(8))]
    struct Room([u8; MAX_ATTRIBUTE_BYTES]);
    let mut room = Room([0; MAX_ATTRIBUTE_BYTES]);
    get(room.0.as_mut_ptr().cast())?;
    Ok(T::from_bytes(&room.0))
}

/// Collects the items of an iteration, which `iterate` starts with the visitor and data it is given.
pub fn collect<T>(iterate: impl FnOnce(Visitor<T>, *mut c_void) -> Result<()>) -> Result<Vec<T>> {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: the data is the vector below, which nothing else uses meanwhile.
        unsafe { (*items.cast::<Vec<T>>()).push(item) };
        HSA_STATUS_SUCCESS
    }
    let mut items = Vec::new();
    iterate(push::<T>, (&raw mut items).cast())?;
    Ok(items)
}
