// What the benchmark's cases share with its driver.
#pragma once

#include <stdbool.h>

#include <OffloadAPI.h>

#define CHECK(call) check(call, #call)
void check(ol_result_t result, const char *call);

// What one thread works with.
typedef struct {
  ol_device_handle_t gpu, host;
  ol_symbol_handle_t kernel;
  ol_queue_handle_t queue, second_queue;
  void *buffer;
} lane_t;

typedef enum {
  BATCHED,     // sync after every 100 operations
  BUSY,        // the same, and the GPU finishes nothing until then
  RESTED,      // busy, and the sync comes after a sleep, so that it seldom has to spin
  UNSYNCED,    // never sync
  ONE_THREAD,  // batched, on a thread of its own
  TWO_THREADS, // batched, on each of two threads
} pace_t;

typedef struct {
  const char *name;
  void (*operation)(const lane_t *lane);
  pace_t pace;
  bool uses_second_queue;
} case_t;

// Returns null if there is no such case.
const case_t *find_case(const char *name);
