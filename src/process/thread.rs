//! The library's own threads, and what keeps signals and cancellation away from its work.
//!
//! They are bare POSIX threads. Those of the standard library take the dynamic loader's lock as
//! they start, which deadlocks a library constructor that waits for one.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::{io, panic, ptr};

/// What a thread's own code can raise. A handler for these must work in a host kernel too.
const FAULT_SIGNALS: [c_int; 6] = [
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

/// What a thread does, under a name of less than 16 bytes.
pub struct Job {
    pub name: &'static CStr,
    pub run: fn(),
}

/// A thread that has been neither joined nor detached.
pub struct Thread(libc::pthread_t);

impl Thread {
    pub fn spawn(job: &'static Job) -> io::Result<Self> {
        Self::spawn_once(job.name, job.run)
    }

    /// The name has less than 16 bytes.
    pub fn spawn_once<F>(name: &'static CStr, run: F) -> io::Result<Self>
    where
        F: FnOnce() + Send + 'static,
    {
        extern "C" fn start<F: FnOnce()>(job: *mut c_void) -> *mut c_void {
            // SAFETY: it is the box that `spawn_once` has given up, and its name is a C string.
            let run = unsafe {
                let (name, run) = *Box::from_raw(job.cast::<(&CStr, F)>());
                libc::pthread_setname_np(libc::pthread_self(), name.as_ptr());
                run
            };
            // The panic has been reported, and must not abort the program.
            panic::catch_unwind(panic::AssertUnwindSafe(run)).ok();
            ptr::null_mut()
        }
        let (mut thread, job) = (0, Box::into_raw(Box::new((name, run))));
        // SAFETY: `start` takes such a box, and this library is never unloaded.
        let create =
            || unsafe { libc::pthread_create(&mut thread, ptr::null(), start::<F>, job.cast()) };
        match with_signals_blocked(create) {
            0 => Ok(Self(thread)),
            code => {
                // SAFETY: no thread has taken the box.
                drop(unsafe { Box::from_raw(job) });
                Err(io::Error::from_raw_os_error(code))
            }
        }
    }

    /// # Safety
    /// This thread came from [`Thread::spawn`], whose result was dropped, and asks only once.
    pub unsafe fn current() -> Self {
        Self(current_id())
    }

    pub fn is_current(&self) -> bool {
        self.0 == current_id()
    }

    pub fn join(self) {
        let _uncancellable = Uncancellable::new();
        // SAFETY: `self` is the only handle of a joinable thread.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }

    /// Gives the handle back if the thread is still running.
    pub fn try_join(self) -> Option<Self> {
        // SAFETY: as for `join`.
        (unsafe { libc::pthread_tryjoin_np(self.0, ptr::null_mut()) } != 0).then_some(self)
    }

    pub fn detach(self) {
        // SAFETY: as for `join`.
        unsafe { libc::pthread_detach(self.0) };
    }
}

/// `std::thread::current` needs a thread-local destructor, and exit handlers run after those.
pub fn current_id() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// For whatever starts threads. They inherit the mask, and so take none of the program's signals.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let [mut all, mut before] = [MaybeUninit::uninit(); 2];
    // SAFETY: each set is written before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        for signal in FAULT_SIGNALS {
            libc::sigdelset(all.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    // SAFETY: the first call wrote `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

/// Writes to what may be a pipe. If its reader has left, that is an error and not a SIGPIPE.
pub fn without_sigpipe(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let _uncancellable = Uncancellable::new();
    with_signals_blocked(|| {
        let result = write();
        if matches!(&result, Err(error) if error.kind() == io::ErrorKind::BrokenPipe) {
            // SAFETY: zeros are a valid set and a valid time. This takes the signal that the write
            // has left pending.
            unsafe {
                let mut pipe = std::mem::zeroed();
                libc::sigaddset(&mut pipe, libc::SIGPIPE);
                libc::sigtimedwait(&pipe, ptr::null_mut(), &std::mem::zeroed());
            }
        }
        result
    })
}

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

/// While it lives, a `pthread_cancel` of this thread waits. Cancelling would unwind through Rust,
/// which aborts. It surrounds whatever may sleep, use a file or wait in a driver.
pub struct Uncancellable(c_int);

impl Uncancellable {
    #[expect(clippy::new_without_default, reason = "making one has an effect")]
    pub fn new() -> Self {
        const DISABLE: c_int = 1;
        let mut previous = 0;
        // SAFETY: the state is valid, and `previous` is writable.
        unsafe { pthread_setcancelstate(DISABLE, &mut previous) };
        Self(previous)
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        // SAFETY: it is the state that `new` was told.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}

/// Every sleep of the library goes through this.
#[cfg_attr(debug_assertions, track_caller)]
pub fn sleep(time: std::time::Duration) {
    super::lock::assert_may_wait();
    let _uncancellable = Uncancellable::new();
    std::thread::sleep(time);
}
