// Repeats one operation over the simulated HSA runtime and prints what each repetition cost.
// `cargo xtask bench` runs it, on LLVM's library and on ours.
#include "bench.h"
#include "hsa_sim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { BATCH = 100, WARM_UP_OPERATIONS = 2000, REST_MICROSECONDS = 1000, TIME_LIMIT_SECONDS = 300 };

static typeof(hsa_sim_hold_queues) *hold_queues;
static typeof(hsa_sim_read_counters) *read_counters;

static _Noreturn void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  _exit(1); // Exit handlers could wait for queues that are held.
}

void check(ol_result_t result, const char *call) {
  if (result != OL_SUCCESS)
    fail(call, result->Details);
}

static bool note_device(ol_device_handle_t device, void *data) {
  lane_t *lane = data;
  ol_device_type_t type;
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_TYPE, sizeof type, &type));
  if (type == OL_DEVICE_TYPE_HOST)
    lane->host = device;
  else if (!lane->gpu)
    lane->gpu = device;
  return !lane->gpu || !lane->host;
}

static lane_t start_library(void) {
#if OL_ABI == 22
  CHECK(olInit());
#else
  CHECK(olInit(NULL));
#endif
  lane_t lane = {0};
  CHECK(olIterateDevices(note_device, &lane));
  if (!lane.gpu)
    fail("olIterateDevices", "there is no GPU");
  return lane;
}

static void find_simulator(void) {
  void *driver = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
  if (!driver || !(hold_queues = dlsym(driver, "hsa_sim_hold_queues")) ||
      !(read_counters = dlsym(driver, "hsa_sim_read_counters")))
    fail("the benchmark needs the simulated HSA runtime", dlerror());
}

static ol_symbol_handle_t load_kernel(ol_device_handle_t gpu, const char *path) {
  static char image[1 << 16];
  FILE *file = fopen(path, "rb");
  size_t size = file ? fread(image, 1, sizeof image, file) : 0;
  if (!file || !feof(file))
    fail(path, "cannot be read, or is over 64 KiB");
  fclose(file);
  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  CHECK(olCreateProgram(gpu, image, size, &program));
  CHECK(olGetSymbol(program, "scale", OL_SYMBOL_KIND_KERNEL, &kernel));
  return kernel;
}

typedef struct {
  const case_t *what;
  lane_t lane;
  long operations;
} job_t;

static job_t create_job(const case_t *what, lane_t lane) {
  CHECK(olCreateQueue(lane.gpu, &lane.queue));
  if (what->uses_second_queue)
    CHECK(olCreateQueue(lane.gpu, &lane.second_queue));
  CHECK(olMemAlloc(lane.gpu, OL_ALLOC_TYPE_DEVICE, 4096, &lane.buffer));
  return (job_t){what, lane, 0};
}

static void sync_lane(const lane_t *lane) {
  CHECK(olSyncQueue(lane->queue));
  if (lane->second_queue)
    CHECK(olSyncQueue(lane->second_queue));
}

static double rest_nanoseconds;

// This thread's processor time, without what it took to rest.
static double thread_nanoseconds(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * 1e9 + used.tv_nsec - rest_nanoseconds;
}

static void release_and_rest(void) {
  double before = thread_nanoseconds();
  hold_queues(false);
  usleep(REST_MICROSECONDS);
  double taken = thread_nanoseconds() - before;
  rest_nanoseconds += taken;
}

static void *run_job(void *data) {
  const job_t *job = data;
  pace_t pace = job->what->pace;
  for (long done = 0; done < job->operations; done += BATCH) {
    if (pace == BUSY || pace == RESTED)
      hold_queues(true);
    for (int i = 0; i < BATCH; i++)
      job->what->operation(&job->lane);
    if (pace == BUSY)
      hold_queues(false);
    if (pace == RESTED)
      release_and_rest();
    if (pace != UNSYNCED)
      sync_lane(&job->lane);
  }
  return NULL;
}

static void run_jobs(job_t *jobs, int count, long operations) {
  for (int i = 0; i < count; i++)
    jobs[i].operations = operations;
  if (jobs->what->pace != ONE_THREAD && jobs->what->pace != TWO_THREADS) {
    run_job(jobs);
    return;
  }
  pthread_t threads[count];
  for (int i = 0; i < count; i++) {
    int error = pthread_create(&threads[i], NULL, run_job, &jobs[i]);
    if (error)
      fail("pthread_create", strerror(error));
  }
  for (int i = 0; i < count; i++)
    pthread_join(threads[i], NULL);
}

static double resident_bytes(void) {
  double pages;
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || fscanf(file, "%*s %lf", &pages) != 1)
    fail("/proc/self/statm", "cannot be read");
  fclose(file);
  return pages * getpagesize();
}

typedef struct {
  double nanoseconds, packets, bytes, thread_nanoseconds;
} totals_t;

static totals_t read_totals(void) {
  hsa_sim_counters_t counters;
  struct timespec now;
  read_counters(&counters);
  double bytes = resident_bytes();
  double used = thread_nanoseconds();
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (totals_t){now.tv_sec * 1e9 + now.tv_nsec, counters.packets, bytes, used};
}

static void measure(const case_t *what, lane_t lane, long operations) {
  int count = what->pace == TWO_THREADS ? 2 : 1;
  job_t jobs[count];
  for (int i = 0; i < count; i++)
    jobs[i] = create_job(what, lane);
  // Memory that a warm-up took would be missing from the figure that this pace is for.
  if (what->pace != UNSYNCED)
    run_jobs(jobs, count, WARM_UP_OPERATIONS);

  totals_t before = read_totals();
  CALLGRIND_START_INSTRUMENTATION;
  run_jobs(jobs, count, operations);
  CALLGRIND_STOP_INSTRUMENTATION;
  totals_t after = read_totals();

  printf("%f %f %f %f\n", (after.nanoseconds - before.nanoseconds) / operations,
         (after.packets - before.packets) / operations / count,
         (after.bytes - before.bytes) / operations,
         (after.thread_nanoseconds - before.thread_nanoseconds) / operations);
  fflush(stdout);
}

int main(int argc, char **argv) {
  alarm(TIME_LIMIT_SECONDS);
  if (argc == 2 && strcmp(argv[1], "startup") == 0) {
    start_library();
    CHECK(olShutDown());
    return 0;
  }
  long operations = argc == 4 ? atol(argv[2]) : 0;
  if (operations <= 0 || operations % BATCH != 0)
    fail("usage", "bench startup, or bench CASE OPERATIONS IMAGE with a multiple of 100");
  const case_t *what = find_case(argv[1]);
  if (!what)
    fail(argv[1], "there is no such case");

  lane_t lane = start_library();
  find_simulator();
  lane.kernel = load_kernel(lane.gpu, argv[3]);
  measure(what, lane, operations);
  _exit(0); // Tearing down is not measured here, and is slow after a million unsynced launches.
}
