// The operations that are measured. tools/xtask/src/bench/cases.rs describes each.
#include "bench.h"

#include <string.h>

static void launch_on(const lane_t *lane, ol_queue_handle_t queue) {
  static const ol_kernel_launch_size_args_t size = {1, {1, 1, 1}, {64, 1, 1}, 0};
  struct {
    void *out, *in;
    float factor;
    unsigned count;
  } args = {lane->buffer, lane->buffer, 2, 64};
#if OL_ABI == 22
  CHECK(olLaunchKernel(queue, lane->gpu, lane->kernel, &args, sizeof args, &size));
#else
  void *values[] = {&args.out, &args.in, &args.factor, &args.count};
  size_t sizes[] = {sizeof args.out, sizeof args.in, sizeof args.factor, sizeof args.count};
  CHECK(olLaunchKernel(queue, lane->gpu, lane->kernel, &size, NULL, 4, values, sizes));
#endif
}

static ol_event_handle_t create_event(const lane_t *lane) {
  ol_event_handle_t event;
#if OL_ABI == 22
  CHECK(olCreateEvent(lane->queue, &event));
#else
  CHECK(olCreateEvent(lane->queue, OL_EVENT_FLAGS_NONE, &event));
#endif
  return event;
}

static void launch(const lane_t *lane) { launch_on(lane, lane->queue); }

static void launch_and_sync(const lane_t *lane) {
  launch(lane);
  CHECK(olSyncQueue(lane->queue));
}

static void launch_and_event(const lane_t *lane) {
  launch(lane);
  CHECK(olDestroyEvent(create_event(lane)));
}

static void idle_event(const lane_t *lane) {
  ol_event_handle_t event = create_event(lane);
  CHECK(olSyncEvent(event));
  CHECK(olDestroyEvent(event));
}

static void cross_queue_wait(const lane_t *lane) {
  launch(lane);
  ol_event_handle_t event = create_event(lane);
  CHECK(olWaitEvents(lane->second_queue, &event, 1));
  launch_on(lane, lane->second_queue);
  CHECK(olDestroyEvent(event));
}

static void small_copy(const lane_t *lane) {
  static const char pageable[64] = {1};
  CHECK(olMemcpy(lane->queue, lane->buffer, lane->gpu, pageable, lane->host, sizeof pageable));
}

static void allocate_and_free(const lane_t *lane) {
  void *memory;
  CHECK(olMemAlloc(lane->gpu, OL_ALLOC_TYPE_DEVICE, 256, &memory));
  CHECK(olMemFree(memory));
}

static void do_nothing(void *data) { (void)data; }

static void host_function(const lane_t *lane) {
  CHECK(olLaunchHostFunction(lane->queue, do_nothing, NULL));
}

#if OL_ABI == 23
static ol_event_handle_t create_profiling_event(const lane_t *lane) {
  ol_event_handle_t event;
  CHECK(olCreateEvent(lane->queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &event));
  return event;
}

static void launch_and_profiling_event(const lane_t *lane) {
  launch(lane);
  CHECK(olDestroyEvent(create_profiling_event(lane)));
}

static void timed_launch(const lane_t *lane) {
  ol_event_handle_t start = create_profiling_event(lane);
  launch(lane);
  ol_event_handle_t end = create_profiling_event(lane);
  float milliseconds;
  CHECK(olSyncEvent(end));
  CHECK(olGetEventElapsedTime(start, end, &milliseconds));
  CHECK(olDestroyEvent(start));
  CHECK(olDestroyEvent(end));
}
#endif

static const case_t cases[] = {
    {"launch-busy", launch, BUSY, false},
    {"launch-sync", launch_and_sync, BATCHED, false},
    {"launch-event", launch_and_event, BUSY, false},
    {"event-idle", idle_event, BATCHED, false},
    {"cross-queue", cross_queue_wait, BUSY, true},
    {"copy-64", small_copy, BATCHED, false},
    {"alloc-free", allocate_and_free, BATCHED, false},
    {"host-function", host_function, BATCHED, false},
    {"one-thread", launch, ONE_THREAD, false},
    {"two-threads", launch, TWO_THREADS, false},
    {"launch-rested", launch, RESTED, false},
    {"unsynced", launch, UNSYNCED, false},
#if OL_ABI == 23
    {"launch-profiling-event", launch_and_profiling_event, BUSY, false},
    {"timed-launch", timed_launch, BATCHED, false},
#endif
};

const case_t *find_case(const char *name) {
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    if (strcmp(cases[i].name, name) == 0)
      return &cases[i];
  return NULL;
}
