//! The library's own threads.
//!
//! They are bare POSIX threads. Those of the standard library take the dynamic loader's lock as
//! they start, which deadlocks a library constructor that waits for one.

use std::ffi::{CStr, c_void};
use std::{io, panic, ptr};

/// What a thread does, under a name of less than 16 bytes.
pub(crate) struct Job {
    pub name: &'static CStr,
    pub run: fn(),
}

/// A thread that has not been joined.
pub(crate) struct Thread(libc::pthread_t);

impl Thread {
    pub fn spawn(job: &'static Job) -> io::Result<Self> {
        extern "C" fn start(job: *mut c_void) -> *mut c_void {
            // SAFETY: it is the static job that `spawn` passed, and its name is a C string.
            let job = unsafe {
                let job = &*job.cast::<Job>();
                libc::pthread_setname_np(libc::pthread_self(), job.name.as_ptr());
                job
            };
            // The panic has been reported, and must not abort the program.
            panic::catch_unwind(job.run).ok();
            ptr::null_mut()
        }
        let (mut thread, job) = (0, ptr::from_ref(job).cast_mut().cast());
        // SAFETY: `start` takes a job, and this library is never unloaded.
        match unsafe { libc::pthread_create(&mut thread, ptr::null(), start, job) } {
            0 => Ok(Self(thread)),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// # Safety
    /// This thread came from [`Thread::spawn`], whose result was dropped, and asks only once.
    pub unsafe fn current() -> Self {
        // SAFETY: it has no preconditions.
        Self(unsafe { libc::pthread_self() })
    }

    pub fn join(self) {
        // SAFETY: `self` is the only handle of a joinable thread.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}
