// The Offload API, ABI 22. Generated from api/*.ron by `cargo run -p apigen`; do not edit.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Every function returns OL_SUCCESS or a failure. A function's failures are listed in the order in
// which it looks for them, and it leaves its output alone when it fails. Until olInit has been
// called, every other function fails with OL_ERRC_UNINITIALIZED. Any thread may call any function.

// clang-format off
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef OL_APICALL
/// The calling convention of the functions: the platform's own.
#define OL_APICALL
#endif

#ifndef OL_APIEXPORT
/// Attributes of the functions: none.
#define OL_APIEXPORT
#endif

/// OL_SUCCESS, or a failure. The caller never frees one.
typedef const struct ol_error_struct_t *ol_result_t;

#ifndef OL_VERSION_MAJOR
/// First part of the API's version.
#define OL_VERSION_MAJOR 0
#endif

#ifndef OL_VERSION_MINOR
/// Second part of the API's version.
#define OL_VERSION_MINOR 0
#endif

#ifndef OL_VERSION_PATCH
/// Third part of the API's version.
#define OL_VERSION_PATCH 1
#endif

#ifndef OL_SUCCESS
/// The result of a call that worked.
#define OL_SUCCESS NULL
#endif

/// Reserved: no function takes one.
typedef struct ol_context_impl_t *ol_context_handle_t;

/// A GPU or the host. The handle stays the same until the last olShutDown.
typedef struct ol_device_impl_t *ol_device_handle_t;

/// A point in a queue's work. It is complete once everything before it is done.
typedef struct ol_event_impl_t *ol_event_handle_t;

/// A backend and its devices. OL_DEVICE_INFO_PLATFORM gives one.
typedef struct ol_platform_impl_t *ol_platform_handle_t;

/// An image loaded onto a device.
typedef struct ol_program_impl_t *ol_program_handle_t;

/// Runs work on one device, in order. Several threads may use it at once.
typedef struct ol_queue_impl_t *ol_queue_handle_t;

/// A kernel or a global variable. It lives as long as its program.
typedef struct ol_symbol_impl_t *ol_symbol_handle_t;

/// Why a call failed.
typedef enum ol_errc_t {
  /// Never in a result: a call that works returns OL_SUCCESS.
  OL_ERRC_SUCCESS = 0,
  /// A driver failed, a device was lost, or work has not finished.
  OL_ERRC_UNKNOWN = 1,
  /// The operating system refused a file operation.
  OL_ERRC_HOST_IO = 2,
  /// An image is broken or built for another device.
  OL_ERRC_INVALID_BINARY = 3,
  /// A required pointer is null.
  OL_ERRC_INVALID_NULL_POINTER = 4,
  /// An argument is wrong in a way no other code covers.
  OL_ERRC_INVALID_ARGUMENT = 5,
  /// No such symbol or allocation.
  OL_ERRC_NOT_FOUND = 6,
  /// Memory, handles or threads ran out.
  OL_ERRC_OUT_OF_RESOURCES = 7,
  /// A size is zero, too small or too large.
  OL_ERRC_INVALID_SIZE = 8,
  /// An enumerator or flag bit does not exist.
  OL_ERRC_INVALID_ENUMERATION = 9,
  /// The tool that compiles bitcode is not installed.
  OL_ERRC_HOST_TOOL_NOT_FOUND = 10,
  /// Reserved for a value that a driver refuses.
  OL_ERRC_INVALID_VALUE = 11,
  /// The device does not report this property.
  OL_ERRC_UNIMPLEMENTED = 12,
  /// The device or the library cannot do this.
  OL_ERRC_UNSUPPORTED = 13,
  /// Reserved for an image that does not assemble.
  OL_ERRC_ASSEMBLE_FAILURE = 14,
  /// Bitcode is broken, or newer than the tool that compiles it.
  OL_ERRC_COMPILE_FAILURE = 15,
  /// Bitcode uses a symbol that it does not define.
  OL_ERRC_LINK_FAILURE = 16,
  /// Reserved for a backend that cannot go on.
  OL_ERRC_BACKEND_FAILURE = 17,
  /// No olInit is in effect.
  OL_ERRC_UNINITIALIZED = 18,
  /// A required handle is null.
  OL_ERRC_INVALID_NULL_HANDLE = 19,
  /// Not a live platform.
  OL_ERRC_INVALID_PLATFORM = 20,
  /// Not a live device, or the wrong one.
  OL_ERRC_INVALID_DEVICE = 21,
  /// Not a live queue.
  OL_ERRC_INVALID_QUEUE = 22,
  /// Not a live event.
  OL_ERRC_INVALID_EVENT = 23,
  /// A kernel where a variable is needed, or the reverse.
  OL_ERRC_SYMBOL_KIND = 24,
  /// The first value that is not in use.
  OL_ERRC_LAST = 25,
  /// Makes the type four bytes wide.
  OL_ERRC_FORCE_UINT32 = 0x7fffffff
} ol_errc_t;

/// What sort of processor a device is.
typedef enum ol_device_type_t {
  /// Stands for a preferred device. No device reports it.
  OL_DEVICE_TYPE_DEFAULT = 0,
  /// Stands for every device. No device reports it.
  OL_DEVICE_TYPE_ALL = 1,
  /// A graphics processor.
  OL_DEVICE_TYPE_GPU = 2,
  /// A processor other than the host. No device reports it.
  OL_DEVICE_TYPE_CPU = 3,
  /// The processor that runs the program.
  OL_DEVICE_TYPE_HOST = 4,
  /// The first value that is not in use.
  OL_DEVICE_TYPE_LAST = 5,
  /// Makes the type four bytes wide.
  OL_DEVICE_TYPE_FORCE_UINT32 = 0x7fffffff
} ol_device_type_t;

/// One thing that a device can do with a floating-point type.
typedef enum ol_device_fp_capability_flag_t {
  /// Divides and takes roots as IEEE 754 says.
  OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1,
  /// Rounds to the nearest value.
  OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST = 2,
  /// Rounds towards zero.
  OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO = 4,
  /// Rounds towards either infinity.
  OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF = 8,
  /// Has infinities and NaNs.
  OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN = 16,
  /// Has subnormal numbers.
  OL_DEVICE_FP_CAPABILITY_FLAG_DENORM = 32,
  /// Multiplies and adds with one rounding.
  OL_DEVICE_FP_CAPABILITY_FLAG_FMA = 64,
  /// Does its arithmetic in software.
  OL_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT = 128,
  /// The first value that is not in use.
  OL_DEVICE_FP_CAPABILITY_FLAG_LAST = 256,
  /// Makes the type four bytes wide.
  OL_DEVICE_FP_CAPABILITY_FLAG_FORCE_UINT32 = 0x7fffffff
} ol_device_fp_capability_flag_t;

/// The properties of a device.
typedef enum ol_device_info_t {
  /// [ol_device_type_t] GPU or host.
  OL_DEVICE_INFO_TYPE = 0,
  /// [ol_platform_handle_t] The platform it belongs to.
  OL_DEVICE_INFO_PLATFORM = 1,
  /// [char[]] Its name; on AMDGPU the processor, such as gfx90a.
  OL_DEVICE_INFO_NAME = 2,
  /// [char[]] The name it is sold under.
  OL_DEVICE_INFO_PRODUCT_NAME = 3,
  /// [char[]] Tells it from the machine's other devices.
  OL_DEVICE_INFO_UID = 4,
  /// [char[]] Who makes it.
  OL_DEVICE_INFO_VENDOR = 5,
  /// [char[]] The version of its driver.
  OL_DEVICE_INFO_DRIVER_VERSION = 6,
  /// [uint32_t] The most threads in a group.
  OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE = 7,
  /// [ol_dimensions_t] The most threads along each axis of a group.
  OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION = 8,
  /// [uint32_t] The most threads in a launch.
  OL_DEVICE_INFO_MAX_WORK_SIZE = 9,
  /// [ol_dimensions_t] The largest extent of a launch along each axis.
  OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION = 10,
  /// [uint32_t] Its maker's PCI number.
  OL_DEVICE_INFO_VENDOR_ID = 11,
  /// [uint32_t] How many compute units it has.
  OL_DEVICE_INFO_NUM_COMPUTE_UNITS = 12,
  /// [uint32_t] Its highest clock rate, in MHz.
  OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY = 13,
  /// [uint32_t] The clock rate of its memory, in MHz.
  OL_DEVICE_INFO_MEMORY_CLOCK_RATE = 14,
  /// [uint32_t] The width of its pointers.
  OL_DEVICE_INFO_ADDRESS_BITS = 15,
  /// [uint64_t] The largest allocation, in bytes.
  OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE = 16,
  /// [uint64_t] The size of its memory, in bytes.
  OL_DEVICE_INFO_GLOBAL_MEM_SIZE = 17,
  /// [uint64_t] The bytes a group can share.
  OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE = 18,
  /// [ol_device_fp_capability_flags_t] What it can do with 32-bit floats.
  OL_DEVICE_INFO_SINGLE_FP_CONFIG = 19,
  /// [ol_device_fp_capability_flags_t] What it can do with 64-bit floats.
  OL_DEVICE_INFO_DOUBLE_FP_CONFIG = 20,
  /// [ol_device_fp_capability_flags_t] What it can do with 16-bit floats.
  OL_DEVICE_INFO_HALF_FP_CONFIG = 21,
  /// [uint32_t] Lanes in a vector of char.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR = 22,
  /// [uint32_t] Lanes in a vector of short.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT = 23,
  /// [uint32_t] Lanes in a vector of int.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT = 24,
  /// [uint32_t] Lanes in a vector of long.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG = 25,
  /// [uint32_t] Lanes in a vector of float.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT = 26,
  /// [uint32_t] Lanes in a vector of double.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE = 27,
  /// [uint32_t] Lanes in a vector of half.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF = 28,
  /// The first value that is not in use.
  OL_DEVICE_INFO_LAST = 29,
  /// Makes the type four bytes wide.
  OL_DEVICE_INFO_FORCE_UINT32 = 0x7fffffff
} ol_device_info_t;

/// The properties of an event.
typedef enum ol_event_info_t {
  /// [ol_queue_handle_t] Its queue, which may be destroyed by now.
  OL_EVENT_INFO_QUEUE = 0,
  /// [bool] Whether it is complete. Does not wait.
  OL_EVENT_INFO_IS_COMPLETE = 1,
  /// The first value that is not in use.
  OL_EVENT_INFO_LAST = 2,
  /// Makes the type four bytes wide.
  OL_EVENT_INFO_FORCE_UINT32 = 0x7fffffff
} ol_event_info_t;

/// Where an allocation lives and who can reach it.
typedef enum ol_alloc_type_t {
  /// Pinned host memory, which the device can use too.
  OL_ALLOC_TYPE_HOST = 0,
  /// Device memory, reached only by kernels, copies and fills.
  OL_ALLOC_TYPE_DEVICE = 1,
  /// Memory that both sides can dereference.
  OL_ALLOC_TYPE_MANAGED = 2,
  /// The first value that is not in use.
  OL_ALLOC_TYPE_LAST = 3,
  /// Makes the type four bytes wide.
  OL_ALLOC_TYPE_FORCE_UINT32 = 0x7fffffff
} ol_alloc_type_t;

/// The properties of an allocation.
typedef enum ol_mem_info_t {
  /// [ol_device_handle_t] The device it was allocated for.
  OL_MEM_INFO_DEVICE = 0,
  /// [void *] Where it starts.
  OL_MEM_INFO_BASE = 1,
  /// [size_t] The size that was asked for.
  OL_MEM_INFO_SIZE = 2,
  /// [ol_alloc_type_t] Where it lives.
  OL_MEM_INFO_TYPE = 3,
  /// The first value that is not in use.
  OL_MEM_INFO_LAST = 4,
  /// Makes the type four bytes wide.
  OL_MEM_INFO_FORCE_UINT32 = 0x7fffffff
} ol_mem_info_t;

/// The driver interface behind a platform.
typedef enum ol_platform_backend_t {
  /// None of the others.
  OL_PLATFORM_BACKEND_UNKNOWN = 0,
  /// NVIDIA's driver API.
  OL_PLATFORM_BACKEND_CUDA = 1,
  /// AMD's HSA runtime.
  OL_PLATFORM_BACKEND_AMDGPU = 2,
  /// Intel's Level Zero. No platform here has it.
  OL_PLATFORM_BACKEND_LEVEL_ZERO = 3,
  /// The processor that runs the program.
  OL_PLATFORM_BACKEND_HOST = 4,
  /// The first value that is not in use.
  OL_PLATFORM_BACKEND_LAST = 5,
  /// Makes the type four bytes wide.
  OL_PLATFORM_BACKEND_FORCE_UINT32 = 0x7fffffff
} ol_platform_backend_t;

/// The properties of a platform.
typedef enum ol_platform_info_t {
  /// [char[]] What the platform is called.
  OL_PLATFORM_INFO_NAME = 0,
  /// [char[]] Who makes it.
  OL_PLATFORM_INFO_VENDOR_NAME = 1,
  /// [char[]] The API version it implements.
  OL_PLATFORM_INFO_VERSION = 2,
  /// [ol_platform_backend_t] Its driver interface.
  OL_PLATFORM_INFO_BACKEND = 3,
  /// The first value that is not in use.
  OL_PLATFORM_INFO_LAST = 4,
  /// Makes the type four bytes wide.
  OL_PLATFORM_INFO_FORCE_UINT32 = 0x7fffffff
} ol_platform_info_t;

/// The properties of a queue.
typedef enum ol_queue_info_t {
  /// [ol_device_handle_t] The device it runs work on.
  OL_QUEUE_INFO_DEVICE = 0,
  /// [bool] Whether nothing is pending. Does not wait.
  OL_QUEUE_INFO_EMPTY = 1,
  /// The first value that is not in use.
  OL_QUEUE_INFO_LAST = 2,
  /// Makes the type four bytes wide.
  OL_QUEUE_INFO_FORCE_UINT32 = 0x7fffffff
} ol_queue_info_t;

/// What a symbol names.
typedef enum ol_symbol_kind_t {
  /// A function that can be launched.
  OL_SYMBOL_KIND_KERNEL = 0,
  /// A variable in device memory.
  OL_SYMBOL_KIND_GLOBAL_VARIABLE = 1,
  /// The first value that is not in use.
  OL_SYMBOL_KIND_LAST = 2,
  /// Makes the type four bytes wide.
  OL_SYMBOL_KIND_FORCE_UINT32 = 0x7fffffff
} ol_symbol_kind_t;

/// The properties of a symbol.
typedef enum ol_symbol_info_t {
  /// [ol_symbol_kind_t] Kernel or variable.
  OL_SYMBOL_INFO_KIND = 0,
  /// [void *] A variable's device address.
  OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS = 1,
  /// [size_t] A variable's size in bytes.
  OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE = 2,
  /// The first value that is not in use.
  OL_SYMBOL_INFO_LAST = 3,
  /// Makes the type four bytes wide.
  OL_SYMBOL_INFO_FORCE_UINT32 = 0x7fffffff
} ol_symbol_info_t;

/// All that a device can do with a floating-point type.
/// A bitwise or of ol_device_fp_capability_flag_t values.
typedef uint32_t ol_device_fp_capability_flags_t;

/// Options for registering memory.
typedef uint32_t ol_memory_register_flags_t;

/// A failure. The library owns it, and it stays valid until the process ends.
typedef struct ol_error_struct_t {
  /// The kind of failure.
  ol_errc_t Code;
  /// A sentence that names the cause. Never null.
  const char *Details;
} ol_error_struct_t;

/// Where a call was made. The WithCodeLoc functions put it into the profile.
typedef struct ol_code_location_t {
  /// The calling function.
  const char *FunctionName;
  /// The file it is in.
  const char *SourceFile;
  /// The line of the call.
  uint32_t LineNumber;
  /// The column of the call.
  uint32_t ColumnNumber;
} ol_code_location_t;

/// An extent along three axes.
typedef struct ol_dimensions_t {
  /// Along the first axis.
  uint32_t x;
  /// Along the second axis.
  uint32_t y;
  /// Along the third axis.
  uint32_t z;
} ol_dimensions_t;

/// The shape of a launch. Every component of both sizes must be at least 1.
typedef struct ol_kernel_launch_size_args_t {
  /// How many axes matter. A launch uses all three.
  size_t Dimensions;
  /// Groups along each axis.
  ol_dimensions_t NumGroups;
  /// Threads along each axis of a group.
  ol_dimensions_t GroupSize;
  /// Extra bytes of shared memory for each group.
  size_t DynSharedMemory;
} ol_kernel_launch_size_args_t;

/// Sees one device, and returns whether it wants the next.
///
/// @param[in] Device The device.
/// @param[in] UserData What olIterateDevices was given.
typedef bool (*ol_device_iterate_cb_t)(
    ol_device_handle_t Device,
    void *UserData);

/// Work that a queue runs on the host.
///
/// @param[in] UserData What olLaunchHostFunction was given.
typedef void (*ol_host_function_cb_t)(
    void *UserData);

/// Shows each device to a callback: GPUs first, the host last. Stopping early is a success, and
/// leaves the backends that were not reached unstarted.
///
/// @param[in] Callback May call this API.
/// @param[in] UserData Passed to the callback. May be NULL.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Callback`.
OL_APIEXPORT ol_result_t OL_APICALL olIterateDevices(
    ol_device_iterate_cb_t Callback,
    void *UserData);

/// The same as olIterateDevices. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olIterateDevicesWithCodeLoc(
    ol_device_iterate_cb_t Callback,
    void *UserData,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olIterateDevices, for printing.
typedef struct ol_iterate_devices_params_t {
  ol_device_iterate_cb_t *pCallback;
  void **pUserData;
} ol_iterate_devices_params_t;

/// Reads a property of a device.
///
/// @param[in] Device The device to ask about.
/// @param[in] PropName The property.
/// @param[in] PropSize The bytes at PropValue.
/// @param[out] PropValue The property's value.
/// @retval OL_ERRC_INVALID_SIZE if `PropSize == 0`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropValue`.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_device_info_t.
/// @retval OL_ERRC_INVALID_SIZE if the value is larger than PropSize.
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceInfo(
    ol_device_handle_t Device,
    ol_device_info_t PropName,
    size_t PropSize,
    void *PropValue);

/// The same as olGetDeviceInfo. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceInfoWithCodeLoc(
    ol_device_handle_t Device,
    ol_device_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetDeviceInfo, for printing.
typedef struct ol_get_device_info_params_t {
  ol_device_handle_t *pDevice;
  ol_device_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_device_info_params_t;

/// Tells how large a property of a device is.
///
/// @param[in] Device The device to ask about.
/// @param[in] PropName The property.
/// @param[out] PropSizeRet The size in bytes, with a string's terminator.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropSizeRet`.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_device_info_t.
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceInfoSize(
    ol_device_handle_t Device,
    ol_device_info_t PropName,
    size_t *PropSizeRet);

/// The same as olGetDeviceInfoSize. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceInfoSizeWithCodeLoc(
    ol_device_handle_t Device,
    ol_device_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetDeviceInfoSize, for printing.
typedef struct ol_get_device_info_size_params_t {
  ol_device_handle_t *pDevice;
  ol_device_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_device_info_size_params_t;

/// Marks the point after everything that has been enqueued so far.
///
/// @param[in] Queue The queue to mark.
/// @param[out] Event The new event.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Queue`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Event`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
/// @retval OL_ERRC_OUT_OF_RESOURCES if too many events are alive.
OL_APIEXPORT ol_result_t OL_APICALL olCreateEvent(
    ol_queue_handle_t Queue,
    ol_event_handle_t *Event);

/// The same as olCreateEvent. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olCreateEventWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_event_handle_t *Event,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olCreateEvent, for printing.
typedef struct ol_create_event_params_t {
  ol_queue_handle_t *pQueue;
  ol_event_handle_t **pEvent;
} ol_create_event_params_t;

/// Destroys an event, complete or not. Queues that wait for it go on waiting.
///
/// @param[in] Event The event to destroy.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Event`.
/// @retval OL_ERRC_INVALID_EVENT if Event is not a live event.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyEvent(
    ol_event_handle_t Event);

/// The same as olDestroyEvent. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyEventWithCodeLoc(
    ol_event_handle_t Event,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olDestroyEvent, for printing.
typedef struct ol_destroy_event_params_t {
  ol_event_handle_t *pEvent;
} ol_destroy_event_params_t;

/// Waits until an event is complete.
///
/// @param[in] Event The event to wait for.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Event`.
/// @retval OL_ERRC_INVALID_EVENT if Event is not a live event.
/// @retval OL_ERRC_UNKNOWN if the work before it failed.
OL_APIEXPORT ol_result_t OL_APICALL olSyncEvent(
    ol_event_handle_t Event);

/// The same as olSyncEvent. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olSyncEventWithCodeLoc(
    ol_event_handle_t Event,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olSyncEvent, for printing.
typedef struct ol_sync_event_params_t {
  ol_event_handle_t *pEvent;
} ol_sync_event_params_t;

/// Reads a property of an event.
///
/// @param[in] Event The event to ask about.
/// @param[in] PropName The property.
/// @param[in] PropSize The bytes at PropValue.
/// @param[out] PropValue The property's value.
/// @retval OL_ERRC_INVALID_SIZE if `PropSize == 0`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Event`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropValue`.
/// @retval OL_ERRC_INVALID_EVENT if Event is not a live event.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_event_info_t.
/// @retval OL_ERRC_INVALID_SIZE if the value is larger than PropSize.
OL_APIEXPORT ol_result_t OL_APICALL olGetEventInfo(
    ol_event_handle_t Event,
    ol_event_info_t PropName,
    size_t PropSize,
    void *PropValue);

/// The same as olGetEventInfo. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetEventInfoWithCodeLoc(
    ol_event_handle_t Event,
    ol_event_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetEventInfo, for printing.
typedef struct ol_get_event_info_params_t {
  ol_event_handle_t *pEvent;
  ol_event_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_event_info_params_t;

/// Tells how large a property of an event is.
///
/// @param[in] Event The event to ask about.
/// @param[in] PropName The property.
/// @param[out] PropSizeRet The size in bytes, with a string's terminator.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Event`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropSizeRet`.
/// @retval OL_ERRC_INVALID_EVENT if Event is not a live event.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_event_info_t.
OL_APIEXPORT ol_result_t OL_APICALL olGetEventInfoSize(
    ol_event_handle_t Event,
    ol_event_info_t PropName,
    size_t *PropSizeRet);

/// The same as olGetEventInfoSize. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetEventInfoSizeWithCodeLoc(
    ol_event_handle_t Event,
    ol_event_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetEventInfoSize, for printing.
typedef struct ol_get_event_info_size_params_t {
  ol_event_handle_t *pEvent;
  ol_event_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_event_info_size_params_t;

/// Launches a kernel. Its arguments are copied before the call returns. A host kernel is `void
/// kernel(void **Args)`, and finds the whole buffer at Args[0].
///
/// @param[in] Queue Orders the launch. Without one, it is done when the call returns. May be NULL.
/// @param[in] Device The device of the queue and the kernel.
/// @param[in] Kernel The kernel to run.
/// @param[in] ArgumentsData The arguments, laid out like the members of a C structure. On NVIDIA
///     GPUs, one that is aligned to more than 16 bytes lies where the image puts it. May be NULL.
/// @param[in] ArgumentsSize Their size in bytes.
/// @param[in] LaunchSizeArgs How many threads run it.
/// @retval OL_ERRC_INVALID_ARGUMENT if `ArgumentsSize > 0 && ArgumentsData == NULL`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Kernel`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == LaunchSizeArgs`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
/// @retval OL_ERRC_INVALID_ARGUMENT if Kernel is not a live symbol.
/// @retval OL_ERRC_INVALID_DEVICE if the queue or the kernel belongs to another device.
/// @retval OL_ERRC_SYMBOL_KIND if Kernel is a variable.
/// @retval OL_ERRC_INVALID_ARGUMENT if the arguments or the shape do not suit the kernel.
OL_APIEXPORT ol_result_t OL_APICALL olLaunchKernel(
    ol_queue_handle_t Queue,
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    const void *ArgumentsData,
    size_t ArgumentsSize,
    const ol_kernel_launch_size_args_t *LaunchSizeArgs);

/// The same as olLaunchKernel. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olLaunchKernelWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    const void *ArgumentsData,
    size_t ArgumentsSize,
    const ol_kernel_launch_size_args_t *LaunchSizeArgs,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olLaunchKernel, for printing.
typedef struct ol_launch_kernel_params_t {
  ol_queue_handle_t *pQueue;
  ol_device_handle_t *pDevice;
  ol_symbol_handle_t *pKernel;
  const void **pArgumentsData;
  size_t *pArgumentsSize;
  const ol_kernel_launch_size_args_t **pLaunchSizeArgs;
} ol_launch_kernel_params_t;

/// Suggests the group size that keeps most of a device's threads busy with a kernel.
///
/// @param[in] Device The kernel's device.
/// @param[in] Kernel The kernel.
/// @param[in] SharedMemory Extra bytes of shared memory for each group.
/// @param[out] GroupSize The number of threads in a group.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Kernel`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == GroupSize`.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
/// @retval OL_ERRC_INVALID_ARGUMENT if Kernel is not a live symbol.
/// @retval OL_ERRC_SYMBOL_KIND if Kernel is a variable.
/// @retval OL_ERRC_INVALID_DEVICE if the kernel belongs to another device.
OL_APIEXPORT ol_result_t OL_APICALL olCalculateOptimalOccupancy(
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    size_t SharedMemory,
    size_t *GroupSize);

/// The same as olCalculateOptimalOccupancy. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olCalculateOptimalOccupancyWithCodeLoc(
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    size_t SharedMemory,
    size_t *GroupSize,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olCalculateOptimalOccupancy, for printing.
typedef struct ol_calculate_optimal_occupancy_params_t {
  ol_device_handle_t *pDevice;
  ol_symbol_handle_t *pKernel;
  size_t *pSharedMemory;
  size_t **pGroupSize;
} ol_calculate_optimal_occupancy_params_t;

/// Adds a reference to the library; the first one makes it usable. A backend starts when
/// olIterateDevices reaches it, and one without a driver has no devices.
///
/// If OFFLOAD_TRACE is set at the first reference, every call is written to stderr.
///
/// @retval OL_ERRC_UNINITIALIZED if called by a destructor that the last olShutDown is running.
OL_APIEXPORT ol_result_t OL_APICALL olInit(void);

/// The same as olInit. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olInitWithCodeLoc(
    ol_code_location_t *CodeLocation);

/// Drops a reference to the library. The last one waits for all pending work, then releases every
/// handle and allocation. The library can be initialised again.
///
/// @retval OL_ERRC_INVALID_ARGUMENT if a host function drops the last reference, which is kept.
OL_APIEXPORT ol_result_t OL_APICALL olShutDown(void);

/// The same as olShutDown. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olShutDownWithCodeLoc(
    ol_code_location_t *CodeLocation);

/// Allocates memory. Its contents are unspecified.
///
/// @param[in] Device The device that will use it.
/// @param[in] Type Where it lives.
/// @param[in] Size Its size in bytes.
/// @param[out] AllocationOut Its address.
/// @retval OL_ERRC_INVALID_SIZE if `Size == 0`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == AllocationOut`.
/// @retval OL_ERRC_INVALID_ENUMERATION if Type is not a member of ol_alloc_type_t.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
/// @retval OL_ERRC_OUT_OF_RESOURCES if there is not that much memory.
OL_APIEXPORT ol_result_t OL_APICALL olMemAlloc(
    ol_device_handle_t Device,
    ol_alloc_type_t Type,
    size_t Size,
    void **AllocationOut);

/// The same as olMemAlloc. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olMemAllocWithCodeLoc(
    ol_device_handle_t Device,
    ol_alloc_type_t Type,
    size_t Size,
    void **AllocationOut,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olMemAlloc, for printing.
typedef struct ol_mem_alloc_params_t {
  ol_device_handle_t *pDevice;
  ol_alloc_type_t *pType;
  size_t *pSize;
  void ***pAllocationOut;
} ol_mem_alloc_params_t;

/// Frees an allocation without waiting. Work that is already enqueued may still use it.
///
/// @param[in] Address The start of the allocation.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Address`.
/// @retval OL_ERRC_INVALID_ARGUMENT if no live allocation starts at Address.
OL_APIEXPORT ol_result_t OL_APICALL olMemFree(
    void *Address);

/// The same as olMemFree. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olMemFreeWithCodeLoc(
    void *Address,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olMemFree, for printing.
typedef struct ol_mem_free_params_t {
  void **pAddress;
} ol_mem_free_params_t;

/// Reads a property of an allocation.
///
/// @param[in] Ptr Any address inside the allocation.
/// @param[in] PropName The property.
/// @param[in] PropSize The bytes at PropValue.
/// @param[out] PropValue The property's value.
/// @retval OL_ERRC_INVALID_SIZE if `PropSize == 0`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Ptr`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropValue`.
/// @retval OL_ERRC_NOT_FOUND if Ptr is in no live allocation.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_mem_info_t.
/// @retval OL_ERRC_INVALID_SIZE if the value is larger than PropSize.
OL_APIEXPORT ol_result_t OL_APICALL olGetMemInfo(
    const void *Ptr,
    ol_mem_info_t PropName,
    size_t PropSize,
    void *PropValue);

/// The same as olGetMemInfo. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetMemInfoWithCodeLoc(
    const void *Ptr,
    ol_mem_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetMemInfo, for printing.
typedef struct ol_get_mem_info_params_t {
  const void **pPtr;
  ol_mem_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_mem_info_params_t;

/// Tells how large a property of an allocation is.
///
/// @param[in] Ptr Any address inside the allocation.
/// @param[in] PropName The property.
/// @param[out] PropSizeRet The size in bytes, with a string's terminator.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Ptr`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropSizeRet`.
/// @retval OL_ERRC_NOT_FOUND if Ptr is in no live allocation.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_mem_info_t.
OL_APIEXPORT ol_result_t OL_APICALL olGetMemInfoSize(
    const void *Ptr,
    ol_mem_info_t PropName,
    size_t *PropSizeRet);

/// The same as olGetMemInfoSize. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetMemInfoSizeWithCodeLoc(
    const void *Ptr,
    ol_mem_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetMemInfoSize, for printing.
typedef struct ol_get_mem_info_size_params_t {
  const void **pPtr;
  ol_mem_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_mem_info_size_params_t;

/// Copies bytes. The two devices, not the pointers, say where the memory is; the host device stands
/// for any memory of the process.
///
/// @param[in] Queue Orders the copy. Without one, it is done when the call returns. May be NULL.
/// @param[in] DstPtr Where the bytes go.
/// @param[in] DstDevice The device of DstPtr.
/// @param[in] SrcPtr Where the bytes come from.
/// @param[in] SrcDevice The device of SrcPtr.
/// @param[in] Size How many bytes. Zero is allowed.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == DstDevice`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == SrcDevice`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == DstPtr`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == SrcPtr`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
/// @retval OL_ERRC_INVALID_DEVICE if DstDevice is not a live device.
/// @retval OL_ERRC_INVALID_DEVICE if SrcDevice is not a live device.
/// @retval OL_ERRC_INVALID_SIZE if a range runs past the end of its allocation.
OL_APIEXPORT ol_result_t OL_APICALL olMemcpy(
    ol_queue_handle_t Queue,
    void *DstPtr,
    ol_device_handle_t DstDevice,
    const void *SrcPtr,
    ol_device_handle_t SrcDevice,
    size_t Size);

/// The same as olMemcpy. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olMemcpyWithCodeLoc(
    ol_queue_handle_t Queue,
    void *DstPtr,
    ol_device_handle_t DstDevice,
    const void *SrcPtr,
    ol_device_handle_t SrcDevice,
    size_t Size,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olMemcpy, for printing.
typedef struct ol_memcpy_params_t {
  ol_queue_handle_t *pQueue;
  void **pDstPtr;
  ol_device_handle_t *pDstDevice;
  const void **pSrcPtr;
  ol_device_handle_t *pSrcDevice;
  size_t *pSize;
} ol_memcpy_params_t;

/// Fills memory with repeats of a pattern, which is read before the call returns.
///
/// @param[in] Queue Orders the fill. Without one, it is done when the call returns. May be NULL.
/// @param[in] Ptr Where the first repeat goes.
/// @param[in] PatternSize The length of the pattern in bytes.
/// @param[in] PatternPtr The pattern.
/// @param[in] FillSize How many bytes to write.
/// @retval OL_ERRC_INVALID_SIZE if `FillSize % PatternSize != 0`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Ptr`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PatternPtr`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
/// @retval OL_ERRC_INVALID_SIZE if the pattern is empty, or the range leaves its allocation.
OL_APIEXPORT ol_result_t OL_APICALL olMemFill(
    ol_queue_handle_t Queue,
    void *Ptr,
    size_t PatternSize,
    const void *PatternPtr,
    size_t FillSize);

/// The same as olMemFill. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olMemFillWithCodeLoc(
    ol_queue_handle_t Queue,
    void *Ptr,
    size_t PatternSize,
    const void *PatternPtr,
    size_t FillSize,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olMemFill, for printing.
typedef struct ol_mem_fill_params_t {
  ol_queue_handle_t *pQueue;
  void **pPtr;
  size_t *pPatternSize;
  const void **pPatternPtr;
  size_t *pFillSize;
} ol_mem_fill_params_t;

/// Pins host memory, so that a device can use it directly. A range inside one that is already
/// registered adds a reference to that one.
///
/// @param[in] Device The device that will use it.
/// @param[in] Ptr The start of the range.
/// @param[in] Size Its size in bytes.
/// @param[in] Flags Not read.
/// @param[out] PinnedPtr The address that the device uses.
/// @retval OL_ERRC_INVALID_SIZE if `Size == 0`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Ptr`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PinnedPtr`.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
/// @retval OL_ERRC_INVALID_ARGUMENT if the range partly overlaps a registered one.
OL_APIEXPORT ol_result_t OL_APICALL olMemRegister(
    ol_device_handle_t Device,
    void *Ptr,
    size_t Size,
    ol_memory_register_flags_t Flags,
    void **PinnedPtr);

/// The same as olMemRegister. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olMemRegisterWithCodeLoc(
    ol_device_handle_t Device,
    void *Ptr,
    size_t Size,
    ol_memory_register_flags_t Flags,
    void **PinnedPtr,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olMemRegister, for printing.
typedef struct ol_mem_register_params_t {
  ol_device_handle_t *pDevice;
  void **pPtr;
  size_t *pSize;
  ol_memory_register_flags_t *pFlags;
  void ***pPinnedPtr;
} ol_mem_register_params_t;

/// Drops a reference to a registered range. The last one unpins it. On an NVIDIA GPU that waits for
/// pending work, unless the work is behind a host function: the range must then stay mapped until
/// it has finished.
///
/// @param[in] Device The device it was registered with.
/// @param[in] Ptr Any address inside the range.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Ptr`.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
/// @retval OL_ERRC_INVALID_ARGUMENT if Ptr is in no registered range.
OL_APIEXPORT ol_result_t OL_APICALL olMemUnregister(
    ol_device_handle_t Device,
    void *Ptr);

/// The same as olMemUnregister. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olMemUnregisterWithCodeLoc(
    ol_device_handle_t Device,
    void *Ptr,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olMemUnregister, for printing.
typedef struct ol_mem_unregister_params_t {
  ol_device_handle_t *pDevice;
  void **pPtr;
} ol_mem_unregister_params_t;

/// Reads a property of a platform.
///
/// @param[in] Platform The platform to ask about.
/// @param[in] PropName The property.
/// @param[in] PropSize The bytes at PropValue.
/// @param[out] PropValue The property's value.
/// @retval OL_ERRC_INVALID_SIZE if `PropSize == 0`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Platform`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropValue`.
/// @retval OL_ERRC_INVALID_PLATFORM if Platform is not a live platform.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_platform_info_t.
/// @retval OL_ERRC_INVALID_SIZE if the value is larger than PropSize.
OL_APIEXPORT ol_result_t OL_APICALL olGetPlatformInfo(
    ol_platform_handle_t Platform,
    ol_platform_info_t PropName,
    size_t PropSize,
    void *PropValue);

/// The same as olGetPlatformInfo. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetPlatformInfoWithCodeLoc(
    ol_platform_handle_t Platform,
    ol_platform_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetPlatformInfo, for printing.
typedef struct ol_get_platform_info_params_t {
  ol_platform_handle_t *pPlatform;
  ol_platform_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_platform_info_params_t;

/// Tells how large a property of a platform is.
///
/// @param[in] Platform The platform to ask about.
/// @param[in] PropName The property.
/// @param[out] PropSizeRet The size in bytes, with a string's terminator.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Platform`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropSizeRet`.
/// @retval OL_ERRC_INVALID_PLATFORM if Platform is not a live platform.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_platform_info_t.
OL_APIEXPORT ol_result_t OL_APICALL olGetPlatformInfoSize(
    ol_platform_handle_t Platform,
    ol_platform_info_t PropName,
    size_t *PropSizeRet);

/// The same as olGetPlatformInfoSize. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetPlatformInfoSizeWithCodeLoc(
    ol_platform_handle_t Platform,
    ol_platform_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetPlatformInfoSize, for printing.
typedef struct ol_get_platform_info_size_params_t {
  ol_platform_handle_t *pPlatform;
  ol_platform_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_platform_info_size_params_t;

/// Loads an image and runs its global constructors. The caller may then free the image.
///
/// @param[in] Device The device to load it onto.
/// @param[in] ProgData A code object, cubin, PTX text or fatbin for a GPU, a shared object for the
///     host, LLVM bitcode for either, or one of clang's offload bundles that holds such an image.
/// @param[in] ProgDataSize Its size in bytes.
/// @param[out] Program The new program.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == ProgData`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Program`.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
/// @retval OL_ERRC_INVALID_BINARY if the image is broken or built for another device.
/// @retval OL_ERRC_UNSUPPORTED if the image's RPC client is of an unknown version.
/// @retval OL_ERRC_HOST_TOOL_NOT_FOUND if the image is bitcode, and no compiler for it is on PATH.
/// @retval OL_ERRC_COMPILE_FAILURE if the bitcode is broken, or newer than that compiler.
/// @retval OL_ERRC_LINK_FAILURE if the bitcode uses a symbol that it does not define.
OL_APIEXPORT ol_result_t OL_APICALL olCreateProgram(
    ol_device_handle_t Device,
    const void *ProgData,
    size_t ProgDataSize,
    ol_program_handle_t *Program);

/// The same as olCreateProgram. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olCreateProgramWithCodeLoc(
    ol_device_handle_t Device,
    const void *ProgData,
    size_t ProgDataSize,
    ol_program_handle_t *Program,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olCreateProgram, for printing.
typedef struct ol_create_program_params_t {
  ol_device_handle_t *pDevice;
  const void **pProgData;
  size_t *pProgDataSize;
  ol_program_handle_t **pProgram;
} ol_create_program_params_t;

/// Tells whether an image suits a device. One that does not is no failure. It makes no CUDA
/// context, compiles PTX only on a GPU that has one, and compiles no bitcode.
///
/// @param[in] Device The device it would be loaded onto.
/// @param[in] ProgData The image.
/// @param[in] ProgDataSize Its size in bytes.
/// @param[out] Valid Whether it suits.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == ProgData`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Valid`.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
OL_APIEXPORT ol_result_t OL_APICALL olIsValidBinary(
    ol_device_handle_t Device,
    const void *ProgData,
    size_t ProgDataSize,
    bool *Valid);

/// The same as olIsValidBinary. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olIsValidBinaryWithCodeLoc(
    ol_device_handle_t Device,
    const void *ProgData,
    size_t ProgDataSize,
    bool *Valid,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olIsValidBinary, for printing.
typedef struct ol_is_valid_binary_params_t {
  ol_device_handle_t *pDevice;
  const void **pProgData;
  size_t *pProgDataSize;
  bool **pValid;
} ol_is_valid_binary_params_t;

/// Destroys a program and its symbols. Launches that are already enqueued still run.
///
/// @param[in] Program The program to destroy.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Program`.
/// @retval OL_ERRC_INVALID_ARGUMENT if Program is not a live program.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyProgram(
    ol_program_handle_t Program);

/// The same as olDestroyProgram. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyProgramWithCodeLoc(
    ol_program_handle_t Program,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olDestroyProgram, for printing.
typedef struct ol_destroy_program_params_t {
  ol_program_handle_t *pProgram;
} ol_destroy_program_params_t;

/// Creates an in-order queue on a device.
///
/// @param[in] Device Runs the work.
/// @param[out] Queue The new queue.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Device`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Queue`.
/// @retval OL_ERRC_INVALID_DEVICE if Device is not a live device.
/// @retval OL_ERRC_OUT_OF_RESOURCES if too many queues are alive.
OL_APIEXPORT ol_result_t OL_APICALL olCreateQueue(
    ol_device_handle_t Device,
    ol_queue_handle_t *Queue);

/// The same as olCreateQueue. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olCreateQueueWithCodeLoc(
    ol_device_handle_t Device,
    ol_queue_handle_t *Queue,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olCreateQueue, for printing.
typedef struct ol_create_queue_params_t {
  ol_device_handle_t *pDevice;
  ol_queue_handle_t **pQueue;
} ol_create_queue_params_t;

/// Destroys a queue without waiting. Its pending work runs, and its events stay usable.
///
/// @param[in] Queue The queue to destroy.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Queue`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyQueue(
    ol_queue_handle_t Queue);

/// The same as olDestroyQueue. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyQueueWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olDestroyQueue, for printing.
typedef struct ol_destroy_queue_params_t {
  ol_queue_handle_t *pQueue;
} ol_destroy_queue_params_t;

/// Waits for everything that has been enqueued so far.
///
/// @param[in] Queue The queue to wait for.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Queue`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
/// @retval OL_ERRC_INVALID_ARGUMENT if one of the queue's own host functions calls it.
/// @retval OL_ERRC_UNKNOWN if the work failed.
OL_APIEXPORT ol_result_t OL_APICALL olSyncQueue(
    ol_queue_handle_t Queue);

/// The same as olSyncQueue. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olSyncQueueWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olSyncQueue, for printing.
typedef struct ol_sync_queue_params_t {
  ol_queue_handle_t *pQueue;
} ol_sync_queue_params_t;

/// Holds back a queue's later work until some events are complete. The caller does not wait, and
/// may destroy the events at once.
///
/// @param[in] Queue The queue that waits.
/// @param[in] Events Events of any queue and device.
/// @param[in] NumEvents How many there are. Zero is allowed.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Queue`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Events`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if an entry of Events is null.
/// @retval OL_ERRC_INVALID_EVENT if an entry of Events is not a live event.
OL_APIEXPORT ol_result_t OL_APICALL olWaitEvents(
    ol_queue_handle_t Queue,
    ol_event_handle_t *Events,
    size_t NumEvents);

/// The same as olWaitEvents. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olWaitEventsWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_event_handle_t *Events,
    size_t NumEvents,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olWaitEvents, for printing.
typedef struct ol_wait_events_params_t {
  ol_queue_handle_t *pQueue;
  ol_event_handle_t **pEvents;
  size_t *pNumEvents;
} ol_wait_events_params_t;

/// Reads a property of a queue.
///
/// @param[in] Queue The queue to ask about.
/// @param[in] PropName The property.
/// @param[in] PropSize The bytes at PropValue.
/// @param[out] PropValue The property's value.
/// @retval OL_ERRC_INVALID_SIZE if `PropSize == 0`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Queue`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropValue`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_queue_info_t.
/// @retval OL_ERRC_INVALID_SIZE if the value is larger than PropSize.
OL_APIEXPORT ol_result_t OL_APICALL olGetQueueInfo(
    ol_queue_handle_t Queue,
    ol_queue_info_t PropName,
    size_t PropSize,
    void *PropValue);

/// The same as olGetQueueInfo. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetQueueInfoWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_queue_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetQueueInfo, for printing.
typedef struct ol_get_queue_info_params_t {
  ol_queue_handle_t *pQueue;
  ol_queue_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_queue_info_params_t;

/// Tells how large a property of a queue is.
///
/// @param[in] Queue The queue to ask about.
/// @param[in] PropName The property.
/// @param[out] PropSizeRet The size in bytes, with a string's terminator.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Queue`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropSizeRet`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_queue_info_t.
OL_APIEXPORT ol_result_t OL_APICALL olGetQueueInfoSize(
    ol_queue_handle_t Queue,
    ol_queue_info_t PropName,
    size_t *PropSizeRet);

/// The same as olGetQueueInfoSize. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetQueueInfoSizeWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_queue_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetQueueInfoSize, for printing.
typedef struct ol_get_queue_info_size_params_t {
  ol_queue_handle_t *pQueue;
  ol_queue_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_queue_info_size_params_t;

/// Enqueues a call on the host. It runs on another thread after the queue's earlier work, and later
/// work waits until it returns.
///
/// @param[in] Queue Orders the call.
/// @param[in] Callback May block or use this API.
/// @param[in] UserData Passed to the callback. May be NULL.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Queue`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Callback`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
OL_APIEXPORT ol_result_t OL_APICALL olLaunchHostFunction(
    ol_queue_handle_t Queue,
    ol_host_function_cb_t Callback,
    void *UserData);

/// The same as olLaunchHostFunction. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olLaunchHostFunctionWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_host_function_cb_t Callback,
    void *UserData,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olLaunchHostFunction, for printing.
typedef struct ol_launch_host_function_params_t {
  ol_queue_handle_t *pQueue;
  ol_host_function_cb_t *pCallback;
  void **pUserData;
} ol_launch_host_function_params_t;

/// Looks a symbol up. The same name and kind give the same handle again.
///
/// @param[in] Program The program to search.
/// @param[in] Name The name in the image, without any .kd suffix.
/// @param[in] Kind What to look for.
/// @param[out] Symbol The symbol.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Program`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Name`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Symbol`.
/// @retval OL_ERRC_INVALID_ENUMERATION if Kind is not a member of ol_symbol_kind_t.
/// @retval OL_ERRC_INVALID_ARGUMENT if Program is not a live program.
/// @retval OL_ERRC_NOT_FOUND if the program has no such symbol.
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbol(
    ol_program_handle_t Program,
    const char *Name,
    ol_symbol_kind_t Kind,
    ol_symbol_handle_t *Symbol);

/// The same as olGetSymbol. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolWithCodeLoc(
    ol_program_handle_t Program,
    const char *Name,
    ol_symbol_kind_t Kind,
    ol_symbol_handle_t *Symbol,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetSymbol, for printing.
typedef struct ol_get_symbol_params_t {
  ol_program_handle_t *pProgram;
  const char **pName;
  ol_symbol_kind_t *pKind;
  ol_symbol_handle_t **pSymbol;
} ol_get_symbol_params_t;

/// Reads a property of a symbol.
///
/// @param[in] Symbol The symbol to ask about.
/// @param[in] PropName The property.
/// @param[in] PropSize The bytes at PropValue.
/// @param[out] PropValue The property's value.
/// @retval OL_ERRC_INVALID_SIZE if `PropSize == 0`.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Symbol`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropValue`.
/// @retval OL_ERRC_INVALID_ARGUMENT if Symbol is not a live symbol.
/// @retval OL_ERRC_SYMBOL_KIND if a kernel is asked for a variable's property.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_symbol_info_t.
/// @retval OL_ERRC_INVALID_SIZE if the value is larger than PropSize.
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolInfo(
    ol_symbol_handle_t Symbol,
    ol_symbol_info_t PropName,
    size_t PropSize,
    void *PropValue);

/// The same as olGetSymbolInfo. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolInfoWithCodeLoc(
    ol_symbol_handle_t Symbol,
    ol_symbol_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetSymbolInfo, for printing.
typedef struct ol_get_symbol_info_params_t {
  ol_symbol_handle_t *pSymbol;
  ol_symbol_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_symbol_info_params_t;

/// Tells how large a property of a symbol is.
///
/// @param[in] Symbol The symbol to ask about.
/// @param[in] PropName The property.
/// @param[out] PropSizeRet The size in bytes, with a string's terminator.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Symbol`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == PropSizeRet`.
/// @retval OL_ERRC_INVALID_ARGUMENT if Symbol is not a live symbol.
/// @retval OL_ERRC_SYMBOL_KIND if a kernel is asked for a variable's property.
/// @retval OL_ERRC_INVALID_ENUMERATION if PropName is not a member of ol_symbol_info_t.
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolInfoSize(
    ol_symbol_handle_t Symbol,
    ol_symbol_info_t PropName,
    size_t *PropSizeRet);

/// The same as olGetSymbolInfoSize. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolInfoSizeWithCodeLoc(
    ol_symbol_handle_t Symbol,
    ol_symbol_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olGetSymbolInfoSize, for printing.
typedef struct ol_get_symbol_info_size_params_t {
  ol_symbol_handle_t *pSymbol;
  ol_symbol_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_symbol_info_size_params_t;

#ifdef __cplusplus
}
#endif
