// Write a kernel once, in C or C++, for AMD GPUs (clang) and for the host device (gcc or clang).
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
//
// The host runs the threads of a group one after another, so these two exist only on GPUs:
// OL_GROUP_MEMORY                        gives each group one copy of the variable defined after it
// ol_barrier()                           waits for the group's threads and shares their writes
//
// Names that end in an underscore are private to this header.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define OL_C_NAME_ extern "C"
#else
#define OL_C_NAME_ extern
#endif

// Given a kernel's name and parameters, expands to `first(name, type, parameter)` followed by
// `rest(...)` for each further parameter, or to `none`.
#define OL_EACH_(first, rest, none, ...)                                                           \
  OL_PICK_(__VA_ARGS__, OL_16_, OL_15_, OL_14_, OL_13_, OL_12_, OL_11_, OL_10_, OL_9_, OL_8_,      \
           OL_7_, OL_6_, OL_5_, OL_4_, OL_3_, OL_2_, OL_1_, OL_0_, )                               \
  (first, rest, none, __VA_ARGS__)
#define OL_PICK_(name, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, picked, ...) picked
#define OL_OPEN_(type, parameter) type, parameter
#define OL_APPLY_(macro, ...) macro(__VA_ARGS__)
#define OL_0_(f, r, z, n) z
#define OL_1_(f, r, z, n, p) OL_APPLY_(f, n, OL_OPEN_ p)
#define OL_2_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_1_(r, r, z, n, __VA_ARGS__)
#define OL_3_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_2_(r, r, z, n, __VA_ARGS__)
#define OL_4_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_3_(r, r, z, n, __VA_ARGS__)
#define OL_5_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_4_(r, r, z, n, __VA_ARGS__)
#define OL_6_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_5_(r, r, z, n, __VA_ARGS__)
#define OL_7_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_6_(r, r, z, n, __VA_ARGS__)
#define OL_8_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_7_(r, r, z, n, __VA_ARGS__)
#define OL_9_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_8_(r, r, z, n, __VA_ARGS__)
#define OL_10_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_9_(r, r, z, n, __VA_ARGS__)
#define OL_11_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_10_(r, r, z, n, __VA_ARGS__)
#define OL_12_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_11_(r, r, z, n, __VA_ARGS__)
#define OL_13_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_12_(r, r, z, n, __VA_ARGS__)
#define OL_14_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_13_(r, r, z, n, __VA_ARGS__)
#define OL_15_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_14_(r, r, z, n, __VA_ARGS__)
#define OL_16_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_15_(r, r, z, n, __VA_ARGS__)

#define OL_NAME_(name, ...) name
#define OL_PARAMETER_(name, type, parameter) type parameter
#define OL_NEXT_PARAMETER_(name, type, parameter) , type parameter
#define OL_PARAMETERS_(...) OL_EACH_(OL_PARAMETER_, OL_NEXT_PARAMETER_, void, __VA_ARGS__)

#if defined(__AMDGPU__)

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

// An array without a size starts where the kernel's static group memory ends.
OL_C_NAME_ __gpu_local char ol_dynamic_memory_[] __attribute__((aligned(16)));
static inline void *ol_dynamic_memory(void) { return (void *)ol_dynamic_memory_; }

#elif defined(__NVPTX__)
#error "kernel.h does not support NVIDIA GPUs"
#else

typedef struct ol_host_group_t {
  uint32_t num_groups[3];
  uint32_t group_size[3];
  uint32_t group_id[3];
  void *dynamic_memory;
} ol_host_group_t;

typedef struct ol_host_param_t {
  uint32_t offset;
  uint32_t size;
} ol_host_param_t;

// What the runtime finds under the name ol_kernel_NAME. It calls `run_group` once per group, with
// the arguments laid out like a struct of the parameters and aligned to 64 bytes.
typedef struct ol_host_kernel_t {
  uint32_t version;
  uint32_t num_params;
  const ol_host_param_t *params;
  void (*run_group)(const void *args, const ol_host_group_t *group);
} ol_host_kernel_t;

// Weak, so that the source files of one image share it.
__attribute__((weak, visibility("hidden"))) __thread ol_host_group_t ol_group_;
__attribute__((weak, visibility("hidden"))) __thread uint32_t ol_thread_[3];

#define OL_GLOBAL __attribute__((used, visibility("default")))

#define OL_FIELD_(name, type, parameter) type parameter;
#define OL_LAYOUT_(name, type, parameter)                                                          \
  {offsetof(struct ol_args_##name, parameter), sizeof(type)},
#define OL_ARGUMENT_(name, type, parameter) args->parameter
#define OL_NEXT_ARGUMENT_(name, type, parameter) , args->parameter

#define OL_KERNEL(...) OL_HOST_KERNEL_(OL_NAME_(__VA_ARGS__, ), __VA_ARGS__)
#define OL_HOST_KERNEL_(name, ...) OL_NAMED_HOST_KERNEL_(name, __VA_ARGS__)
// The list of parameters ends in a spare entry, since C has no empty arrays.
#define OL_NAMED_HOST_KERNEL_(name, ...)                                                           \
  struct ol_args_##name {                                                                          \
    OL_EACH_(OL_FIELD_, OL_FIELD_, char none;, __VA_ARGS__)                                        \
  };                                                                                               \
  static inline void ol_body_##name(OL_PARAMETERS_(__VA_ARGS__));                                  \
  static void ol_run_##name(const void *packed, const ol_host_group_t *group) {                    \
    const struct ol_args_##name *args = (const struct ol_args_##name *)packed;                     \
    const ol_host_group_t shape = ol_group_ = *group;                                              \
    (void)args;                                                                                    \
    for (uint32_t z = 0; z < shape.group_size[2]; z++)                                             \
      for (uint32_t y = 0; y < shape.group_size[1]; y++)                                           \
        for (uint32_t x = 0; x < shape.group_size[0]; x++) {                                       \
          ol_thread_[0] = x;                                                                       \
          ol_thread_[1] = y;                                                                       \
          ol_thread_[2] = z;                                                                       \
          ol_body_##name(OL_EACH_(OL_ARGUMENT_, OL_NEXT_ARGUMENT_, , __VA_ARGS__));                \
        }                                                                                          \
  }                                                                                                \
  static const ol_host_param_t ol_params_##name[] = {                                              \
      OL_EACH_(OL_LAYOUT_, OL_LAYOUT_, , __VA_ARGS__){0, 0}};                                      \
  OL_C_NAME_ __attribute__((visibility("default"))) const ol_host_kernel_t ol_kernel_##name;       \
  const ol_host_kernel_t ol_kernel_##name = {                                                      \
      1, sizeof ol_params_##name / sizeof(ol_host_param_t) - 1, ol_params_##name, ol_run_##name};  \
  static inline void ol_body_##name(OL_PARAMETERS_(__VA_ARGS__))

static inline uint32_t ol_thread_id(int dimension) { return ol_thread_[dimension]; }
static inline uint32_t ol_group_size(int dimension) { return ol_group_.group_size[dimension]; }
static inline uint32_t ol_group_id(int dimension) { return ol_group_.group_id[dimension]; }
static inline uint32_t ol_num_groups(int dimension) { return ol_group_.num_groups[dimension]; }
static inline void *ol_dynamic_memory(void) { return ol_group_.dynamic_memory; }

#endif

static inline uint32_t ol_global_id(int dimension) {
  return ol_group_id(dimension) * ol_group_size(dimension) + ol_thread_id(dimension);
}

static inline uint32_t ol_global_size(int dimension) {
  return ol_num_groups(dimension) * ol_group_size(dimension);
}
