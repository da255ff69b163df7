// Write a kernel once, in C or C++, for AMD and NVIDIA GPUs (clang) and the host (gcc or clang).
//
//   OL_KERNEL(scale, (float *, values), (float, factor), (uint32_t, count)) {
//     uint32_t i = ol_global_id(0);
//     if (i < count)
//       values[i] *= factor;
//   }
//
// OL_KERNEL(name, (type, parameter)...)  starts a kernel with up to 16 parameters
// OL_GLOBAL                              lets olGetSymbol find the variable defined after it
// ol_thread_id(d), ol_group_size(d)      this thread in its group, along dimension 0, 1 or 2
// ol_group_id(d), ol_num_groups(d)       this group in the grid
// ol_global_id(d), ol_global_size(d)     this thread in the grid
// ol_dynamic_memory()                    the group's DynSharedMemory bytes, aligned to 16
// OL_GROUP_MEMORY                        gives each group one copy of the variable defined after it
// ol_barrier()                           waits for the group's threads and shares their writes
//
// Atomics take the address of a 32- or 64-bit integer in group or global memory and return its old
// value. They are atomic among the threads of one device, and order no other access.
// ol_atomic_add(p, v)                    also for float and double
// ol_atomic_min(p, v), ol_atomic_max(p, v), ol_atomic_and(p, v), ol_atomic_or(p, v)
// ol_atomic_exchange(p, v), ol_atomic_compare_exchange(p, expected, v)
// ol_fence()                             orders this thread's accesses, as the device sees them
//
// Names that end in an underscore are private to these headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__AMDGPU__) || defined(__NVPTX__)
#include "kernel/gpu.h"
#else
#include "kernel/host.h"
#endif

#include "kernel/atomics.h"

static inline uint32_t ol_global_size(int dimension) {
  return ol_num_groups(dimension) * ol_group_size(dimension);
}
