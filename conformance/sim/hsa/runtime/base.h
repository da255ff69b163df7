// What every file of the runtime needs. It must be included before any system header.
#pragma once

#include "basics.h"

// The library exports exactly those of its functions that these headers declare.
#pragma GCC visibility push(default)
#include "../hsa_sim.h"
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#pragma GCC visibility pop

// Every access is sequentially consistent, so one function serves all memory orders.
#define SAME_AS(original, name) extern __typeof__(original) name __attribute__((alias(#original)))

// Ends a get_info function whose output parameter is called `value`.
#define ANSWER(type, ...)                                                                          \
  return memcpy(value, &(type){__VA_ARGS__}, sizeof(type)), HSA_STATUS_SUCCESS

// Guarded by the model lock. `broken_rules` and `fallible_calls` are kept by report.c.
extern hsa_sim_counters_t counters;

hsa_status_t unknown_attribute(const char *function, unsigned attribute);
