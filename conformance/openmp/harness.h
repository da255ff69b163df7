// How an OpenMP case is declared, and what it can ask of the drivers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../harness/case.h"
#include "../sim/amd/hsa_sim.h"
#include "../sim/cuda/cuda_sim.h"

#ifdef __cplusplus
extern "C" {
#endif

// A further argument is a string of space-separated NAME=VALUE for the case's environment. A case
// with a setting for a simulator is not applicable on a real driver.
#define CASE(group, title, ...)                                                                    \
  static void group##_##title(void);                                                               \
  __attribute__((constructor)) static void register_##group##_##title(void) {                      \
    register_case(#group "." #title, "" __VA_ARGS__, group##_##title);                             \
  }                                                                                                \
  static void group##_##title(void)

// Starts `count` threads together, and joins them.
void on_threads(int count, void (*body)(int index));

// Each of these ends the case as not applicable unless that driver is simulated.
hsa_sim_counters_t simulator_counters(void);
void hold_simulated_queues(bool are_held);
cuda_sim_counters_t cuda_simulator_counters(void);
void *find_cuda_global(const cuda_sim_launch_t *launch, const char *name, size_t *size);
// Without a hook of its own, a case ends as not applicable at its first kernel on a simulated
// NVIDIA GPU.
void hook_cuda_launches(cuda_sim_launch_hook_t *hook);
void print_as_cuda_kernel(const char *text);

// Calls a function of the vendor's library that takes up to four integers and pointers.
#define DRIVER(function, ...) DRIVER_(#function, __VA_ARGS__, 0, 0, 0)
#define DRIVER_(name, a, b, c, d, ...)                                                             \
  EQUAL(call_driver(name, (size_t)(a), (size_t)(b), (size_t)(c), (size_t)(d)), 0)
int call_driver(const char *name, size_t a, size_t b, size_t c, size_t d);

// What NVIDIA's driver says about its first GPU, which must have been started.
bool nvidia_gpu_reaches_pageable_memory(void);
// The GPU of the calling thread's current context.
int current_nvidia_gpu(void);

#ifdef __cplusplus
}
#endif
