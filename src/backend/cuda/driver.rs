//! The driver's functions, and its error codes.

use std::ffi::{CStr, c_char};
use std::ops::Deref;
use std::ptr;

use cuda_sys::*;

use crate::error::{ensure, error};
use crate::process::fork;
use crate::{Error, ErrorKind, Reason, Result};

/// The first that says where a kernel's parameters lie.
const OLDEST_VERSION: i32 = 12040;
const UPDATE: &str = "the NVIDIA driver is too old: it must support CUDA 12.4 (release 550)";

pub static FORK: fork::Driver = fork::Driver::new("NVIDIA");

#[inline]
pub fn is_inherited() -> bool {
    FORK.is_inherited()
}

/// Calls a function of the driver, through the driver or a context, and makes a `Result` of it.
macro_rules! cuda {
    ($through:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $through.outcome(stringify!($function), ($through.$function)($($argument),*))
    };
}
pub(super) use cuda;

/// What a call writes through its first parameter.
#[inline]
pub fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

pub struct Driver {
    api: Api,
    pub version: i32,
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
        let api = Api::open().map_err(|cause| match cause {
            libloading::Error::DlSym { .. } => error!(Unsupported, "{UPDATE}; {cause}"),
            _ => error!(NotFound, "{cause}"),
        })?;
        let mut driver = Self { api, version: 0 };
        // SAFETY: it has no preconditions, and may be called again.
        match unsafe { (driver.cuInit)(0) } {
            CUDA_ERROR_NO_DEVICE => return Err(error!(NotFound, "the CUDA driver found no GPU")),
            status => driver.outcome("cuInit", status)?,
        }
        FORK.after_starting();
        // SAFETY: the output is writable.
        let version = output(|version| unsafe { cuda!(driver, cuDriverGetVersion(version)) })?;
        ensure!(
            version >= OLDEST_VERSION,
            Unsupported,
            "{UPDATE}, but supports {}.{}",
            version / 1000,
            version % 1000 / 10
        );
        driver.version = version;
        Ok(driver)
    }

    pub fn outcome(&self, function: &'static str, status: CUresult) -> Result<()> {
        match status {
            CUDA_SUCCESS => Ok(()),
            _ => Err(self.failure(function, status)),
        }
    }

    #[cold]
    pub fn failure(&self, function: &'static str, status: CUresult) -> Error {
        let kind = match status {
            CUDA_ERROR_OUT_OF_MEMORY | CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => {
                ErrorKind::OutOfResources
            }
            CUDA_ERROR_INVALID_IMAGE
            | CUDA_ERROR_NO_BINARY_FOR_GPU
            | CUDA_ERROR_INVALID_PTX
            | CUDA_ERROR_UNSUPPORTED_PTX_VERSION
            | CUDA_ERROR_INVALID_SOURCE
            | CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND => ErrorKind::InvalidBinary,
            CUDA_ERROR_NOT_FOUND => ErrorKind::NotFound,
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

    pub fn describe(&self, status: CUresult) -> String {
        let text = |get: unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult| {
            let mut text = ptr::null();
            // SAFETY: on success, `text` points to a static C string.
            unsafe { (get(status, &mut text) == CUDA_SUCCESS).then(|| CStr::from_ptr(text)) }
                .map(CStr::to_string_lossy)
        };
        match text(self.cuGetErrorString).zip(text(self.cuGetErrorName)) {
            Some((sentence, name)) => format!("{sentence} ({name})"),
            None => format!("status {status}"),
        }
    }
}
