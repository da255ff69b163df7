//! Handles and other small types.

use std::ffi::{c_char, c_int};

pub type CUresult = u32;
pub type CUdevice = c_int;
pub type CUdeviceptr = u64;
pub type CUoccupancyB2DSize = Option<unsafe extern "C" fn(c_int) -> usize>;

/// Stands for the host where memory can move to a device.
pub const CU_DEVICE_CPU: CUdevice = -1;

macro_rules! handles {
    ($($name:ident),*) => {
        $(
            /// A pointer that only the driver follows.
            #[repr(transparent)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct $name(pub usize);
        )*
        /// Every handle's name.
        pub const HANDLES: &[&str] = &[$(stringify!($name)),*];
    };
}

handles!(
    CUcontext, CUstream, CUevent, CUlibrary, CUmodule, CUkernel, CUfunction
);

binding::structs! {
    CUuuid { bytes: [c_char; 16] }
}
