// How a case is declared, and how it tells the runner what happened and what to look for.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../cuda-sim/cuda_sim.h"
#include "../hsa-sim/hsa_sim.h"

#ifdef __cplusplus
extern "C" {
#endif

void register_case(const char *name, const char *settings, void (*body)(void));

// A further argument is a string of space-separated NAME=VALUE for the case's environment. A case
// with a setting for a simulator is not run on a real driver.
#define CASE(group, title, ...)                                                                    \
  static void group##_##title(void);                                                               \
  __attribute__((constructor)) static void register_##group##_##title(void) {                      \
    register_case(#group "." #title, "" __VA_ARGS__, group##_##title);                             \
  }                                                                                                \
  static void group##_##title(void)

// Runs the case that the argument names. Without one, lists the cases and exits.
void run_case(int argc, char **argv);

__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line,
                                                             const char *format, ...);
// Ends a case that needs something that is not there. It has then neither passed nor failed.
__attribute__((noreturn)) void not_run(const char *why);
void check_equal(const char *file, int line, const char *text, long long left, long long right);

#define CHECK(condition)                                                                           \
  ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, "not true: %s", #condition))
#define EQUAL(left, right)                                                                         \
  check_equal(__FILE__, __LINE__, #left " == " #right, (long long)(left), (long long)(right))

// The runner checks these once the process has ended. Formats give regular expressions.
__attribute__((format(printf, 1, 2))) void expect_message(const char *format, ...);
__attribute__((format(printf, 1, 2))) void expect_no_message(const char *format, ...);
// The library ends the process before the case returns.
void expect_fatal_error(void);
// Nothing is left in TMPDIR.
void expect_no_files(void);
// The profile has `count` rows of this name whose detail matches, from `threads` threads (0: any).
__attribute__((format(printf, 4, 5))) void expect_rows(int count, int threads, const char *name,
                                                       const char *detail_format, ...);

// Starts `count` threads together, and joins them.
void on_threads(int count, void (*body)(int index));
// The path of a file that was built beside this program. Valid until the next call.
const char *beside_program(const char *name);

// Each of these ends the case as not run unless that driver is simulated.
hsa_sim_counters_t simulator_counters(void);
cuda_sim_counters_t cuda_simulator_counters(void);
void *find_cuda_global(const cuda_sim_launch_t *launch, const char *name, size_t *size);
// Without a hook of its own, a case ends as not run at its first kernel on a simulated NVIDIA GPU.
void hook_cuda_launches(cuda_sim_launch_hook_t *hook);
void print_as_cuda_kernel(const char *text);

// Ends the case as not run if it cannot work with the driver that is there.
void adapt_to_driver(const char *settings);
// What NVIDIA's driver says about its first GPU, which must have been started.
bool nvidia_gpu_reaches_pageable_memory(void);
// The GPU of the calling thread's current context.
int current_nvidia_gpu(void);

#ifdef __cplusplus
}
#endif
