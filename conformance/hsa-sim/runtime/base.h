// What every file of the runtime needs. It must be included before any system header.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

// The library exports exactly those of its functions that these headers declare.
#pragma GCC visibility push(default)
#include "../hsa_sim.h"
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#pragma GCC visibility pop

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define PAGE_BYTES (4 * KIB)

#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))
#define OWNER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

// Every access is sequentially consistent, so one function serves all memory orders.
#define SAME_AS(original, name) extern __typeof__(original) name __attribute__((alias(#original)))

// Ends a get_info function whose output parameter is called `value`.
#define ANSWER(type, ...)                                                                          \
  return memcpy(value, &(type){__VA_ARGS__}, sizeof(type)), HSA_STATUS_SUCCESS

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }
