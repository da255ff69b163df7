//! Races between starting, stopping, using and forking the library.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use offload::capi::{abi23::*, c::*};

const HOST_BACKEND: ol_platform_backend_t = 4;

unsafe extern "C" fn keep(device: ol_device_handle_t, kept: *mut c_void) -> bool {
    // SAFETY: `use_briefly` passes the address of a handle.
    unsafe { kept.cast::<ol_device_handle_t>().write(device) };
    true
}

/// Starts the library, uses it and lets go of it. True if each call answered as it should.
fn use_briefly() -> bool {
    let size = size_of::<ol_init_args_t>();
    let options = ol_init_args_t {
        Size: size,
        NumPlatforms: 1,
        Platforms: &HOST_BACKEND,
    };
    let (mut host, mut queue): (ol_device_handle_t, _) = (null_mut(), null_mut());
    // SAFETY: each pointer is to a local of the right type.
    unsafe {
        olInit::enter(&options).is_null()
            && olIterateDevices::enter(Some(keep), (&raw mut host).cast()).is_null()
            && olCreateQueue::enter(host, &mut queue).is_null()
            && olDestroyQueue::enter(queue).is_null()
            && !olDestroyQueue::enter(queue).is_null()
            && olShutDown::enter().is_null()
    }
}

#[test]
fn a_reference_protects_its_holder_from_other_threads_shutdowns() {
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!((0..2000).all(|_| use_briefly())));
        }
    });
}

#[test]
fn a_child_forked_at_any_moment_can_use_the_library() {
    let done = AtomicBool::new(false);
    let status_of_a_child = |_| {
        let mut status = -1;
        // SAFETY: the child only calls the library, whose fork safety is under test, and exits.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(20);
                libc::_exit(i32::from(!use_briefly()));
            }
            libc::waitpid(child, &mut status, 0);
        }
        status
    };
    assert!(use_briefly());
    let failure = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                assert!(use_briefly());
            }
        });
        let failure = (0..200).map(status_of_a_child).find(|&status| status != 0);
        done.store(true, Relaxed);
        failure
    });
    assert_eq!(failure, None);
}
