// Part of kernel.h: kernels on AMD and NVIDIA GPUs.
#pragma once

#include "parameters.h"
#include <gpuintrin.h>

#define OL_KERNEL(...)                                                                             \
  OL_C_NAME_ __gpu_kernel void OL_NAME_(__VA_ARGS__, )(OL_PARAMETERS_(__VA_ARGS__))
#define OL_GLOBAL __attribute__((used, visibility("protected")))
#define OL_GROUP_MEMORY static __gpu_local __attribute__((loader_uninitialized))

static inline uint32_t ol_thread_id(int dimension) { return __gpu_thread_id(dimension); }
static inline uint32_t ol_group_size(int dimension) { return __gpu_num_threads(dimension); }
static inline uint32_t ol_group_id(int dimension) { return __gpu_block_id(dimension); }
static inline uint32_t ol_num_groups(int dimension) { return __gpu_num_blocks(dimension); }
static inline void ol_barrier(void) { __gpu_sync_threads(); }

static inline uint32_t ol_global_id(int dimension) {
  return ol_group_id(dimension) * ol_group_size(dimension) + ol_thread_id(dimension);
}

// An array without a size starts where the kernel's static group memory ends.
OL_C_NAME_ __gpu_local char ol_dynamic_memory_[] __attribute__((aligned(16)));
static inline void *ol_dynamic_memory(void) { return (void *)ol_dynamic_memory_; }
