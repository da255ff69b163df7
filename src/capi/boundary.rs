//! What surrounds every call from C.
//!
//! `OFFLOAD_DISABLE_VALIDATION` is not read: the checks are what keeps a mistake from crashing.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use super::c::ol_result_t;
use super::lifecycle::{self, Mode};
use super::trace::{self, Signature};
use super::types::Abi;
use super::{location, results};
use crate::error::error;
use crate::observe::{self, Span, Topics};
use crate::{Error, ErrorKind, Result};

/// Whether a call can go straight to its work: the library is initialised, and nobody watches.
#[inline]
pub fn is_direct() -> bool {
    observe::are_calls_direct()
}

/// Refuses, traces or publishes a call that is not direct.
///
/// # Safety
/// As for [`trace::end`]. A location that was set for this call is valid.
pub unsafe fn detour(
    signature: &Signature,
    arguments: &[*const c_void],
    run: &dyn Fn() -> ol_result_t,
) -> ol_result_t {
    let location = location::take();
    // Whether there is a profile is known only after the first olInit.
    let span = (observe::wants(Topics::CALLS) || signature.initializes).then(Span::begin);
    // SAFETY: the caller's promise is passed on.
    let result = unsafe { refuse_or_trace(signature, arguments, run) };
    if let Some(span) = span {
        guard(signature.abi, || {
            let location = if observe::wants(Topics::CALLS) {
                location
            } else {
                ptr::null()
            };
            // SAFETY: the caller's promise is passed on.
            span.end(
                signature.name,
                &unsafe { location::describe(location) },
                None,
            );
            Ok(())
        });
    }
    result
}

/// # Safety
/// As for [`trace::end`].
#[inline]
unsafe fn refuse_or_trace(
    signature: &Signature,
    arguments: &[*const c_void],
    run: &dyn Fn() -> ol_result_t,
) -> ol_result_t {
    let traced = match lifecycle::mode() {
        Mode::Stopped if signature.initializes => trace::is_requested(),
        Mode::Stopped => return results::failure(signature.abi, lifecycle::uninitialized()),
        mode => mode == Mode::Traced,
    };
    if !traced {
        return run();
    }
    trace::begin(signature);
    let result = run();
    // As in LLVM's library, the last olShutDown takes the rest of its line with it.
    if signature.initializes || lifecycle::mode() == Mode::Traced {
        // The work is done, so a panic here must not change the result.
        guard(signature.abi, || {
            // SAFETY: the caller's promise is passed on.
            unsafe { trace::end(signature, arguments, result) };
            lifecycle::take_notes()
                .iter()
                .for_each(|note| trace::note(note));
            Ok(())
        });
    }
    result
}

/// Runs a call's work, and turns its error or panic into a result.
#[inline(always)]
pub fn guard(abi: Abi, work: impl FnOnce() -> Result<()>) -> ol_result_t {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => ptr::null(),
        Ok(Err(error)) => results::failure(abi, error),
        Err(payload) => panicked(abi, payload),
    }
}

#[cold]
fn panicked(abi: Abi, payload: Box<dyn Any + Send>) -> ol_result_t {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted
        .or(payload.downcast_ref::<&str>().copied())
        .unwrap_or("no message");
    results::failure(
        abi,
        error!(Unknown, "a bug in liboffload stopped this call: {message}"),
    )
}

/// The error of a check from the description.
#[cold]
pub fn invalid(kind: ErrorKind, condition: &str) -> Error {
    Error::new(kind, format_args!("validation failure: {condition}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_result() {
        let result = guard(Abi::V23, || {
            panic!("broken {}", std::hint::black_box("invariant"))
        });
        // SAFETY: it is a result of this library.
        let (code, details) = unsafe { results::read(result) }.unwrap();
        assert_eq!(code, 1);
        assert!(details.ends_with("broken invariant"), "{details}");
    }
}
