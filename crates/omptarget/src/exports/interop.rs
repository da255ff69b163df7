//! The `interop` construct. An object tells what kind of device it stands for. It hands out no
//! driver handles: a queue here is not one hardware queue.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use crate::abi::Ident;
use crate::device::Device;
use crate::devices;
use crate::libomp::{self, Dependence};
use crate::report::Site;

struct Interop(&'static Device);

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Integer = -3,
    Pointer = -4,
    Text = -5,
}

/// By property, from -1 down.
const PROPERTIES: [(&CStr, Type); 9] = [
    (c"fr_id", Type::Integer),
    (c"fr_name", Type::Text),
    (c"vendor", Type::Integer),
    (c"vendor_name", Type::Text),
    (c"device_num", Type::Integer),
    (c"platform", Type::Pointer),
    (c"device", Type::Pointer),
    (c"device_context", Type::Pointer),
    (c"targetsync", Type::Pointer),
];

const NO_VALUE: c_int = 1;
const EMPTY: c_int = -1;
const OUT_OF_RANGE: c_int = -2;

fn property(number: c_int) -> Option<(&'static CStr, Type)> {
    PROPERTIES.get(usize::try_from(-1 - number).ok()?).copied()
}

impl Interop {
    fn value(&self, name: &CStr) -> Option<usize> {
        let names = self.0.hardware.capabilities().interop;
        let (runtime, vendor) = (names.foreign_runtime, names.vendor);
        match name.to_bytes() {
            b"fr_id" => Some(runtime?.0),
            b"fr_name" => Some(runtime?.1.as_ptr().expose_provenance()),
            b"vendor" => Some(vendor.0),
            b"vendor_name" => Some(vendor.1.as_ptr().expose_provenance()),
            b"device_num" => Some(self.0.number),
            _ => None,
        }
    }
}

fn get(object: Option<&Interop>, number: c_int, wanted: Type, code: Option<&mut c_int>) -> usize {
    let answer = match (object, property(number)) {
        (None, _) => Err(EMPTY),
        (_, None) => Err(OUT_OF_RANGE),
        (_, Some((_, actual))) if actual != wanted => Err(actual as c_int),
        (Some(object), Some((name, _))) => object.value(name).ok_or(NO_VALUE),
    };
    if let Some(code) = code {
        *code = answer.err().unwrap_or(0);
    }
    answer.unwrap_or(0)
}

/// Nothing is ever pending on an object, so waiting for the dependences is all the ordering needed.
///
/// # Safety
/// `list` has `count` entries.
unsafe fn wait(count: i32, list: *const Dependence) {
    if count > 0 {
        // SAFETY: the caller's promise.
        libomp::wait_for(unsafe { std::slice::from_raw_parts(list, count as usize) });
    }
}

export!(
    fn __tgt_interop_init(
        ident: Option<&Ident>,
        _: i32,
        object: *mut Option<Box<Interop>>,
        _: i32,
        device: i32,
        count: i32,
        list: *const Dependence,
    ) {
        let device = devices::of_construct(&Site::without_maps(ident), device.into());
        device.inspect(|device| device.make_current());
        let made = device.map(|device| Box::new(Interop(device)));
        // SAFETY: clang passes the list, and the address of a variable that may be uninitialised.
        unsafe {
            wait(count, list);
            object.write(made);
        }
    }

    fn __tgt_interop_use(
        _: Option<&Ident>,
        _: i32,
        _: *mut c_void,
        _: i32,
        count: i32,
        list: *const Dependence,
    ) {
        // SAFETY: clang passes the list.
        unsafe { wait(count, list) };
    }

    fn __tgt_interop_destroy(
        _: Option<&Ident>,
        _: i32,
        object: &mut Option<Box<Interop>>,
        _: i32,
        count: i32,
        list: *const Dependence,
    ) {
        // SAFETY: clang passes the list.
        unsafe { wait(count, list) };
        *object = None;
    }

    /// libomp 22 and later call it at every barrier and task wait, for the objects that `dispatch`
    /// makes implicitly. There are none.
    fn __tgt_target_sync() {}

    fn omp_get_interop_int(
        object: Option<&Interop>,
        number: c_int,
        code: Option<&mut c_int>,
    ) -> usize {
        get(object, number, Type::Integer, code)
    }

    fn omp_get_interop_ptr(
        object: Option<&Interop>,
        number: c_int,
        code: Option<&mut c_int>,
    ) -> usize {
        get(object, number, Type::Pointer, code)
    }

    fn omp_get_interop_str(
        object: Option<&Interop>,
        number: c_int,
        code: Option<&mut c_int>,
    ) -> usize {
        get(object, number, Type::Text, code)
    }

    fn omp_get_interop_name(_: Option<&Interop>, number: c_int) -> *const c_char {
        property(number).map_or(ptr::null(), |(name, _)| name.as_ptr())
    }

    fn omp_get_interop_type_desc(object: Option<&Interop>, number: c_int) -> *const c_char {
        match object.and(property(number)) {
            Some((_, Type::Integer)) => c"int".as_ptr(),
            Some((_, Type::Pointer)) => c"void *".as_ptr(),
            Some((_, Type::Text)) => c"const char *".as_ptr(),
            None => ptr::null(),
        }
    }
);
