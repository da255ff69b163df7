// Prints the types of the Offload API, ABI 22, as OFFLOAD_TRACE does. Needs C++17.
// Generated from api/*.ron by `cargo run -p apigen`; do not edit.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Enumerations, structures, results and pointers to the *_params_t structures can be written to a
// std::ostream. If LLVM's headers are on the include path they can be written to an
// llvm::raw_ostream too; define OL_PRINT_WITHOUT_LLVM to leave those headers out.

// clang-format off
#pragma once

#include "OffloadAPI.h"

#include <cinttypes>
#include <cstdio>
#include <ostream>
#include <type_traits>

#if !defined(OL_PRINT_WITHOUT_LLVM) && __has_include(<llvm/Support/raw_ostream.h>)
#include <llvm/Support/raw_ostream.h>
#define OL_PRINT_TO_LLVM(Type) \
  inline llvm::raw_ostream &operator<<(llvm::raw_ostream &Out, Type Value) { \
    ol_print::write(Out, Value); \
    return Out; \
  }
#else
#define OL_PRINT_TO_LLVM(Type)
#endif

// A template, so that a program's own operator for the same type wins instead of clashing.
#define OL_PRINT_OPERATORS(Type) \
  template <typename = void> std::ostream &operator<<(std::ostream &Out, Type Value) { \
    ol_print::write(Out, Value); \
    return Out; \
  } \
  OL_PRINT_TO_LLVM(Type)

/// Whether T is one of the API's handle types.
template <typename T> struct is_handle : std::false_type {};
template <typename T> inline constexpr bool is_handle_v = is_handle<T>::value;
template <> struct is_handle<ol_context_handle_t> : std::true_type {};
template <> struct is_handle<ol_device_handle_t> : std::true_type {};
template <> struct is_handle<ol_event_handle_t> : std::true_type {};
template <> struct is_handle<ol_platform_handle_t> : std::true_type {};
template <> struct is_handle<ol_program_handle_t> : std::true_type {};
template <> struct is_handle<ol_queue_handle_t> : std::true_type {};
template <> struct is_handle<ol_symbol_handle_t> : std::true_type {};

/// Prints an address and, in parentheses, what is there.
template <typename T, typename Stream> ol_result_t printPtr(Stream &Out, const T *Pointer);

/// Prints the address and the value of a property, whose name gives its type.
template <typename T, typename Stream>
void printTagged(Stream &Out, const void *Pointer, T Property, size_t Size);

namespace ol_print {

// Streams disagree on how addresses and floating-point numbers look, so these two do it themselves.
template <typename Stream> void address(Stream &Out, const void *Pointer) {
  char Text[24];
  std::snprintf(Text, sizeof Text, "0x%" PRIxPTR, reinterpret_cast<uintptr_t>(Pointer));
  Out << Text;
}

template <typename Stream> void real(Stream &Out, double Value) {
  char Text[32];
  std::snprintf(Text, sizeof Text, "%e", Value);
  Out << Text;
}

template <typename T, typename Stream> void property(Stream &Out, const void *Pointer) {
  const T *Value = static_cast<const T *>(Pointer);
  if constexpr (std::is_same_v<T, void *>) {
    // LLVM's library shows the address twice here, and a stray null.
    address(Out, Pointer);
    Out << " (";
    printPtr(Out, Value);
    Out << "0x0)";
  } else if constexpr (is_handle_v<T>) {
    address(Out, Pointer);
    Out << " (";
    address(Out, *Value);
    Out << ")";
  } else {
    printPtr(Out, Value);
  }
}

template <typename Stream>
void write(Stream &Out, ol_errc_t Value) {
  switch (Value) {
  case OL_ERRC_SUCCESS: Out << "OL_ERRC_SUCCESS"; break;
  case OL_ERRC_UNKNOWN: Out << "OL_ERRC_UNKNOWN"; break;
  case OL_ERRC_HOST_IO: Out << "OL_ERRC_HOST_IO"; break;
  case OL_ERRC_INVALID_BINARY: Out << "OL_ERRC_INVALID_BINARY"; break;
  case OL_ERRC_INVALID_NULL_POINTER: Out << "OL_ERRC_INVALID_NULL_POINTER"; break;
  case OL_ERRC_INVALID_ARGUMENT: Out << "OL_ERRC_INVALID_ARGUMENT"; break;
  case OL_ERRC_NOT_FOUND: Out << "OL_ERRC_NOT_FOUND"; break;
  case OL_ERRC_OUT_OF_RESOURCES: Out << "OL_ERRC_OUT_OF_RESOURCES"; break;
  case OL_ERRC_INVALID_SIZE: Out << "OL_ERRC_INVALID_SIZE"; break;
  case OL_ERRC_INVALID_ENUMERATION: Out << "OL_ERRC_INVALID_ENUMERATION"; break;
  case OL_ERRC_HOST_TOOL_NOT_FOUND: Out << "OL_ERRC_HOST_TOOL_NOT_FOUND"; break;
  case OL_ERRC_INVALID_VALUE: Out << "OL_ERRC_INVALID_VALUE"; break;
  case OL_ERRC_UNIMPLEMENTED: Out << "OL_ERRC_UNIMPLEMENTED"; break;
  case OL_ERRC_UNSUPPORTED: Out << "OL_ERRC_UNSUPPORTED"; break;
  case OL_ERRC_ASSEMBLE_FAILURE: Out << "OL_ERRC_ASSEMBLE_FAILURE"; break;
  case OL_ERRC_COMPILE_FAILURE: Out << "OL_ERRC_COMPILE_FAILURE"; break;
  case OL_ERRC_LINK_FAILURE: Out << "OL_ERRC_LINK_FAILURE"; break;
  case OL_ERRC_BACKEND_FAILURE: Out << "OL_ERRC_BACKEND_FAILURE"; break;
  case OL_ERRC_UNINITIALIZED: Out << "OL_ERRC_UNINITIALIZED"; break;
  case OL_ERRC_INVALID_NULL_HANDLE: Out << "OL_ERRC_INVALID_NULL_HANDLE"; break;
  case OL_ERRC_INVALID_PLATFORM: Out << "OL_ERRC_INVALID_PLATFORM"; break;
  case OL_ERRC_INVALID_DEVICE: Out << "OL_ERRC_INVALID_DEVICE"; break;
  case OL_ERRC_INVALID_QUEUE: Out << "OL_ERRC_INVALID_QUEUE"; break;
  case OL_ERRC_INVALID_EVENT: Out << "OL_ERRC_INVALID_EVENT"; break;
  case OL_ERRC_SYMBOL_KIND: Out << "OL_ERRC_SYMBOL_KIND"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_device_type_t Value) {
  switch (Value) {
  case OL_DEVICE_TYPE_DEFAULT: Out << "OL_DEVICE_TYPE_DEFAULT"; break;
  case OL_DEVICE_TYPE_ALL: Out << "OL_DEVICE_TYPE_ALL"; break;
  case OL_DEVICE_TYPE_GPU: Out << "OL_DEVICE_TYPE_GPU"; break;
  case OL_DEVICE_TYPE_CPU: Out << "OL_DEVICE_TYPE_CPU"; break;
  case OL_DEVICE_TYPE_HOST: Out << "OL_DEVICE_TYPE_HOST"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_device_fp_capability_flag_t Value) {
  switch (Value) {
  case OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT: Out << "OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT"; break;
  case OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST: Out << "OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST"; break;
  case OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO: Out << "OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO"; break;
  case OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF: Out << "OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF"; break;
  case OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN: Out << "OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN"; break;
  case OL_DEVICE_FP_CAPABILITY_FLAG_DENORM: Out << "OL_DEVICE_FP_CAPABILITY_FLAG_DENORM"; break;
  case OL_DEVICE_FP_CAPABILITY_FLAG_FMA: Out << "OL_DEVICE_FP_CAPABILITY_FLAG_FMA"; break;
  case OL_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT: Out << "OL_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_device_info_t Value) {
  switch (Value) {
  case OL_DEVICE_INFO_TYPE: Out << "OL_DEVICE_INFO_TYPE"; break;
  case OL_DEVICE_INFO_PLATFORM: Out << "OL_DEVICE_INFO_PLATFORM"; break;
  case OL_DEVICE_INFO_NAME: Out << "OL_DEVICE_INFO_NAME"; break;
  case OL_DEVICE_INFO_PRODUCT_NAME: Out << "OL_DEVICE_INFO_PRODUCT_NAME"; break;
  case OL_DEVICE_INFO_UID: Out << "OL_DEVICE_INFO_UID"; break;
  case OL_DEVICE_INFO_VENDOR: Out << "OL_DEVICE_INFO_VENDOR"; break;
  case OL_DEVICE_INFO_DRIVER_VERSION: Out << "OL_DEVICE_INFO_DRIVER_VERSION"; break;
  case OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE: Out << "OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE"; break;
  case OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION: Out << "OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION"; break;
  case OL_DEVICE_INFO_MAX_WORK_SIZE: Out << "OL_DEVICE_INFO_MAX_WORK_SIZE"; break;
  case OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION: Out << "OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION"; break;
  case OL_DEVICE_INFO_VENDOR_ID: Out << "OL_DEVICE_INFO_VENDOR_ID"; break;
  case OL_DEVICE_INFO_NUM_COMPUTE_UNITS: Out << "OL_DEVICE_INFO_NUM_COMPUTE_UNITS"; break;
  case OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY: Out << "OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY"; break;
  case OL_DEVICE_INFO_MEMORY_CLOCK_RATE: Out << "OL_DEVICE_INFO_MEMORY_CLOCK_RATE"; break;
  case OL_DEVICE_INFO_ADDRESS_BITS: Out << "OL_DEVICE_INFO_ADDRESS_BITS"; break;
  case OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE: Out << "OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE"; break;
  case OL_DEVICE_INFO_GLOBAL_MEM_SIZE: Out << "OL_DEVICE_INFO_GLOBAL_MEM_SIZE"; break;
  case OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE: Out << "OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE"; break;
  case OL_DEVICE_INFO_SINGLE_FP_CONFIG: Out << "OL_DEVICE_INFO_SINGLE_FP_CONFIG"; break;
  case OL_DEVICE_INFO_DOUBLE_FP_CONFIG: Out << "OL_DEVICE_INFO_DOUBLE_FP_CONFIG"; break;
  case OL_DEVICE_INFO_HALF_FP_CONFIG: Out << "OL_DEVICE_INFO_HALF_FP_CONFIG"; break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR: Out << "OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR"; break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT: Out << "OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT"; break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT: Out << "OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT"; break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG: Out << "OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG"; break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT: Out << "OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT"; break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE: Out << "OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE"; break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF: Out << "OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void tagged(Stream &Out, const void *Pointer, ol_device_info_t Property) {
  switch (Property) {
  case OL_DEVICE_INFO_TYPE: property<ol_device_type_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_PLATFORM: property<ol_platform_handle_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_NAME: property<char>(Out, Pointer); break;
  case OL_DEVICE_INFO_PRODUCT_NAME: property<char>(Out, Pointer); break;
  case OL_DEVICE_INFO_UID: property<char>(Out, Pointer); break;
  case OL_DEVICE_INFO_VENDOR: property<char>(Out, Pointer); break;
  case OL_DEVICE_INFO_DRIVER_VERSION: property<char>(Out, Pointer); break;
  case OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION: property<ol_dimensions_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_MAX_WORK_SIZE: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION: property<ol_dimensions_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_VENDOR_ID: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_NUM_COMPUTE_UNITS: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_MEMORY_CLOCK_RATE: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_ADDRESS_BITS: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE: property<uint64_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_GLOBAL_MEM_SIZE: property<uint64_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE: property<uint64_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_SINGLE_FP_CONFIG: property<ol_device_fp_capability_flags_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_DOUBLE_FP_CONFIG: property<ol_device_fp_capability_flags_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_HALF_FP_CONFIG: property<ol_device_fp_capability_flags_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE: property<uint32_t>(Out, Pointer); break;
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF: property<uint32_t>(Out, Pointer); break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_event_info_t Value) {
  switch (Value) {
  case OL_EVENT_INFO_QUEUE: Out << "OL_EVENT_INFO_QUEUE"; break;
  case OL_EVENT_INFO_IS_COMPLETE: Out << "OL_EVENT_INFO_IS_COMPLETE"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void tagged(Stream &Out, const void *Pointer, ol_event_info_t Property) {
  switch (Property) {
  case OL_EVENT_INFO_QUEUE: property<ol_queue_handle_t>(Out, Pointer); break;
  case OL_EVENT_INFO_IS_COMPLETE: property<bool>(Out, Pointer); break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_alloc_type_t Value) {
  switch (Value) {
  case OL_ALLOC_TYPE_HOST: Out << "OL_ALLOC_TYPE_HOST"; break;
  case OL_ALLOC_TYPE_DEVICE: Out << "OL_ALLOC_TYPE_DEVICE"; break;
  case OL_ALLOC_TYPE_MANAGED: Out << "OL_ALLOC_TYPE_MANAGED"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_mem_info_t Value) {
  switch (Value) {
  case OL_MEM_INFO_DEVICE: Out << "OL_MEM_INFO_DEVICE"; break;
  case OL_MEM_INFO_BASE: Out << "OL_MEM_INFO_BASE"; break;
  case OL_MEM_INFO_SIZE: Out << "OL_MEM_INFO_SIZE"; break;
  case OL_MEM_INFO_TYPE: Out << "OL_MEM_INFO_TYPE"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void tagged(Stream &Out, const void *Pointer, ol_mem_info_t Property) {
  switch (Property) {
  case OL_MEM_INFO_DEVICE: property<ol_device_handle_t>(Out, Pointer); break;
  case OL_MEM_INFO_BASE: property<void *>(Out, Pointer); break;
  case OL_MEM_INFO_SIZE: property<size_t>(Out, Pointer); break;
  case OL_MEM_INFO_TYPE: property<ol_alloc_type_t>(Out, Pointer); break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_platform_backend_t Value) {
  switch (Value) {
  case OL_PLATFORM_BACKEND_UNKNOWN: Out << "OL_PLATFORM_BACKEND_UNKNOWN"; break;
  case OL_PLATFORM_BACKEND_CUDA: Out << "OL_PLATFORM_BACKEND_CUDA"; break;
  case OL_PLATFORM_BACKEND_AMDGPU: Out << "OL_PLATFORM_BACKEND_AMDGPU"; break;
  case OL_PLATFORM_BACKEND_LEVEL_ZERO: Out << "OL_PLATFORM_BACKEND_LEVEL_ZERO"; break;
  case OL_PLATFORM_BACKEND_HOST: Out << "OL_PLATFORM_BACKEND_HOST"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_platform_info_t Value) {
  switch (Value) {
  case OL_PLATFORM_INFO_NAME: Out << "OL_PLATFORM_INFO_NAME"; break;
  case OL_PLATFORM_INFO_VENDOR_NAME: Out << "OL_PLATFORM_INFO_VENDOR_NAME"; break;
  case OL_PLATFORM_INFO_VERSION: Out << "OL_PLATFORM_INFO_VERSION"; break;
  case OL_PLATFORM_INFO_BACKEND: Out << "OL_PLATFORM_INFO_BACKEND"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void tagged(Stream &Out, const void *Pointer, ol_platform_info_t Property) {
  switch (Property) {
  case OL_PLATFORM_INFO_NAME: property<char>(Out, Pointer); break;
  case OL_PLATFORM_INFO_VENDOR_NAME: property<char>(Out, Pointer); break;
  case OL_PLATFORM_INFO_VERSION: property<char>(Out, Pointer); break;
  case OL_PLATFORM_INFO_BACKEND: property<ol_platform_backend_t>(Out, Pointer); break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_queue_info_t Value) {
  switch (Value) {
  case OL_QUEUE_INFO_DEVICE: Out << "OL_QUEUE_INFO_DEVICE"; break;
  case OL_QUEUE_INFO_EMPTY: Out << "OL_QUEUE_INFO_EMPTY"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void tagged(Stream &Out, const void *Pointer, ol_queue_info_t Property) {
  switch (Property) {
  case OL_QUEUE_INFO_DEVICE: property<ol_device_handle_t>(Out, Pointer); break;
  case OL_QUEUE_INFO_EMPTY: property<bool>(Out, Pointer); break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_symbol_kind_t Value) {
  switch (Value) {
  case OL_SYMBOL_KIND_KERNEL: Out << "OL_SYMBOL_KIND_KERNEL"; break;
  case OL_SYMBOL_KIND_GLOBAL_VARIABLE: Out << "OL_SYMBOL_KIND_GLOBAL_VARIABLE"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_symbol_info_t Value) {
  switch (Value) {
  case OL_SYMBOL_INFO_KIND: Out << "OL_SYMBOL_INFO_KIND"; break;
  case OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS: Out << "OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS"; break;
  case OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE: Out << "OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE"; break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void tagged(Stream &Out, const void *Pointer, ol_symbol_info_t Property) {
  switch (Property) {
  case OL_SYMBOL_INFO_KIND: property<ol_symbol_kind_t>(Out, Pointer); break;
  case OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS: property<void *>(Out, Pointer); break;
  case OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE: property<size_t>(Out, Pointer); break;
  default: Out << "unknown enumerator";
  }
}

template <typename Stream>
void write(Stream &Out, ol_error_struct_t Value) {
  Out << "(struct ol_error_struct_t){";
  Out << ".Code = "; write(Out, Value.Code);
  Out << ", .Details = "; printPtr(Out, Value.Details);
  Out << "}";
}

template <typename Stream>
void write(Stream &Out, ol_code_location_t Value) {
  Out << "(struct ol_code_location_t){";
  Out << ".FunctionName = "; printPtr(Out, Value.FunctionName);
  Out << ", .SourceFile = "; printPtr(Out, Value.SourceFile);
  Out << ", .LineNumber = "; Out << Value.LineNumber;
  Out << ", .ColumnNumber = "; Out << Value.ColumnNumber;
  Out << "}";
}

template <typename Stream>
void write(Stream &Out, ol_dimensions_t Value) {
  Out << "(struct ol_dimensions_t){";
  Out << ".x = "; Out << Value.x;
  Out << ", .y = "; Out << Value.y;
  Out << ", .z = "; Out << Value.z;
  Out << "}";
}

template <typename Stream>
void write(Stream &Out, ol_kernel_launch_size_args_t Value) {
  Out << "(struct ol_kernel_launch_size_args_t){";
  Out << ".Dimensions = "; Out << Value.Dimensions;
  Out << ", .NumGroups = "; write(Out, Value.NumGroups);
  Out << ", .GroupSize = "; write(Out, Value.GroupSize);
  Out << ", .DynSharedMemory = "; Out << Value.DynSharedMemory;
  Out << "}";
}

template <typename Stream>
void write(Stream &Out, const ol_iterate_devices_params_t * Value) {
  Out << ".Callback = "; address(Out, reinterpret_cast<void *>(*Value->pCallback));
  Out << ", .UserData = "; printPtr(Out, *Value->pUserData);
}

template <typename Stream>
void write(Stream &Out, const ol_get_device_info_params_t * Value) {
  Out << ".Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSize = "; Out << *Value->pPropSize;
  Out << ", .PropValue = "; printTagged(Out, *Value->pPropValue, *Value->pPropName, *Value->pPropSize);
}

template <typename Stream>
void write(Stream &Out, const ol_get_device_info_size_params_t * Value) {
  Out << ".Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSizeRet = "; printPtr(Out, *Value->pPropSizeRet);
}

template <typename Stream>
void write(Stream &Out, const ol_create_event_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
  Out << ", .Event = "; printPtr(Out, *Value->pEvent);
}

template <typename Stream>
void write(Stream &Out, const ol_destroy_event_params_t * Value) {
  Out << ".Event = "; printPtr(Out, *Value->pEvent);
}

template <typename Stream>
void write(Stream &Out, const ol_sync_event_params_t * Value) {
  Out << ".Event = "; printPtr(Out, *Value->pEvent);
}

template <typename Stream>
void write(Stream &Out, const ol_get_event_info_params_t * Value) {
  Out << ".Event = "; printPtr(Out, *Value->pEvent);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSize = "; Out << *Value->pPropSize;
  Out << ", .PropValue = "; printTagged(Out, *Value->pPropValue, *Value->pPropName, *Value->pPropSize);
}

template <typename Stream>
void write(Stream &Out, const ol_get_event_info_size_params_t * Value) {
  Out << ".Event = "; printPtr(Out, *Value->pEvent);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSizeRet = "; printPtr(Out, *Value->pPropSizeRet);
}

template <typename Stream>
void write(Stream &Out, const ol_launch_kernel_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
  Out << ", .Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .Kernel = "; printPtr(Out, *Value->pKernel);
  Out << ", .ArgumentsData = "; printPtr(Out, *Value->pArgumentsData);
  Out << ", .ArgumentsSize = "; Out << *Value->pArgumentsSize;
  Out << ", .LaunchSizeArgs = "; printPtr(Out, *Value->pLaunchSizeArgs);
}

template <typename Stream>
void write(Stream &Out, const ol_calculate_optimal_occupancy_params_t * Value) {
  Out << ".Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .Kernel = "; printPtr(Out, *Value->pKernel);
  Out << ", .SharedMemory = "; Out << *Value->pSharedMemory;
  Out << ", .GroupSize = "; printPtr(Out, *Value->pGroupSize);
}

template <typename Stream>
void write(Stream &Out, const ol_mem_alloc_params_t * Value) {
  Out << ".Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .Type = "; write(Out, *Value->pType);
  Out << ", .Size = "; Out << *Value->pSize;
  Out << ", .AllocationOut = "; printPtr(Out, *Value->pAllocationOut);
}

template <typename Stream>
void write(Stream &Out, const ol_mem_free_params_t * Value) {
  Out << ".Address = "; printPtr(Out, *Value->pAddress);
}

template <typename Stream>
void write(Stream &Out, const ol_get_mem_info_params_t * Value) {
  Out << ".Ptr = "; printPtr(Out, *Value->pPtr);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSize = "; Out << *Value->pPropSize;
  Out << ", .PropValue = "; printTagged(Out, *Value->pPropValue, *Value->pPropName, *Value->pPropSize);
}

template <typename Stream>
void write(Stream &Out, const ol_get_mem_info_size_params_t * Value) {
  Out << ".Ptr = "; printPtr(Out, *Value->pPtr);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSizeRet = "; printPtr(Out, *Value->pPropSizeRet);
}

template <typename Stream>
void write(Stream &Out, const ol_memcpy_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
  Out << ", .DstPtr = "; printPtr(Out, *Value->pDstPtr);
  Out << ", .DstDevice = "; printPtr(Out, *Value->pDstDevice);
  Out << ", .SrcPtr = "; printPtr(Out, *Value->pSrcPtr);
  Out << ", .SrcDevice = "; printPtr(Out, *Value->pSrcDevice);
  Out << ", .Size = "; Out << *Value->pSize;
}

template <typename Stream>
void write(Stream &Out, const ol_mem_fill_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
  Out << ", .Ptr = "; printPtr(Out, *Value->pPtr);
  Out << ", .PatternSize = "; Out << *Value->pPatternSize;
  Out << ", .PatternPtr = "; printPtr(Out, *Value->pPatternPtr);
  Out << ", .FillSize = "; Out << *Value->pFillSize;
}

template <typename Stream>
void write(Stream &Out, const ol_mem_register_params_t * Value) {
  Out << ".Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .Ptr = "; printPtr(Out, *Value->pPtr);
  Out << ", .Size = "; Out << *Value->pSize;
  Out << ", .Flags = "; Out << *Value->pFlags;
  Out << ", .PinnedPtr = "; printPtr(Out, *Value->pPinnedPtr);
}

template <typename Stream>
void write(Stream &Out, const ol_mem_unregister_params_t * Value) {
  Out << ".Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .Ptr = "; printPtr(Out, *Value->pPtr);
}

template <typename Stream>
void write(Stream &Out, const ol_get_platform_info_params_t * Value) {
  Out << ".Platform = "; printPtr(Out, *Value->pPlatform);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSize = "; Out << *Value->pPropSize;
  Out << ", .PropValue = "; printTagged(Out, *Value->pPropValue, *Value->pPropName, *Value->pPropSize);
}

template <typename Stream>
void write(Stream &Out, const ol_get_platform_info_size_params_t * Value) {
  Out << ".Platform = "; printPtr(Out, *Value->pPlatform);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSizeRet = "; printPtr(Out, *Value->pPropSizeRet);
}

template <typename Stream>
void write(Stream &Out, const ol_create_program_params_t * Value) {
  Out << ".Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .ProgData = "; printPtr(Out, *Value->pProgData);
  Out << ", .ProgDataSize = "; Out << *Value->pProgDataSize;
  Out << ", .Program = "; printPtr(Out, *Value->pProgram);
}

template <typename Stream>
void write(Stream &Out, const ol_is_valid_binary_params_t * Value) {
  Out << ".Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .ProgData = "; printPtr(Out, *Value->pProgData);
  Out << ", .ProgDataSize = "; Out << *Value->pProgDataSize;
  Out << ", .Valid = "; printPtr(Out, *Value->pValid);
}

template <typename Stream>
void write(Stream &Out, const ol_destroy_program_params_t * Value) {
  Out << ".Program = "; printPtr(Out, *Value->pProgram);
}

template <typename Stream>
void write(Stream &Out, const ol_create_queue_params_t * Value) {
  Out << ".Device = "; printPtr(Out, *Value->pDevice);
  Out << ", .Queue = "; printPtr(Out, *Value->pQueue);
}

template <typename Stream>
void write(Stream &Out, const ol_destroy_queue_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
}

template <typename Stream>
void write(Stream &Out, const ol_sync_queue_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
}

template <typename Stream>
void write(Stream &Out, const ol_wait_events_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
  Out << ", .Events = "; printPtr(Out, *Value->pEvents);
  Out << ", .NumEvents = "; Out << *Value->pNumEvents;
}

template <typename Stream>
void write(Stream &Out, const ol_get_queue_info_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSize = "; Out << *Value->pPropSize;
  Out << ", .PropValue = "; printTagged(Out, *Value->pPropValue, *Value->pPropName, *Value->pPropSize);
}

template <typename Stream>
void write(Stream &Out, const ol_get_queue_info_size_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSizeRet = "; printPtr(Out, *Value->pPropSizeRet);
}

template <typename Stream>
void write(Stream &Out, const ol_launch_host_function_params_t * Value) {
  Out << ".Queue = "; printPtr(Out, *Value->pQueue);
  Out << ", .Callback = "; address(Out, reinterpret_cast<void *>(*Value->pCallback));
  Out << ", .UserData = "; printPtr(Out, *Value->pUserData);
}

template <typename Stream>
void write(Stream &Out, const ol_get_symbol_params_t * Value) {
  Out << ".Program = "; printPtr(Out, *Value->pProgram);
  Out << ", .Name = "; printPtr(Out, *Value->pName);
  Out << ", .Kind = "; write(Out, *Value->pKind);
  Out << ", .Symbol = "; printPtr(Out, *Value->pSymbol);
}

template <typename Stream>
void write(Stream &Out, const ol_get_symbol_info_params_t * Value) {
  Out << ".Symbol = "; printPtr(Out, *Value->pSymbol);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSize = "; Out << *Value->pPropSize;
  Out << ", .PropValue = "; printTagged(Out, *Value->pPropValue, *Value->pPropName, *Value->pPropSize);
}

template <typename Stream>
void write(Stream &Out, const ol_get_symbol_info_size_params_t * Value) {
  Out << ".Symbol = "; printPtr(Out, *Value->pSymbol);
  Out << ", .PropName = "; write(Out, *Value->pPropName);
  Out << ", .PropSizeRet = "; printPtr(Out, *Value->pPropSizeRet);
}

template <typename Stream> void write(Stream &Out, ol_result_t Result) {
  if (Result)
    write(Out, Result->Code);
  else
    Out << "OL_SUCCESS";
}

} // namespace ol_print

OL_PRINT_OPERATORS(ol_result_t)
OL_PRINT_OPERATORS(ol_errc_t)
OL_PRINT_OPERATORS(ol_device_type_t)
OL_PRINT_OPERATORS(ol_device_fp_capability_flag_t)
OL_PRINT_OPERATORS(ol_device_info_t)
OL_PRINT_OPERATORS(ol_event_info_t)
OL_PRINT_OPERATORS(ol_alloc_type_t)
OL_PRINT_OPERATORS(ol_mem_info_t)
OL_PRINT_OPERATORS(ol_platform_backend_t)
OL_PRINT_OPERATORS(ol_platform_info_t)
OL_PRINT_OPERATORS(ol_queue_info_t)
OL_PRINT_OPERATORS(ol_symbol_kind_t)
OL_PRINT_OPERATORS(ol_symbol_info_t)
OL_PRINT_OPERATORS(ol_error_struct_t)
OL_PRINT_OPERATORS(ol_code_location_t)
OL_PRINT_OPERATORS(ol_dimensions_t)
OL_PRINT_OPERATORS(ol_kernel_launch_size_args_t)
OL_PRINT_OPERATORS(const ol_iterate_devices_params_t *)
OL_PRINT_OPERATORS(const ol_get_device_info_params_t *)
OL_PRINT_OPERATORS(const ol_get_device_info_size_params_t *)
OL_PRINT_OPERATORS(const ol_create_event_params_t *)
OL_PRINT_OPERATORS(const ol_destroy_event_params_t *)
OL_PRINT_OPERATORS(const ol_sync_event_params_t *)
OL_PRINT_OPERATORS(const ol_get_event_info_params_t *)
OL_PRINT_OPERATORS(const ol_get_event_info_size_params_t *)
OL_PRINT_OPERATORS(const ol_launch_kernel_params_t *)
OL_PRINT_OPERATORS(const ol_calculate_optimal_occupancy_params_t *)
OL_PRINT_OPERATORS(const ol_mem_alloc_params_t *)
OL_PRINT_OPERATORS(const ol_mem_free_params_t *)
OL_PRINT_OPERATORS(const ol_get_mem_info_params_t *)
OL_PRINT_OPERATORS(const ol_get_mem_info_size_params_t *)
OL_PRINT_OPERATORS(const ol_memcpy_params_t *)
OL_PRINT_OPERATORS(const ol_mem_fill_params_t *)
OL_PRINT_OPERATORS(const ol_mem_register_params_t *)
OL_PRINT_OPERATORS(const ol_mem_unregister_params_t *)
OL_PRINT_OPERATORS(const ol_get_platform_info_params_t *)
OL_PRINT_OPERATORS(const ol_get_platform_info_size_params_t *)
OL_PRINT_OPERATORS(const ol_create_program_params_t *)
OL_PRINT_OPERATORS(const ol_is_valid_binary_params_t *)
OL_PRINT_OPERATORS(const ol_destroy_program_params_t *)
OL_PRINT_OPERATORS(const ol_create_queue_params_t *)
OL_PRINT_OPERATORS(const ol_destroy_queue_params_t *)
OL_PRINT_OPERATORS(const ol_sync_queue_params_t *)
OL_PRINT_OPERATORS(const ol_wait_events_params_t *)
OL_PRINT_OPERATORS(const ol_get_queue_info_params_t *)
OL_PRINT_OPERATORS(const ol_get_queue_info_size_params_t *)
OL_PRINT_OPERATORS(const ol_launch_host_function_params_t *)
OL_PRINT_OPERATORS(const ol_get_symbol_params_t *)
OL_PRINT_OPERATORS(const ol_get_symbol_info_params_t *)
OL_PRINT_OPERATORS(const ol_get_symbol_info_size_params_t *)

#undef OL_PRINT_OPERATORS
#undef OL_PRINT_TO_LLVM

template <typename T, typename Stream> ol_result_t printPtr(Stream &Out, const T *Pointer) {
  if (!Pointer) {
    Out << "nullptr";
    return OL_SUCCESS;
  }
  ol_print::address(Out, Pointer);
  if constexpr (!std::is_void_v<T> && !is_handle_v<T *>) {
    Out << " (";
    if constexpr (std::is_pointer_v<T>)
      printPtr(Out, *Pointer);
    else if constexpr (std::is_same_v<T, char>)
      Out << Pointer;
    else if constexpr (std::is_floating_point_v<T>)
      ol_print::real(Out, *Pointer);
    else
      Out << *Pointer;
    Out << ")";
  }
  return OL_SUCCESS;
}

template <typename T, typename Stream>
void printTagged(Stream &Out, const void *Pointer, T Property, size_t) {
  if (Pointer)
    ol_print::tagged(Out, Pointer, Property);
  else
    Out << "nullptr";
}
