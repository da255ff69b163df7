//! The function table.

use std::ffi::{c_char, c_int, c_void};

use crate::types::*;

/// The name to open. The unversioned one exists only where development files are installed.
pub const SONAME: &str = "libhsa-runtime64.so.1";

binding::functions! {
    in SONAME;

    hsa_init() -> hsa_status_t;
    hsa_shut_down() -> hsa_status_t;
    hsa_status_string(hsa_status_t, *mut *const c_char) -> hsa_status_t;
    hsa_system_get_info(u32, *mut c_void) -> hsa_status_t;
    hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t, *mut c_void)
        -> hsa_status_t;

    hsa_iterate_agents(Visitor<hsa_agent_t>, *mut c_void) -> hsa_status_t;
    hsa_agent_get_info(hsa_agent_t, u32, *mut c_void) -> hsa_status_t;
    hsa_agent_iterate_isas(hsa_agent_t, Visitor<hsa_isa_t>, *mut c_void) -> hsa_status_t;
    hsa_isa_get_info_alt(hsa_isa_t, u32, *mut c_void) -> hsa_status_t;

    hsa_amd_agent_iterate_memory_pools(hsa_agent_t, Visitor<hsa_amd_memory_pool_t>, *mut c_void)
        -> hsa_status_t;
    hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t, u32, *mut c_void) -> hsa_status_t;
    hsa_amd_agent_memory_pool_get_info(hsa_agent_t, hsa_amd_memory_pool_t, u32, *mut c_void)
        -> hsa_status_t;
    hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t, usize, u32, *mut *mut c_void)
        -> hsa_status_t;
    hsa_amd_memory_pool_free(*mut c_void) -> hsa_status_t;
    hsa_amd_agents_allow_access(u32, *const hsa_agent_t, *const u32, *const c_void)
        -> hsa_status_t;
    hsa_amd_memory_lock(*mut c_void, usize, *mut hsa_agent_t, c_int, *mut *mut c_void)
        -> hsa_status_t;
    hsa_amd_memory_unlock(*mut c_void) -> hsa_status_t;
    hsa_amd_pointer_info(
        *const c_void, *mut hsa_amd_pointer_info_t, Allocator, *mut u32, *mut *mut hsa_agent_t
    ) -> hsa_status_t;
    hsa_amd_memory_async_copy(
        *mut c_void, hsa_agent_t, *const c_void, hsa_agent_t, usize, u32, *const hsa_signal_t,
        hsa_signal_t
    ) -> hsa_status_t;

    hsa_amd_signal_create(i64, u32, *const hsa_agent_t, u64, *mut hsa_signal_t) -> hsa_status_t;
    hsa_signal_destroy(hsa_signal_t) -> hsa_status_t;
    hsa_signal_load_scacquire(hsa_signal_t) -> i64;
    hsa_signal_silent_store_relaxed(hsa_signal_t, i64) -> ();
    hsa_signal_store_screlease(hsa_signal_t, i64) -> ();
    hsa_signal_wait_scacquire(hsa_signal_t, u32, i64, u64, u32) -> i64;

    hsa_queue_create(
        hsa_agent_t, u32, u32, QueueErrorCallback, *mut c_void, u32, u32, *mut *mut hsa_queue_t
    ) -> hsa_status_t;
    hsa_queue_destroy(*mut hsa_queue_t) -> hsa_status_t;
    hsa_queue_load_read_index_scacquire(*const hsa_queue_t) -> u64;
    hsa_queue_add_write_index_relaxed(*const hsa_queue_t, u64) -> u64;
    hsa_amd_profiling_set_profiler_enabled(*mut hsa_queue_t, c_int) -> hsa_status_t;
    hsa_amd_profiling_get_dispatch_time(
        hsa_agent_t, hsa_signal_t, *mut hsa_amd_profiling_dispatch_time_t
    ) -> hsa_status_t;
    hsa_amd_profiling_async_copy_enable(bool) -> hsa_status_t;
    hsa_amd_profiling_get_async_copy_time(hsa_signal_t, *mut hsa_amd_profiling_async_copy_time_t)
        -> hsa_status_t;

    hsa_code_object_reader_create_from_memory(*const c_void, usize, *mut hsa_code_object_reader_t)
        -> hsa_status_t;
    hsa_code_object_reader_destroy(hsa_code_object_reader_t) -> hsa_status_t;
    hsa_executable_create_alt(u32, u32, *const c_char, *mut hsa_executable_t) -> hsa_status_t;
    hsa_executable_destroy(hsa_executable_t) -> hsa_status_t;
    hsa_executable_load_agent_code_object(
        hsa_executable_t, hsa_agent_t, hsa_code_object_reader_t, *const c_char,
        *mut hsa_loaded_code_object_t
    ) -> hsa_status_t;
    hsa_executable_freeze(hsa_executable_t, *const c_char) -> hsa_status_t;
    hsa_executable_get_symbol_by_name(
        hsa_executable_t, *const c_char, *const hsa_agent_t, *mut hsa_executable_symbol_t
    ) -> hsa_status_t;
    hsa_executable_symbol_get_info(hsa_executable_symbol_t, u32, *mut c_void) -> hsa_status_t;
}
