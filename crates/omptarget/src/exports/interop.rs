//! The `interop` construct, and the routines that read its objects.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use offload::process::fork::Participant;
use offload::process::lock::{Mutex, Rank};
use offload::runtime::{Loan, Queue};

use crate::abi::Ident;
use crate::construct::give_up;
use crate::device::Device;
use crate::devices;
use crate::libomp::{self, Dependence};
use crate::report::{Result, Site, warn};

struct Interop {
    device: &'static Device,
    context: Option<usize>,
    /// Its own, where the driver has streams. Clang cannot ask for one beside `target`, so every
    /// object has it.
    stream: Option<(Loan, Queue)>,
}

/// An `omp_interop_t`. It is never reused, and 0 is `omp_interop_none`.
type Handle = usize;

static OBJECTS: Mutex<BTreeMap<Handle, Arc<Interop>>> = Mutex::new(BTreeMap::new());

fn add(object: Interop) -> Handle {
    static HANDLES: AtomicUsize = AtomicUsize::new(1 << 60);
    static FORK: Participant = Participant {
        rank: Rank::Leaf,
        freeze: |frozen| _ = frozen.lock(&OBJECTS, |_| {}),
    };
    FORK.register();
    let handle = HANDLES.fetch_add(1, Relaxed);
    OBJECTS.lock().insert(handle, Arc::new(object));
    handle
}

fn find(handle: Handle) -> Option<Arc<Interop>> {
    OBJECTS.lock().get(&handle).cloned()
}

fn find_for_construct(handle: Handle) -> Option<Arc<Interop>> {
    let object = find(handle);
    if object.is_none() && handle != 0 {
        warn(format_args!(
            "an interop object has been destroyed already, or was never initialised"
        ));
    }
    object
}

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
    fn new(device: &'static Device) -> Result<Self> {
        let hardware = &device.hardware;
        device.make_current();
        let lend = || Queue::new(hardware).and_then(|queue| Ok((queue.lend()?, queue)));
        let has_stream = hardware.capabilities().interop.has_native_streams;
        Ok(Self {
            device,
            context: hardware.native_context()?,
            stream: has_stream.then(lend).transpose()?,
        })
    }

    /// Makes what depends on the construct follow the work that is on the stream now.
    ///
    /// Later work there must follow the construct's own dependences, and a stream is never left
    /// waiting for the host. So those have been waited for, even with `nowait`.
    fn follow_stream(&self, ident: Option<&'static Ident>, after: &[Dependence], is_nowait: bool) {
        let Some((loan, queue)) = &self.stream else {
            return;
        };
        let (device, event) = (self.device, loan.account().map(|()| queue.event()));
        let wait = move |ident| {
            if let Err(error) = event.and_then(|event| event.sync()) {
                give_up(device, &Site::without_maps(ident), None, &error.into());
            }
        };
        match is_nowait {
            true => libomp::spawn(after.to_vec(), move || wait(None)),
            false => wait(ident),
        }
    }

    fn value(&self, name: &CStr) -> Option<usize> {
        let names = self.device.hardware.capabilities().interop;
        let (runtime, vendor) = (names.foreign_runtime, names.vendor);
        match name.to_bytes() {
            b"fr_id" => Some(runtime?.0),
            b"fr_name" => Some(runtime?.1.as_ptr().expose_provenance()),
            b"vendor" => Some(vendor.0),
            b"vendor_name" => Some(vendor.1.as_ptr().expose_provenance()),
            b"device_num" => Some(self.device.number),
            b"device" => names.device,
            b"device_context" => self.context,
            b"targetsync" => Some(self.stream.as_ref()?.0.stream),
            _ => None,
        }
    }
}

fn get(object: Handle, number: c_int, wanted: Type, code: Option<&mut c_int>) -> usize {
    let answer = match (find(object), property(number)) {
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

/// Waits for a construct's dependences, and returns them.
///
/// # Safety
/// `list` has `count` entries, and lasts.
unsafe fn wait<'a>(count: i32, list: *const Dependence) -> &'a [Dependence] {
    let list = match count {
        ..=0 => &[],
        // SAFETY: the caller's promise.
        _ => unsafe { std::slice::from_raw_parts(list, count as usize) },
    };
    libomp::wait_for(list);
    list
}

export!(
    fn __tgt_interop_init(
        ident: Option<&Ident>,
        _: i32,
        object: *mut Handle,
        _: i32,
        device: i32,
        count: i32,
        list: *const Dependence,
    ) {
        let site = Site::without_maps(ident);
        let make = |it| Interop::new(it).unwrap_or_else(|why| give_up(it, &site, None, &why));
        let made = devices::of_construct(&site, device.into()).map(make);
        // SAFETY: clang passes the list, and the address of a variable that may be uninitialised.
        unsafe {
            wait(count, list);
            object.write(made.map_or(0, add));
        }
    }

    fn __tgt_interop_use(
        ident: Option<&'static Ident>,
        _: i32,
        object: &Handle,
        _: i32,
        count: i32,
        list: *const Dependence,
        nowait: i32,
    ) {
        // SAFETY: clang passes the list.
        let after = unsafe { wait(count, list) };
        find_for_construct(*object).inspect(|it| it.follow_stream(ident, after, nowait != 0));
    }

    fn __tgt_interop_destroy(
        ident: Option<&'static Ident>,
        _: i32,
        object: &mut Handle,
        _: i32,
        count: i32,
        list: *const Dependence,
        nowait: i32,
    ) {
        // SAFETY: clang passes the list.
        let after = unsafe { wait(count, list) };
        let found = find_for_construct(*object);
        OBJECTS.lock().remove(&std::mem::take(object));
        found.inspect(|it| it.follow_stream(ident, after, nowait != 0));
    }

    /// libomp 22 and later call it at every barrier and task wait, for the objects that `dispatch`
    /// makes implicitly. There are none.
    fn __tgt_target_sync() {}

    fn omp_get_interop_int(object: Handle, number: c_int, code: Option<&mut c_int>) -> usize {
        get(object, number, Type::Integer, code)
    }

    fn omp_get_interop_ptr(object: Handle, number: c_int, code: Option<&mut c_int>) -> usize {
        get(object, number, Type::Pointer, code)
    }

    fn omp_get_interop_str(object: Handle, number: c_int, code: Option<&mut c_int>) -> usize {
        get(object, number, Type::Text, code)
    }

    fn omp_get_interop_name(_: Handle, number: c_int) -> *const c_char {
        property(number).map_or(ptr::null(), |(name, _)| name.as_ptr())
    }

    fn omp_get_interop_type_desc(object: Handle, number: c_int) -> *const c_char {
        match find(object).and(property(number)) {
            Some((_, Type::Integer)) => c"int".as_ptr(),
            Some((_, Type::Pointer)) => c"void *".as_ptr(),
            Some((_, Type::Text)) => c"const char *".as_ptr(),
            None => ptr::null(),
        }
    }
);
