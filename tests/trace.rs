//! `OFFLOAD_TRACE`, against what Debian's LLVM 22 library writes for the same calls.
//!
//! The only test of its process, since it changes the environment and stderr.

use std::ffi::c_void;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::ptr::{null, null_mut};

use libloading::Library;
use offload::capi::{abi22, c::*};
use testing::{Result, need_file};

const LLVM: &str = "/usr/lib/llvm-22/lib/libLLVMOffload.so.22.1";

unsafe extern "C" fn keep_last(device: ol_device_handle_t, last: *mut c_void) -> bool {
    // SAFETY: `make_calls` passes the address of a handle.
    unsafe { last.cast::<ol_device_handle_t>().write(device) };
    true
}

/// Shows every shape of argument. LLVM 22's host device can only be queried, so the rest of the
/// calls are ones that fail their checks.
fn make_calls(llvm: Option<&Library>) {
    macro_rules! call {
        ($name:ident($($argument:expr),*)) => {{
            let ours: unsafe extern "C" fn($(call!(@infer $argument)),*) -> _ = abi22::$name::enter;
            // SAFETY: both libraries have this signature, and each pointer is null or to a local.
            unsafe {
                let theirs = llvm.map(|llvm| *llvm.get(stringify!($name).as_bytes()).unwrap());
                theirs.unwrap_or(ours)($($argument),*)
            };
        }};
        (@infer $argument:expr) => { _ };
    }
    let mut host: ol_device_handle_t = null_mut();
    let mut platform: ol_platform_handle_t = null_mut();
    let (mut size, mut valid, mut buffer) = (0, false, [0_u64; 8]);
    let (bytes, mut event) = (buffer.as_mut_ptr().cast::<c_void>(), null_mut());
    let mut address = null_mut::<c_void>();
    let axes = |x| ol_dimensions_t { x, y: 2, z: 3 };
    let shape = ol_kernel_launch_size_args_t {
        Dimensions: 1,
        NumGroups: axes(4),
        GroupSize: axes(64),
        DynSharedMemory: 128,
    };

    call!(olMemFree(null_mut()));
    call!(olInit());
    call!(olInit());
    call!(olIterateDevices(Some(keep_last), (&raw mut host).cast()));
    call!(olIterateDevices(None, null_mut()));
    call!(olGetDeviceInfo(host, 1, 8, (&raw mut platform).cast()));
    for property in [0, 19, 21, 22] {
        call!(olGetDeviceInfo(host, property, 64, bytes));
        call!(olGetDeviceInfoSize(host, property, &raw mut size));
    }
    for property in [1, 2, 3] {
        call!(olGetPlatformInfo(platform, property, 64, bytes));
    }
    call!(olGetDeviceInfo(null_mut(), 8, 64, bytes));
    call!(olGetDeviceInfo(null_mut(), 99, 64, bytes));
    call!(olGetDeviceInfo(host, 0, 0, null_mut()));
    call!(olGetMemInfo(null(), 1, 8, (&raw mut host).cast()));
    call!(olGetEventInfo(null_mut(), 0, 8, (&raw mut address).cast()));
    call!(olGetQueueInfo(null_mut(), 1, 1, (&raw mut valid).cast()));
    call!(olMemAlloc(null_mut(), 7, 0, &raw mut address));
    call!(olMemFree(null_mut()));
    call!(olMemFill(null_mut(), bytes, 3, bytes, 4));
    call!(olMemcpy(
        null_mut(),
        null_mut(),
        host,
        bytes,
        null_mut(),
        1 << 40
    ));
    call!(olMemRegister(host, null_mut(), 8, 3, &raw mut address));
    call!(olIsValidBinary(host, bytes, 4, &raw mut valid));
    call!(olGetSymbol(null_mut(), c"name".as_ptr(), 1, null_mut()));
    call!(olWaitEvents(null_mut(), &raw mut event, 1));
    call!(olLaunchKernel(
        null_mut(),
        host,
        null_mut(),
        null(),
        8,
        &raw const shape
    ));
    call!(olShutDown());
    call!(olShutDown());
}

/// What the calls write to stderr, less the addresses and the notes on missing drivers.
fn trace_of(llvm: Option<&Library>) -> String {
    let (mut reader, writer) = io::pipe().unwrap();
    let stderr = io::stderr().as_fd().try_clone_to_owned().unwrap();
    // SAFETY: both descriptors are open.
    let redirect = |to: &dyn AsRawFd| unsafe { libc::dup2(to.as_raw_fd(), libc::STDERR_FILENO) };
    redirect(&writer);
    make_calls(llvm);
    redirect(&stderr);
    drop(writer);

    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    let lines = text
        .split_inclusive('\n')
        .filter(|line| !line.starts_with("liboffload: "));
    let text: String = lines.collect();
    let parts = text
        .split("0x")
        .enumerate()
        .map(|(position, part)| match position {
            0 => part,
            _ if part.starts_with('0') => part,
            _ => part.trim_start_matches(|digit: char| digit.is_ascii_hexdigit()),
        });
    parts.collect::<Vec<_>>().join("0x")
}

fn the_trace_is_llvms() -> Result<()> {
    need_file(LLVM)?;
    // SAFETY: no other thread is at work, and the library's constructors are harmless.
    let llvm = unsafe {
        std::env::set_var("OFFLOAD_TRACE", "");
        Library::new(LLVM).unwrap()
    };
    let (expected, ours) = (trace_of(Some(&llvm)), trace_of(None));
    assert!(expected.contains("---> olLaunchKernel("), "{expected}");
    for (ours, expected) in ours.lines().zip(expected.lines()) {
        assert_eq!(ours, expected);
    }
    assert_eq!(ours, expected);
    Ok(())
}

testing::main!(the_trace_is_llvms);
