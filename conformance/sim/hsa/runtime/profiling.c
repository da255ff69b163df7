#include "profiling.h"

#include "agents.h"
#include "chance.h"
#include "clocks.h"
#include "handles.h"
#include "lifecycle.h"
#include "queues.h"

// ROCr refits the ratio of the two clocks as it goes, so each conversion is a little different.
enum { CONVERSION_ERROR_NS = 1000 };

static bool profiles_copies;
static chance conversion_chance;

void profiling_start(void) {
  profiles_copies = false;
  conversion_chance = chance_for("conversion", 0);
}

bool copies_are_profiled(void) { return profiles_copies; }

void record_times(sim_signal *signal, timing kind, uint64_t start_ticks, uint64_t end_ticks) {
  signal->shared.start_ts = start_ticks;
  signal->shared.end_ts = end_ticks;
  signal->timestamps = kind;
}

hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t *handle, int enable) {
  ENTER_RUNTIME();
  queue *queue = handle_object(&queue_handles, (uintptr_t)handle);
  REQUIRE(queue, HSA_STATUS_ERROR_INVALID_QUEUE);
  if (queue->hardware.admitted_count == 0)
    queue->is_profiled = enable;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_profiling_async_copy_enable(bool enable) {
  ENTER_RUNTIME();
  MAY_FAIL();
  profiles_copies = enable;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t read_times(hsa_signal_t handle, timing kind, uint64_t *start, uint64_t *end) {
  const sim_signal *signal = signal_from(handle, "a timestamp read");
  REQUIRE(signal, HSA_STATUS_ERROR_INVALID_SIGNAL);
  counters.timestamp_reads++;
  if (signal->timestamps != kind)
    broken_rule("stale timestamps were read from signal %p: its latest use is unfinished or was "
                "not a profiled %s",
                (void *)signal, kind == TIMED_COPY ? "copy" : "packet");
  uint64_t error = chance_below(&conversion_chance, CONVERSION_ERROR_NS) - CONVERSION_ERROR_NS / 2;
  *start = system_ticks_at(signal->shared.start_ts * NS_PER_GPU_TICK + error);
  *end = system_ticks_at(signal->shared.end_ts * NS_PER_GPU_TICK + error);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t handle, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t *time) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(time);
  const agent *gpu = agent_from(handle);
  REQUIRE(gpu && gpu->is_gpu, HSA_STATUS_ERROR_INVALID_AGENT);
  return read_times(signal, TIMED_PACKET, &time->start, &time->end);
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal,
                                                   hsa_amd_profiling_async_copy_time_t *time) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(time);
  return read_times(signal, TIMED_COPY, &time->start, &time->end);
}
