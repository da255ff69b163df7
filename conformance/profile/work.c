// Scenarios about what is recorded.
#define _GNU_SOURCE
#include "../sim/amd/hsa_sim.h"
#include "fixture.h"
#include "hostile_name.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { THREADS = 4, SMALL = 1000, LARGE = 9 << 20, LINGER_MICROSECONDS = 10000 };

static void report_simulator_counters(void) {
  // The simulated kernel driver is preloaded.
  typeof(hsa_sim_read_counters) *read = dlsym(RTLD_DEFAULT, "hsa_sim_read_counters");
  void *runtime = read ? NULL : dlopen("libhsa-runtime64.so.1", RTLD_NOW);
  if (runtime)
    read = dlsym(runtime, "hsa_sim_read_counters");
  if (!read)
    errx(1, "this needs a simulated AMD GPU: %s", dlerror());
  hsa_sim_counters_t counters;
  read(&counters);
  report("packets", counters.packets);
  report("timestamp_reads", counters.timestamp_reads);
}

static void launches(void) {
  start();
  launch_and_sync(repetitions);
  report("profiler_threads", count_threads("offload-profile"));
  report_simulator_counters();
  stop();
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  report("peak_bytes", usage.ru_maxrss * 1024);
}

static bool launch_on_device(ol_device_handle_t each, void *unused) {
  (void)unused;
  ol_symbol_handle_t kernel = load_kernel(each, "basic", "empty");
  ol_queue_handle_t queues[] = {create_queue(each), create_queue(each), NULL};
  for (long i = 0; i < repetitions; i++)
    launch(queues[i % 3], each, kernel);
  return true;
}

static void every_device(void) {
  start();
  CHECK(olIterateDevices(launch_on_device, NULL));
  stop();
}

static void run_threads(void *(*work)(void *)) {
  pthread_t threads[THREADS];
  for (intptr_t i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], NULL, work, (void *)i))
      errx(1, "cannot start a thread");
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
}

static void *launch_many(void *unused) {
  ol_queue_handle_t own = create_queue(device);
  for (long i = 0; i < repetitions; i++) {
    launch(own, device, empty);
    launch(queue, device, empty);
  }
  CHECK(olSyncQueue(own));
  return unused;
}

static void crowd(void) {
  start();
  run_threads(launch_many);
  stop();
}

static ol_symbol_handle_t linger_kernel;

// Reports each kernel's time by its own clock and, where there are any, by profiling events.
static void *time_kernels(void *index) {
  char name[16], fact[32];
  snprintf(name, sizeof name, "solver-%d", (char)(intptr_t)index);
  pthread_setname_np(pthread_self(), name);
  ol_queue_handle_t own = create_queue(device);
  uint64_t *span = allocate(OL_ALLOC_TYPE_MANAGED, 2 * sizeof *span);
  for (long i = 0; i < repetitions; i++) {
#if OL_ABI == 22
    linger(own, linger_kernel, span, LINGER_MICROSECONDS);
    CHECK(olSyncQueue(own));
#else
    ol_event_handle_t before, after;
    float milliseconds;
    CHECK(olCreateEvent(own, OL_EVENT_FLAGS_ENABLE_PROFILING, &before));
    linger(own, linger_kernel, span, LINGER_MICROSECONDS);
    CHECK(olCreateEvent(own, OL_EVENT_FLAGS_ENABLE_PROFILING, &after));
    CHECK(olSyncQueue(own));
    CHECK(olGetEventElapsedTime(before, after, &milliseconds));
    snprintf(fact, sizeof fact, "%s.events", name);
    report(fact, milliseconds * 1e6);
#endif
    snprintf(fact, sizeof fact, "%s.kernel", name);
    report(fact, (span[1] - span[0]) * nanoseconds_per_tick());
  }
  return NULL;
}

static void four_threads(void) {
  start();
  linger_kernel = load_kernel(device, "basic", "linger");
  run_threads(time_kernels);
  stop();
}

// `every_kind` in tools/xtask/src/test/profile/rows.rs lists the rows that this makes.
static void do_every_kind(ol_queue_handle_t on) {
  static char pageable[LARGE];
  char *first = allocate(OL_ALLOC_TYPE_DEVICE, LARGE);
  char *second = allocate(OL_ALLOC_TYPE_DEVICE, LARGE);
  char *pinned = allocate(OL_ALLOC_TYPE_HOST, LARGE);
  uint32_t pattern = 0x01020304;
  launch(on, device, empty);
  for (int is_large = 0; is_large < 2; is_large++) {
    size_t size = is_large ? LARGE : SMALL;
    CHECK(olMemFill(on, first, sizeof pattern, &pattern, size));
    CHECK(olMemFill(on, pinned, sizeof pattern, &pattern, size));
    CHECK(olMemcpy(on, first, device, pinned, host, size));
    CHECK(olMemcpy(on, first, device, pageable, host, size));
    CHECK(olMemcpy(on, second, device, first, device, size));
    CHECK(olMemcpy(on, pinned, host, second, device, size));
    CHECK(olMemcpy(on, pageable, host, second, device, size));
    if (on)
      CHECK(olMemcpy(on, pageable, host, pinned, host, size));
  }
}

static void queued(void) {
  start();
  do_every_kind(queue);
  stop();
}

static void unqueued(void) {
  start();
  do_every_kind(NULL);
  stop();
}

static void wait_for_post(void *semaphore) { sem_wait(semaphore); }

static void behind_host_function(void) {
  static sem_t enqueued;
  sem_init(&enqueued, 0, 0);
  start();
  CHECK(olLaunchHostFunction(queue, wait_for_post, &enqueued));
  do_every_kind(queue);
  sem_post(&enqueued);
  stop();
}

static ol_event_handle_t create_event(ol_queue_handle_t on) {
  ol_event_handle_t event;
#if OL_ABI == 22
  CHECK(olCreateEvent(on, &event));
#else
  CHECK(olCreateEvent(on, OL_EVENT_FLAGS_NONE, &event));
#endif
  return event;
}

// Only the waiting queue is synced, and a flood of calls then makes the writer run several times
// before anything looks at the other.
static void waits(void) {
  start();
  ol_symbol_handle_t kernel = load_kernel(device, "basic", "linger");
  uint64_t *span = allocate(OL_ALLOC_TYPE_MANAGED, 2 * sizeof *span);
  ol_queue_handle_t producer = create_queue(device);
  for (long i = 0; i < repetitions; i++) {
    linger(producer, kernel, span, 1000);
    ol_event_handle_t event = create_event(producer);
    CHECK(olWaitEvents(queue, &event, 1));
    CHECK(olDestroyEvent(event));
    launch_and_sync(1);
  }
  for (int i = 0; i < 20000; i++)
    CHECK(olSyncQueue(queue));
  stop();
}

static void allocations(void) {
  start();
  void *first = allocate(OL_ALLOC_TYPE_DEVICE, 1000);
  allocate(OL_ALLOC_TYPE_MANAGED, 200);
  CHECK(olMemFree(first));
  allocate(OL_ALLOC_TYPE_DEVICE, 30);
  stop();
}

static void sleep_a_while(void *unused) {
  (void)unused;
  usleep(300000);
}

static void one_long_call(void) {
  start();
  launch_and_sync(repetitions);
  CHECK(olLaunchHostFunction(queue, sleep_a_while, NULL));
  CHECK(olSyncQueue(queue));
  stop();
}

static bool sync_inside(ol_device_handle_t each, void *unused) {
  (void)each, (void)unused;
  CHECK(olSyncQueue(queue));
  return false;
}

static void locations(void) {
  start();
  CHECK(olSyncQueueWithCodeLoc(queue, &(ol_code_location_t){"solve", "a.c", 18, 1}));
  CHECK(olSyncQueue(queue));
  CHECK(olSyncQueueWithCodeLoc(queue, NULL));
  CHECK(olSyncQueueWithCodeLoc(queue, &(ol_code_location_t){NULL, HOSTILE_NAME "\377", 2, 3}));
  CHECK(olIterateDevicesWithCodeLoc(sync_inside, NULL, &(ol_code_location_t){"f", "b.c", 4, 5}));
  stop();
}

static void names(void) {
  start();
  pthread_setname_np(pthread_self(), HOSTILE_NAME "\377");
  launch(NULL, device, load_kernel(device, "names", "_Z5scaleIfEvv"));
  if (device != host)
    launch(NULL, device, load_kernel(device, "names", HOSTILE_NAME));
  stop();
}

const scenario work_scenarios[] = {
    {"launches", launches},
    {"every_device", every_device},
    {"crowd", crowd},
    {"four_threads", four_threads},
    {"queued", queued},
    {"unqueued", unqueued},
    {"behind_host_function", behind_host_function},
    {"waits", waits},
    {"allocations", allocations},
    {"one_long_call", one_long_call},
    {"locations", locations},
    {"names", names},
    {0},
};
