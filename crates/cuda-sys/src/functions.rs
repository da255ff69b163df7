//! The function table. Each name is the symbol that `cuda.h` makes a C program call.

use std::ffi::{c_char, c_int, c_void};

use crate::types::*;

/// The name to open. The unversioned one may be the toolkit's stub.
pub const SONAME: &str = "libcuda.so.1";

binding::functions! {
    in SONAME;

    cuInit(u32) -> CUresult;
    cuDriverGetVersion(*mut c_int) -> CUresult;
    cuGetErrorName(CUresult, *mut *const c_char) -> CUresult;
    cuGetErrorString(CUresult, *mut *const c_char) -> CUresult;

    cuDeviceGetCount(*mut c_int) -> CUresult;
    cuDeviceGet(*mut CUdevice, c_int) -> CUresult;
    cuDeviceGetName(*mut c_char, c_int, CUdevice) -> CUresult;
    cuDeviceGetUuid_v2(*mut CUuuid, CUdevice) -> CUresult;
    cuDeviceTotalMem_v2(*mut usize, CUdevice) -> CUresult;
    cuDeviceGetAttribute(*mut c_int, u32, CUdevice) -> CUresult;
    cuDeviceCanAccessPeer(*mut c_int, CUdevice, CUdevice) -> CUresult;

    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice) -> CUresult;
    cuDevicePrimaryCtxRelease_v2(CUdevice) -> CUresult;
    cuCtxSetCurrent(CUcontext) -> CUresult;
    cuCtxPushCurrent_v2(CUcontext) -> CUresult;
    cuCtxPopCurrent_v2(*mut CUcontext) -> CUresult;
    cuCtxEnablePeerAccess(CUcontext, u32) -> CUresult;
    cuCtxSetLimit(u32, usize) -> CUresult;
    cuThreadExchangeStreamCaptureMode(*mut u32) -> CUresult;

    cuMemAlloc_v2(*mut CUdeviceptr, usize) -> CUresult;
    cuMemAllocManaged(*mut CUdeviceptr, usize, u32) -> CUresult;
    cuMemFree_v2(CUdeviceptr) -> CUresult;
    cuMemHostAlloc(*mut *mut c_void, usize, u32) -> CUresult;
    cuMemFreeHost(*mut c_void) -> CUresult;
    cuMemHostRegister_v2(*mut c_void, usize, u32) -> CUresult;
    cuMemHostUnregister(*mut c_void) -> CUresult;
    cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, *mut c_void, u32) -> CUresult;
    cuPointerGetAttributes(u32, *mut u32, *mut *mut c_void, CUdeviceptr) -> CUresult;

    cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, CUstream) -> CUresult;
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream) -> CUresult;
    cuMemsetD16Async(CUdeviceptr, u16, usize, CUstream) -> CUresult;
    cuMemsetD32Async(CUdeviceptr, u32, usize, CUstream) -> CUresult;
    cuMemPrefetchAsync(CUdeviceptr, usize, CUdevice, CUstream) -> CUresult;

    cuStreamCreate(*mut CUstream, u32) -> CUresult;
    cuStreamDestroy_v2(CUstream) -> CUresult;
    cuStreamQuery(CUstream) -> CUresult;
    cuStreamSynchronize(CUstream) -> CUresult;
    cuStreamWaitEvent(CUstream, CUevent, u32) -> CUresult;

    cuEventCreate(*mut CUevent, u32) -> CUresult;
    cuEventDestroy_v2(CUevent) -> CUresult;
    cuEventRecord(CUevent, CUstream) -> CUresult;
    cuEventQuery(CUevent) -> CUresult;
    cuEventSynchronize(CUevent) -> CUresult;
    cuEventElapsedTime(*mut f32, CUevent, CUevent) -> CUresult;

    cuLibraryLoadData(*mut CUlibrary, *const c_void, *mut u32, *mut *mut c_void, u32, *mut u32, *mut *mut c_void, u32) -> CUresult;
    cuLibraryUnload(CUlibrary) -> CUresult;
    cuLibraryGetModule(*mut CUmodule, CUlibrary) -> CUresult;
    cuLibraryGetKernel(*mut CUkernel, CUlibrary, *const c_char) -> CUresult;
    cuKernelGetFunction(*mut CUfunction, CUkernel) -> CUresult;
    cuModuleGetGlobal_v2(*mut CUdeviceptr, *mut usize, CUmodule, *const c_char) -> CUresult;
    cuFuncLoad(CUfunction) -> CUresult;
    cuFuncGetAttribute(*mut c_int, u32, CUfunction) -> CUresult;
    cuFuncSetAttribute(CUfunction, u32, c_int) -> CUresult;
    cuFuncGetParamInfo(CUfunction, usize, *mut usize, *mut usize) -> CUresult;

    cuLaunchKernel(
        CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, *mut *mut c_void, *mut *mut c_void
    ) -> CUresult;
    cuLaunchCooperativeKernel(
        CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, *mut *mut c_void
    ) -> CUresult;
    cuOccupancyMaxPotentialBlockSize(
        *mut c_int, *mut c_int, CUfunction, CUoccupancyB2DSize, usize, c_int
    ) -> CUresult;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, CUfunction, c_int, usize) -> CUresult;
}
