//! The tool's callbacks. Where it has both forms of one, the `_emi` form is called.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{mem, ptr};

use super::abi::{Data, DataOp, DataOpKind, Endpoint, Lookup, Target, Traced};

const INITIALIZE: c_int = 12;
const FINALIZE: c_int = 13;
const LOAD: c_int = 14;
const UNLOAD: c_int = 15;

/// Each address is as wide as a `usize`, and is only passed on.
pub struct Tool {
    initialize: Option<unsafe extern "C" fn(c_int, *const c_char, *const c_void, Lookup, usize)>,
    finalize: Option<unsafe extern "C" fn(c_int)>,
    load: Option<unsafe extern "C" fn(c_int, usize, i64, usize, usize, usize, usize, u64)>,
    unload: Option<unsafe extern "C" fn(c_int, u64)>,
    target: Option<unsafe extern "C" fn(c_int, Endpoint, c_int, *mut Data, u64, usize)>,
    data_op: Option<
        unsafe extern "C" fn(u64, u64, DataOpKind, usize, c_int, usize, c_int, usize, usize),
    >,
    submit: Option<unsafe extern "C" fn(u64, u64, c_uint)>,
    target_pair: Option<
        unsafe extern "C" fn(c_int, Endpoint, c_int, *mut Data, *mut Data, *mut Data, usize),
    >,
    data_op_pair: Option<
        unsafe extern "C" fn(
            Endpoint,
            *mut Data,
            *mut Data,
            *mut u64,
            DataOpKind,
            usize,
            c_int,
            usize,
            c_int,
            usize,
            usize,
        ),
    >,
    submit_pair: Option<unsafe extern "C" fn(Endpoint, *mut Data, *mut u64, c_uint)>,
    task: Option<unsafe extern "C" fn() -> *mut Data>,
    target_task: Option<unsafe extern "C" fn() -> *mut Data>,
}

/// The words that the tool may fill for a construct or a routine.
pub struct Words {
    pub task: *mut Data,
    target_task: *mut Data,
    pub target: Data,
    /// Of the operation that is under way.
    pub operation: u64,
}

impl Words {
    pub const OF_ROUTINE: Self = Self {
        task: ptr::null_mut(),
        target_task: ptr::null_mut(),
        target: 0,
        operation: 0,
    };
}

/// For whatever the tool does not name itself.
fn next_id() -> u64 {
    static IDS: AtomicU64 = AtomicU64::new(1);
    IDS.fetch_add(1, Relaxed)
}

// Each call below is sound because the tool gave that function for that event, and every pointer
// that it may follow lasts for the call.
impl Tool {
    /// `None` if it has no callback for devices.
    ///
    /// # Safety
    /// `lookup` is libomp's.
    pub unsafe fn read(lookup: Lookup) -> Option<Self> {
        type Get = unsafe extern "C" fn(c_int, *mut *const c_void) -> c_int;
        /// # Safety
        /// `F` is the type of the function at that address, if it is not null.
        unsafe fn typed<F>(address: *const c_void) -> Option<F> {
            // SAFETY: the caller's promise.
            unsafe { mem::transmute_copy(&address) }
        }
        // SAFETY: the names and numbers stand for functions of the fields' types.
        unsafe {
            let find = |name: &CStr| lookup(name.as_ptr());
            let (get, mut has_any): (Get, _) = (typed(find(c"ompt_get_callback"))?, false);
            let mut callback = |event| {
                let mut address = ptr::null();
                has_any |= get(event, &mut address) != 0;
                address
            };
            let tool = Self {
                initialize: typed(callback(INITIALIZE)),
                finalize: typed(callback(FINALIZE)),
                load: typed(callback(LOAD)),
                unload: typed(callback(UNLOAD)),
                target: typed(callback(Traced::Target as c_int)),
                data_op: typed(callback(Traced::DataOp as c_int)),
                submit: typed(callback(Traced::Submit as c_int)),
                target_pair: typed(callback(Traced::Target.paired())),
                data_op_pair: typed(callback(Traced::DataOp.paired())),
                submit_pair: typed(callback(Traced::Submit.paired())),
                task: typed(find(c"ompt_get_task_data")),
                target_task: typed(find(c"ompt_get_target_task_data")),
            };
            has_any.then_some(tool)
        }
    }

    pub fn initialize(
        &self,
        device: c_int,
        kind: *const c_char,
        handle: *const c_void,
        lookup: Lookup,
    ) {
        if let Some(call) = self.initialize {
            // SAFETY: see above. There is no documentation.
            unsafe { call(device, kind, handle, lookup, 0) };
        }
    }

    pub fn finalize(&self, device: c_int) {
        if let Some(call) = self.finalize {
            // SAFETY: see above.
            unsafe { call(device) };
        }
    }

    pub fn load(&self, device: c_int, program: u64, image: &Range<usize>) {
        if let Some(call) = self.load {
            // SAFETY: see above. The image is in no file of its own.
            unsafe { call(device, 0, 0, 0, image.len(), image.start, 0, program) };
        }
    }

    pub fn unload(&self, device: c_int, program: u64) {
        if let Some(call) = self.unload {
            // SAFETY: see above.
            unsafe { call(device, program) };
        }
    }

    /// For a construct that this thread is about to begin.
    pub fn words_of_construct(&self) -> Words {
        // SAFETY: libomp's two have no preconditions.
        let [task, target_task] = [self.task, self.target_task]
            .map(|get| get.map_or(ptr::null_mut(), |get| unsafe { get() }));
        let target = self.target_pair.map_or_else(next_id, |_| 0);
        Words {
            task,
            target_task,
            target,
            operation: 0,
        }
    }

    pub fn target(&self, words: &mut Words, it: &Target) {
        // SAFETY: see above.
        unsafe {
            if let Some(call) = self.target_pair {
                let (task, target_task) = (words.task, words.target_task);
                call(
                    it.kind,
                    it.endpoint,
                    it.device,
                    task,
                    target_task,
                    &mut words.target,
                    it.caller,
                );
            } else if let Some(call) = self.target {
                call(
                    it.kind,
                    it.endpoint,
                    it.device,
                    words.task,
                    words.target,
                    it.caller,
                );
            }
        }
    }

    pub fn data_op(&self, endpoint: Endpoint, words: &mut Words, it: &DataOp) {
        let DataOp {
            kind,
            from,
            from_device,
            to,
            to_device,
            bytes,
            caller,
            ..
        } = *it;
        let Words {
            target_task,
            target,
            operation,
            ..
        } = words;
        if endpoint == Endpoint::Begin {
            *operation = self.data_op_pair.map_or_else(next_id, |_| 0);
        }
        // SAFETY: see above.
        unsafe {
            if let Some(call) = self.data_op_pair {
                call(
                    endpoint,
                    *target_task,
                    target,
                    operation,
                    kind,
                    from,
                    from_device,
                    to,
                    to_device,
                    bytes,
                    caller,
                );
            } else if let (Some(call), Endpoint::Begin) = (self.data_op, endpoint) {
                call(
                    *target,
                    *operation,
                    kind,
                    from,
                    from_device,
                    to,
                    to_device,
                    bytes,
                    caller,
                );
            }
        }
    }

    pub fn submit(&self, endpoint: Endpoint, words: &mut Words, teams: c_uint) {
        if endpoint == Endpoint::Begin {
            words.operation = self.submit_pair.map_or_else(next_id, |_| 0);
        }
        // SAFETY: see above.
        unsafe {
            if let Some(call) = self.submit_pair {
                call(endpoint, &mut words.target, &mut words.operation, teams);
            } else if let (Some(call), Endpoint::Begin) = (self.submit, endpoint) {
                call(words.target, words.operation, teams);
            }
        }
    }
}
