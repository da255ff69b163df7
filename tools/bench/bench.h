// What the benchmark's cases share with the programs that repeat them.
#pragma once

#include <stdbool.h>
#include <time.h>

#include <OffloadAPI.h>

enum { BATCH = 100, LARGE_BYTES = 64 << 20 };

#define CHECK(call) check(call, #call)
void check(ol_result_t result, const char *call);
_Noreturn void fail(const char *what, const char *why);

double read_clock(clockid_t clock); // in nanoseconds
// Sorts them.
double median(double *figures, size_t count);

// What one thread works with.
typedef struct {
  ol_device_handle_t gpu, host;
  ol_symbol_handle_t kernel;
  ol_queue_handle_t queue, second_queue;
  void *buffer;
  void *large, *pinned, *pageable; // LARGE_BYTES each; the first is on the GPU
} lane_t;

typedef enum {
  BATCHED,     // sync after every 100 operations
  BUSY,        // the same, and the GPU finishes nothing until then
  RESTED,      // busy, and the sync comes after a sleep, so that it seldom has to spin
  AWAITED,     // batched; in a counted run the GPU works only while the library waits for it
  LARGE,       // sync after each operation, which uses the large buffers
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

void launch_on(const lane_t *lane, ol_queue_handle_t queue);
ol_event_handle_t create_event(const lane_t *lane);

static inline int batch_size(const case_t *what) { return what->pace == LARGE ? 1 : BATCH; }

// A lane with only its devices. The GPU is that backend's first, or with UNKNOWN the first of all.
lane_t start_library(ol_platform_backend_t backend);
// The result lasts until the process ends, and is followed by a zero byte.
const char *read_image(const char *path, size_t *size);
ol_symbol_handle_t load_kernel(ol_device_handle_t gpu, const char *path);
// Touches all of `pinned`, and returns a pageable buffer in the same state.
void *fill_large_buffers(void *pinned);
// Adds the queues and memory that a case needs, unless the lane has them.
void equip_lane(lane_t *lane, const case_t *what);
void sync_lane(const lane_t *lane);
