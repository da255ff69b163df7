// Lets one source be both a GPU kernel and, included by the differential test, its own reference.
#pragma once

#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;

// Each work-item has this many input words, and room for this many results.
enum { INPUTS = 3, RESULTS = 128, SAMPLES = 1200, WAVE = 64 };

#ifdef __AMDGPU__
#include <gpuintrin.h>
#pragma clang fp contract(off)

#define EXPORTED __attribute__((visibility("protected")))
// The arguments after the name give the launch's shape, which only the host needs.
#define KERNEL(name, ...) EXPORTED __gpu_kernel void name(const u64 *restrict in, u64 *restrict out)
#define IN_GROUP __gpu_local
#define GROUP_VARIABLE(declaration)                                                                \
  static __gpu_local declaration __attribute__((loader_uninitialized))
extern __gpu_local u32 dynamic_group_memory[];

#define local_id __gpu_thread_id
#define group_id __gpu_block_id
#define group_size __gpu_num_threads
#define group_count __gpu_num_blocks
#define barrier __gpu_sync_threads
// For what only the GPU has a builtin for.
#define EITHER(builtin, reference) (builtin)
#else
#include "../native_grid.h"
#define EITHER(builtin, reference) (reference)
#endif

#define INLINE static inline __attribute__((always_inline))
#define CALLED static __attribute__((noinline))
#define PUT(result) (*out++ = (u64)(result))
#define PUT_BUILTIN(builtin, reference) PUT(EITHER(builtin, reference))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

INLINE u32 global_id(void) { return group_id(0) * group_size(0) + local_id(0); }

#define PUN(from, to, bits)                                                                        \
  (((union {                                                                                       \
     from given;                                                                                   \
     to taken;                                                                                     \
   }){bits})                                                                                       \
       .taken)

// Which NaN an operation gives differs between processors.
#define PUT_REAL(type, bits_type, result)                                                          \
  ({                                                                                               \
    type real_ = (result);                                                                         \
    PUT(real_ != real_ ? (bits_type) - 1 : PUN(type, bits_type, real_));                           \
  })
#define PUT_HALF(result) PUT_REAL(_Float16, u16, result)
#define PUT_FLOAT(result) PUT_REAL(float, u32, result)
#define PUT_DOUBLE(result) PUT_REAL(double, u64, result)

#define SAMPLE(function, index)                                                                    \
  function(in[(index) * INPUTS], in[(index) * INPUTS + 1], in[(index) * INPUTS + 2],               \
           out + (index) * RESULTS)

// A function of three words, as two kernels: one for the vector unit, and one whose values are the
// same across a wave, which clang gives to the scalar unit.
#define FUNCTION(name)                                                                             \
  INLINE void name(u64 x, u64 y, u64 z, u64 *out);                                                 \
  KERNEL(name##_varying, .grid = {SAMPLES}, .group = {100}) { SAMPLE(name, global_id()); }         \
  KERNEL(name##_uniform, .grid = {SAMPLES / 4}, .group = {1}) { SAMPLE(name, group_id(0)); }       \
  INLINE void name(u64 x, u64 y, u64 z, u64 *out)
