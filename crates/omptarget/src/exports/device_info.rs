//! Routines about devices, and about the library itself.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use offload::observe::{self, Event};
use offload::runtime::RpcCallback;

use super::{device_of, named_device};
use crate::report::{self, fatal};
use crate::{device, devices, hardware, info};

const HOST_UID: &CStr = c"HOST";
const INVALID_DEVICE: c_int = -2;

fn host_number() -> c_int {
    device::count() as c_int
}

export!(
    fn omp_get_num_devices() -> c_int {
        host_number()
    }

    fn omp_get_initial_device() -> c_int {
        host_number()
    }

    fn omp_get_device_num() -> c_int {
        host_number()
    }

    fn omp_get_uid_from_device(number: c_int) -> *const c_char {
        match devices::all().find(|device| device.number as c_int == number) {
            Some(device) => device.uid.as_ptr(),
            None if number == host_number() || number == -1 => HOST_UID.as_ptr(),
            None => std::ptr::null(),
        }
    }

    fn omp_get_device_from_uid(uid: *const c_char) -> c_int {
        // SAFETY: the program passes a C string.
        let uid = (!uid.is_null()).then(|| unsafe { CStr::from_ptr(uid) });
        match devices::all().find(|device| Some(&*device.uid) == uid) {
            Some(device) => device.number as c_int,
            None if uid == Some(HOST_UID) => host_number(),
            None => INVALID_DEVICE,
        }
    }

    /// Bytes of memory that the threads of a team can share.
    fn omp_get_gprivate_limit(number: c_int, access: c_int) -> usize {
        const CONTENTION_GROUP: c_int = 0;
        let device = named_device("omp_get_gprivate_limit", number);
        let gpu = device.filter(|device| access == CONTENTION_GROUP && !device.hardware.is_host());
        gpu.map_or(0, |gpu| {
            gpu.hardware.properties().group_memory_size as usize
        })
    }

    /// Flang's runtime serves a region's `print` this way.
    fn __tgt_register_rpc_callback(
        handler: Option<unsafe extern "C" fn(*mut c_void, c_uint) -> c_uint>,
    ) {
        // SAFETY: the program passed the function in order to have it serve requests.
        if let Some(callback) = handler.map(|handler| unsafe { RpcCallback::new(handler) }) {
            hardware::platforms()
                .iter()
                .for_each(|platform| platform.add_rpc_callback(callback));
        }
    }

    fn __tgt_set_info_flag(flags: u32) {
        info::start();
        info::set_flags(flags);
    }

    fn __tgt_print_device_info(number: i64) -> c_int {
        let number = number.try_into().unwrap_or(c_int::MAX);
        let hardware = device_of("__tgt_print_device_info", number)
            .map_or(hardware::host(), |device| &device.hardware);
        let text = format!("Device {number}: {:#?}\n", hardware.properties());
        report::print(&text);
        1
    }

    fn ompx_dump_mapping_tables() {
        devices::all().for_each(info::print_table);
    }

    fn __tgt_init_all_rtls() {
        devices::all()
            .try_for_each(|device| device.load_programs(|_| true))
            .unwrap_or_else(|failure| fatal(None, &failure));
    }

    fn __tgt_rtl_init() {
        hardware::host();
    }

    /// The runtime lasts as long as the process, so there is only the profile to bring up to date.
    fn __tgt_rtl_deinit() {
        observe::publish(&Event::Flush);
    }
);
