//! The numbers and layouts of `omp-tools.h`.

use std::ffi::{c_char, c_int, c_uint, c_void};

/// `ompt_data_t`, a word that belongs to the tool.
pub type Data = u64;
pub type Lookup = unsafe extern "C" fn(*const c_char) -> *const c_void;
pub type RequestBuffer = unsafe extern "C" fn(c_int, *mut *mut u8, *mut usize);
pub type CompleteBuffer = unsafe extern "C" fn(c_int, *mut u8, usize, u64, c_int);

/// `ompt_start_tool_result_t`
#[repr(C)]
pub struct Connection {
    pub initialize: unsafe extern "C" fn(Lookup, c_int, *mut Data) -> c_int,
    pub finalize: unsafe extern "C" fn(*mut Data),
    pub data: Data,
}

/// The events that have records, under their first numbers.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Traced {
    Target = 8,
    DataOp = 9,
    Submit = 10,
}

impl Traced {
    pub const ALL: [Self; 3] = [Self::Target, Self::DataOp, Self::Submit];

    /// The number of its `_emi` form.
    pub const fn paired(self) -> c_int {
        self as c_int + 25
    }

    pub const fn bit(self) -> u32 {
        1 << self as u32
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(i32)]
pub enum Endpoint {
    Begin = 1,
    End = 2,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(i32)]
pub enum DataOpKind {
    Allocate = 1,
    ToDevice = 2,
    FromDevice = 3,
    Delete = 4,
    Associate = 5,
    Disassociate = 6,
    Memset = 8,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Target {
    pub kind: c_int,
    pub endpoint: Endpoint,
    pub device: c_int,
    pub task_id: u64,
    pub target_id: u64,
    pub caller: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct DataOp {
    pub id: u64,
    pub kind: DataOpKind,
    pub from: usize,
    pub from_device: c_int,
    pub to: usize,
    pub to_device: c_int,
    pub bytes: usize,
    pub end: u64,
    pub caller: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Submit {
    pub id: u64,
    pub requested_teams: c_uint,
    pub granted_teams: c_uint,
    pub end: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub union Details {
    pub target: Target,
    pub data_op: DataOp,
    pub submit: Submit,
}

/// `ompt_record_ompt_t`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Record {
    pub event: Traced,
    pub time: u64,
    pub thread: u64,
    pub target_id: u64,
    pub details: Details,
}

pub const RECORD_BYTES: usize = size_of::<Record>();
const _: () = assert!(RECORD_BYTES == 104);
