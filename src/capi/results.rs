//! Failures as C sees them: interned, and valid until the process ends.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::CString;

use super::c::{ol_errc_t, ol_error_struct_t, ol_result_t};
use super::convert;
use super::enumeration::Enumeration;
use super::types::{Abi, Errc};
use crate::process::fork::Participant;
use crate::process::lock::{Mutex, Rank};
use crate::{Error, ErrorKind};

/// Past this many distinct results, a new failure gets the one fixed result of its code.
const MAX_RESULTS: usize = 4096;

/// Longer details are cut short.
const MAX_DETAILS_BYTES: usize = 2048;

static RESULTS: Mutex<Results> = Mutex::new(Results(BTreeMap::new()));
static FORK: Participant = Participant {
    rank: Rank::Leaf,
    freeze: |frozen| {
        frozen.lock(&RESULTS, |_| {});
    },
};

struct Results(BTreeMap<(ol_errc_t, CString), Box<ol_error_struct_t>>);

// SAFETY: the only pointers are to the map's own keys, which are never changed or removed.
unsafe impl Send for Results {}

impl Results {
    fn intern(&mut self, code: ol_errc_t, details: &str) -> ol_result_t {
        let mut key = (code, c_string(details));
        if self.0.len() >= MAX_RESULTS && !self.0.contains_key(&key) {
            key.1 = c_string(&format!(
                "no details: this process has already had {MAX_RESULTS} different failures"
            ));
        }
        let result = self.0.entry(key).or_insert_with_key(|(code, details)| {
            Box::new(ol_error_struct_t {
                Code: *code,
                Details: details.as_ptr(),
            })
        });
        &raw const **result
    }
}

fn c_string(details: &str) -> CString {
    let mut text = details.replace('\0', "\\0");
    if text.len() > MAX_DETAILS_BYTES {
        text.truncate(text.floor_char_boundary(MAX_DETAILS_BYTES - "...".len()));
        text.push_str("...");
    }
    CString::new(text).unwrap_or_default()
}

#[cold]
pub fn failure(abi: Abi, error: Error) -> ol_result_t {
    FORK.register();
    let code = [code_of(error.kind()), Errc::Unknown]
        .iter()
        .find_map(|code| code.encode(abi));
    RESULTS
        .lock()
        .intern(code.unwrap_or_default(), error.details())
}

/// The code and details of a failure.
///
/// # Safety
/// `result` must be null or come from [`failure`].
pub unsafe fn read(result: ol_result_t) -> Option<(ol_errc_t, Cow<'static, str>)> {
    // SAFETY: a failure and its details are never changed or freed.
    unsafe {
        result
            .as_ref()
            .map(|failure| (failure.Code, convert::text(failure.Details)))
    }
}

fn code_of(kind: ErrorKind) -> Errc {
    match kind {
        ErrorKind::Unknown => Errc::Unknown,
        ErrorKind::HostIo => Errc::HostIo,
        ErrorKind::InvalidBinary => Errc::InvalidBinary,
        ErrorKind::InvalidNullPointer => Errc::InvalidNullPointer,
        ErrorKind::InvalidArgument => Errc::InvalidArgument,
        ErrorKind::NotFound => Errc::NotFound,
        ErrorKind::OutOfResources => Errc::OutOfResources,
        ErrorKind::InvalidSize => Errc::InvalidSize,
        ErrorKind::InvalidEnumeration => Errc::InvalidEnumeration,
        ErrorKind::HostToolNotFound => Errc::HostToolNotFound,
        ErrorKind::CompileFailure => Errc::CompileFailure,
        ErrorKind::LinkFailure => Errc::LinkFailure,
        ErrorKind::Unimplemented => Errc::Unimplemented,
        ErrorKind::Unsupported => Errc::Unsupported,
        ErrorKind::Uninitialized => Errc::Uninitialized,
        ErrorKind::InvalidNullHandle => Errc::InvalidNullHandle,
        ErrorKind::InvalidPlatform => Errc::InvalidPlatform,
        ErrorKind::InvalidDevice => Errc::InvalidDevice,
        ErrorKind::InvalidQueue => Errc::InvalidQueue,
        ErrorKind::InvalidEvent => Errc::InvalidEvent,
        ErrorKind::SymbolKind => Errc::SymbolKind,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_each_code_has_one_result_and_old_ones_remain() {
        let mut results = Results(BTreeMap::new());
        let first = results.intern(5, "first");
        let later: Vec<_> = (0..2 * MAX_RESULTS)
            .map(|n| results.intern(5, &n.to_string()))
            .collect();
        assert_eq!(results.0.len(), MAX_RESULTS + 1);
        assert_eq!(later[MAX_RESULTS], later[MAX_RESULTS + 1]);
        assert_eq!(results.intern(5, "first"), first);
        let other_code = results.intern(6, "new");
        // SAFETY: `results` is still alive.
        let [first, other_code] = [first, other_code].map(|each| unsafe { read(each) }.unwrap());
        assert_eq!(first, (5, "first".into()));
        assert_eq!(other_code.0, 6);
    }

    #[test]
    fn any_text_becomes_a_bounded_c_string() {
        assert_eq!(c_string("a\0b").to_str(), Ok("a\\0b"));
        let long = c_string(&"é".repeat(MAX_DETAILS_BYTES))
            .into_string()
            .unwrap();
        assert!(long.len() <= MAX_DETAILS_BYTES && long.ends_with("é..."));
    }
}
