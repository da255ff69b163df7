// The operations that are measured. tools/xtask/src/bench/cases.rs describes each.
#include "bench.h"

#include <malloc.h>
#include <semaphore.h>
#include <string.h>

void launch_on(const lane_t *lane, ol_queue_handle_t queue) {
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

ol_event_handle_t create_event(const lane_t *lane) {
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

static void small_fetch(const lane_t *lane) {
  char pageable[64];
  CHECK(olMemcpy(lane->queue, pageable, lane->host, lane->buffer, lane->gpu, sizeof pageable));
  CHECK(olSyncQueue(lane->queue));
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

// On one processor or many, each batch finds the worker blocked in the first of its functions, and
// the sync comes after the last.
static sem_t has_started, may_go_on, has_ended;

static void start_batch(void *data) {
  (void)data;
  sem_post(&has_started);
  sem_wait(&may_go_on);
}

static void end_batch(void *data) {
  (void)data;
  sem_post(&has_ended);
}

static void host_function_busy(const lane_t *lane) {
  static long done;
  if (done == 0) {
    sem_init(&has_started, 0, 0), sem_init(&may_go_on, 0, 0), sem_init(&has_ended, 0, 0);
    // Whether glibc merges its fast bins in each batch depends on the heap's chance layout.
    mallopt(M_MXFAST, 0);
  }
  long index = done++ % BATCH;
  bool is_first = index == 0, is_last = index == BATCH - 1;
  ol_host_function_cb_t function = is_first ? start_batch : is_last ? end_batch : do_nothing;
  CHECK(olLaunchHostFunction(lane->queue, function, NULL));
  if (is_first)
    sem_wait(&has_started);
  if (is_last)
    sem_post(&may_go_on), sem_wait(&has_ended);
}

static void copy_large(const lane_t *lane, void *to, const void *from) {
  ol_device_handle_t to_device = to == lane->large ? lane->gpu : lane->host;
  ol_device_handle_t from_device = from == lane->large ? lane->gpu : lane->host;
  CHECK(olMemcpy(lane->queue, to, to_device, from, from_device, LARGE_BYTES));
}

static void upload_pageable(const lane_t *lane) { copy_large(lane, lane->large, lane->pageable); }
static void upload_pinned(const lane_t *lane) { copy_large(lane, lane->large, lane->pinned); }
static void download_pageable(const lane_t *lane) { copy_large(lane, lane->pageable, lane->large); }
static void download_pinned(const lane_t *lane) { copy_large(lane, lane->pinned, lane->large); }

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
    {"launch-sync", launch_and_sync, AWAITED, false},
    {"launch-event", launch_and_event, BUSY, false},
    {"event-idle", idle_event, BATCHED, false},
    {"cross-queue", cross_queue_wait, BUSY, true},
    {"copy-64", small_copy, BATCHED, false},
    {"fetch-64", small_fetch, BATCHED, false},
    {"alloc-free", allocate_and_free, BATCHED, false},
    {"alloc-free-busy", allocate_and_free, BUSY, false},
    {"host-function", host_function, BATCHED, false},
    {"host-function-busy", host_function_busy, BATCHED, false},
    {"upload-pageable", upload_pageable, LARGE, false},
    {"upload-pinned", upload_pinned, LARGE, false},
    {"download-pageable", download_pageable, LARGE, false},
    {"download-pinned", download_pinned, LARGE, false},
    {"one-thread", launch, ONE_THREAD, false},
    {"two-threads", launch, TWO_THREADS, false},
    {"launch-rested", launch, RESTED, false},
    {"unsynced", launch, UNSYNCED, false},
#if OL_ABI == 23
    {"launch-profiling-event", launch_and_profiling_event, BUSY, false},
    {"timed-launch", timed_launch, AWAITED, false},
#endif
};

const case_t *find_case(const char *name) {
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    if (strcmp(cases[i].name, name) == 0)
      return &cases[i];
  return NULL;
}
