// What the OpenMP cases share with their driver.
#pragma once

#include <stdbool.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail("wrong result", #condition))
_Noreturn void fail(const char *what, const char *why);

enum { LIVE_MAPPINGS = 10000, BLOCK_WORDS = 8 };

// 64 bytes, on a cache line of their own.
typedef struct {
  _Alignas(64) long words[BLOCK_WORDS];
} block_t;

// What one thread works with.
typedef struct {
  // Zeroed. Twice as many as `share`, so that there is a free block beside each mapped one.
  block_t *blocks;
  // This thread's part of the live mappings.
  long share;
  // Operations so far.
  long done;
} lane_t;

typedef struct {
  const char *name;
  void (*operation)(const lane_t *lane);
  // Neither is timed, and either may be null.
  void (*prepare)(const lane_t *lane);
  void (*verify)(const lane_t *lane);
} case_t;

// Returns null if there is no such case.
const case_t *find_openmp_case(const char *name);

// Runs one region, and fails unless it ran on a device.
void require_device(void);
