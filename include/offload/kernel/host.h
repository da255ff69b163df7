// Part of kernel.h: kernels on the host, where a group is a loop over its threads.
#pragma once

#include "parameters.h"
#include "place.h"

#if defined(__x86_64__) && defined(__LP64__) && defined(__linux__)
#include "fibers.h"
#define OL_IS_FIRST_PASS_(escape) (__builtin_setjmp(escape) == 0)
#else
OL_C_NAME_ void ol_barrier(void) __attribute__((error("host barriers need Linux on x86-64")));
#define OL_IS_FIRST_PASS_(escape) 1
#endif

typedef struct ol_host_param_t {
  uint32_t offset;
  uint32_t size;
} ol_host_param_t;

// What the runtime finds under the name ol_kernel_NAME. It calls `run_group` once per group, from
// any threads, with the arguments laid out like a struct of the parameters and aligned to 64 bytes.
// A grid has fewer than 2^32 threads in each dimension.
typedef struct ol_host_kernel_t {
  uint32_t version;
  uint32_t num_params;
  const ol_host_param_t *params;
  void (*run_group)(const void *args, const ol_host_group_t *group);
  // Present if the symbol is large enough. Returns null, or why the group could not be finished,
  // where `run_group` has to abort.
  const char *(*try_group)(const void *args, const ol_host_group_t *group);
} ol_host_kernel_t;

#define OL_GLOBAL __attribute__((used, visibility("default")))
// A group stays on one thread of the host, which runs no other group meanwhile.
#define OL_GROUP_MEMORY static __thread

// Each row is a call: inside these loops, gcc would run out of registers for the innermost one.
__attribute__((noinline, unused)) static void ol_run_rows_(ol_run_t_ *run) {
  for (uint32_t z = 0; z < ol_group_size(2); z++)
    for (uint32_t y = 0; y < ol_group_size(1); y++) {
      ol_move_(2, z);
      ol_move_(1, y);
      run->run_row(run->args);
      if (run->fibers)
        return;
    }
}

__attribute__((noinline, unused)) static void ol_run_or_escape_(ol_run_t_ *run) {
  if (OL_IS_FIRST_PASS_(run->escape))
    ol_run_rows_(run);
  // If this gives up, it comes here again.
  if (run->fibers)
    run->finish(run);
}

static inline const char *ol_try_group_(void (*run_row)(const void *), const void *args,
                                        const ol_host_group_t *group) {
  for (int d = 0; d < 3; d++) {
    ol_place_.group_id[d] = group->group_id[d];
    ol_place_.group_size[d] = group->group_size[d];
    ol_place_.num_groups[d] = group->num_groups[d];
  }
  ol_place_.dynamic_memory = group->dynamic_memory;
  ol_place_.is_interleaved = 0;
  ol_run_t_ run;
  run.args = args;
  run.run_row = run_row;
  run.fibers = 0;
  run.failure = 0;
  ol_place_.run = &run;
  ol_run_or_escape_(&run);
  return run.failure;
}

OL_C_NAME_ int ol_print_to_(int, const char *, ...) __asm__("dprintf");

static inline void ol_insist_(const char *kernel, const char *failure) {
  if (failure) {
    ol_print_to_(2, "kernel \"%s\" cannot go on: %s\n", kernel, failure);
    __builtin_abort();
  }
}

// Makes `call` for each thread of a row until one reaches a barrier, or on a fiber for one thread.
// The loop counts global ids, so that the compiler sees that an index does not wrap round.
#define OL_FOR_ROW_(call)                                                                          \
  const uint32_t ol_base_ = ol_group_id(0) * ol_group_size(0);                                     \
  const uint32_t ol_from_ = ol_place_.is_interleaved ? ol_global_id(0) : ol_base_;                 \
  const uint32_t ol_to_ = ol_from_ + (ol_place_.is_interleaved ? 1 : ol_group_size(0));            \
  ol_place_.is_interleaved = 0;                                                                    \
  for (uint32_t ol_x_ = ol_from_; ol_x_ < ol_to_; ol_x_++) {                                       \
    ol_place_.global_id[0] = ol_x_;                                                                \
    ol_place_.thread_id[0] = ol_x_ - ol_base_;                                                     \
    call;                                                                                          \
    if (ol_place_.is_interleaved)                                                                  \
      return;                                                                                      \
  }

#define OL_FIELD_(name, type, parameter) type parameter;
#define OL_LAYOUT_(name, type, parameter)                                                          \
  {offsetof(struct ol_args_##name, parameter), sizeof(type)},
#define OL_VALUE_(name, type, parameter) parameter
#define OL_NEXT_VALUE_(name, type, parameter) , parameter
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
  static inline void ol_loop_over_##name(OL_PARAMETERS_(__VA_ARGS__)) {                            \
    OL_FOR_ROW_(ol_body_##name(OL_EACH_(OL_VALUE_, OL_NEXT_VALUE_, , __VA_ARGS__)))                \
  }                                                                                                \
  static void ol_row_of_##name(const void *packed) {                                               \
    const struct ol_args_##name *args = (const struct ol_args_##name *)packed;                     \
    (void)args;                                                                                    \
    ol_loop_over_##name(OL_EACH_(OL_ARGUMENT_, OL_NEXT_ARGUMENT_, , __VA_ARGS__));                 \
  }                                                                                                \
  static const char *ol_try_one_##name(const void *args, const ol_host_group_t *group) {           \
    return ol_try_group_(ol_row_of_##name, args, group);                                           \
  }                                                                                                \
  static void ol_run_one_##name(const void *args, const ol_host_group_t *group) {                  \
    ol_insist_(#name, ol_try_one_##name(args, group));                                             \
  }                                                                                                \
  static const ol_host_param_t ol_params_##name[] = {                                              \
      OL_EACH_(OL_LAYOUT_, OL_LAYOUT_, , __VA_ARGS__){0, 0}};                                      \
  OL_C_NAME_ __attribute__((visibility("default"))) const ol_host_kernel_t ol_kernel_##name;       \
  const ol_host_kernel_t ol_kernel_##name = {                                                      \
      1, sizeof ol_params_##name / sizeof(ol_host_param_t) - 1, ol_params_##name,                  \
      ol_run_one_##name, ol_try_one_##name};                                                       \
  static inline void ol_body_##name(OL_PARAMETERS_(__VA_ARGS__))
