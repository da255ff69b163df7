// Part of kernel.h: kernels on the host.
#pragma once

#include "parameters.h"
#include <stddef.h>
#include <stdint.h>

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
