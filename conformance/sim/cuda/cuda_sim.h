// What tests can ask of the simulated CUDA driver. Find these functions with dlsym on libcuda.so.1:
// a real driver has none of them. All work before cuInit. README.md lists the settings.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Totals since the process started, except the `live_` fields. Work counts once it is enqueued.
typedef struct cuda_sim_counters_t {
  uint64_t init_calls;
  uint64_t launches;
  uint64_t copies;
  uint64_t fills;
  uint64_t prefetches;
  uint64_t timing_records;    // of events that can be timed
  uint64_t no_timing_records; // of events made with CU_EVENT_DISABLE_TIMING
  uint64_t event_waits;       // by a stream
  uint64_t events_created;
  uint64_t allocations;
  uint64_t context_waits;  // calls that had to wait for a context's work, such as cuMemFree
  uint64_t fallible_calls; // the calls that CUDA_SIM_FAIL_CALL counts
  uint64_t broken_rules;
  uint64_t live_contexts;
  uint64_t live_streams;
  uint64_t live_events;
  uint64_t live_modules;
  uint64_t live_allocations; // registered ranges included
  uint64_t live_bytes;
} cuda_sim_counters_t;

void cuda_sim_read_counters(cuda_sim_counters_t *counters);

// While held, no stream starts any work, so a call that waits for some blocks.
void cuda_sim_hold_streams(bool held);

typedef struct cuda_sim_param_t {
  uint32_t offset;
  uint32_t size;
} cuda_sim_param_t;

// What a launch gave the driver. It lasts until the hook returns.
typedef struct cuda_sim_launch_t {
  const char *name;
  int device;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t dynamic_shared_bytes;
  bool cooperative;
  uint32_t param_count;
  const cuda_sim_param_t *params; // as the image lays them out
  uint32_t argument_bytes;
  const void *arguments;
} cuda_sim_launch_t;

typedef enum cuda_sim_verdict_t {
  CUDA_SIM_RUN,  // go on to run the kernel's host build
  CUDA_SIM_DONE, // the hook has done the kernel's work
  CUDA_SIM_TRAP,
} cuda_sim_verdict_t;

// Runs on the stream's thread when a kernel's turn comes, and counts as that kernel running: it may
// block, may follow device pointers, and must not call the CUDA API.
typedef cuda_sim_verdict_t cuda_sim_launch_hook_t(const cuda_sim_launch_t *launch, void *data);

// Applies to the kernels that start from now on. Null removes the hook.
void cuda_sim_set_launch_hook(cuda_sim_launch_hook_t *hook, void *data);

// For a hook: prints as a kernel would, so that the driver holds the text.
__attribute__((format(printf, 1, 2))) int cuda_sim_printf(const char *format, ...);

// For a hook: the device address of a variable in the launch's module, or null. `size` may be null.
void *cuda_sim_find_global(const cuda_sim_launch_t *launch, const char *name, size_t *size);
