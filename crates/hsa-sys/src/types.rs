//! Handles, packets and callbacks. Pointer fields are integers, so every struct is plain data.

use std::ffi::c_void;

binding::structs! {
    hsa_agent_t { handle: u64 }
    hsa_isa_t { handle: u64 }
    hsa_signal_t { handle: u64 }
    hsa_amd_memory_pool_t { handle: u64 }
    hsa_code_object_reader_t { handle: u64 }
    hsa_loaded_code_object_t { handle: u64 }
    hsa_executable_t { handle: u64 }
    hsa_executable_symbol_t { handle: u64 }
    hsa_queue_t {
        r#type: u32,
        features: u32,
        base_address: usize,
        doorbell_signal: hsa_signal_t,
        size: u32,
        reserved1: u32,
        id: u64,
    }
    hsa_kernel_dispatch_packet_t {
        header: u16,
        setup: u16,
        workgroup_size_x: u16,
        workgroup_size_y: u16,
        workgroup_size_z: u16,
        reserved0: u16,
        grid_size_x: u32,
        grid_size_y: u32,
        grid_size_z: u32,
        private_segment_size: u32,
        group_segment_size: u32,
        kernel_object: u64,
        kernarg_address: usize,
        reserved2: u64,
        completion_signal: hsa_signal_t,
    }
    hsa_barrier_and_packet_t {
        header: u16,
        reserved0: u16,
        reserved1: u32,
        dep_signal: [hsa_signal_t; 5],
        reserved2: u64,
        completion_signal: hsa_signal_t,
    }
    hsa_amd_profiling_dispatch_time_t { start: u64, end: u64 }
    hsa_amd_profiling_async_copy_time_t { start: u64, end: u64 }
    hsa_amd_pointer_info_t {
        size: u32,
        r#type: u32,
        agentBaseAddress: usize,
        hostBaseAddress: usize,
        sizeInBytes: usize,
        userData: usize,
        agentOwner: hsa_agent_t,
        global_flags: u32,
    }
    hsa_amd_gpu_memory_fault_info_t {
        agent: hsa_agent_t,
        virtual_address: u64,
        fault_reason_mask: u32,
    }
    hsa_amd_event_t { event_type: u32, memory_fault: hsa_amd_gpu_memory_fault_info_t }
}

pub type hsa_status_t = u32;
/// Receives each item of an iteration.
pub type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t;
pub type QueueErrorCallback = unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void);
pub type Allocator = Option<unsafe extern "C" fn(usize) -> *mut c_void>;
pub type hsa_amd_system_event_callback_t =
    unsafe extern "C" fn(*const hsa_amd_event_t, *mut c_void) -> hsa_status_t;
