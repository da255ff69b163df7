// Repeats one OpenMP construct, and prints the nanoseconds that each repetition
// took its thread. `cargo xtask bench openmp` runs it, on LLVM's libomptarget and on ours.
#include "openmp.h"
#include "simulator.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { MAX_THREADS = 2, BATCH = 100, TIME_LIMIT_SECONDS = 60 };
static const double WARM_UP_NANOSECONDS = 10e6;

static const case_t *what;
static int threads;
static double timed_nanoseconds;
static long live_mappings = LIVE_MAPPINGS, counted_operations;
static pthread_barrier_t barrier;

_Noreturn void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  _exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

// A fixed time, not a fixed count, keeps the threads overlapping from start to end.
// Returns the operations per nanosecond.
static double repeat_for(lane_t *lane, double nanoseconds) {
  long before = lane->done;
  double started = now(), elapsed;
  do {
    for (int i = 0; i < BATCH; i++, lane->done++)
      what->operation(lane);
    elapsed = now() - started;
  } while (elapsed < nanoseconds);
  return (lane->done - before) / elapsed;
}

// For callgrind, which needs a fixed count.
static void repeat(lane_t *lane, long operations) {
  for (long i = 0; i < operations; i++, lane->done++)
    what->operation(lane);
}

static void measure(double *rate) {
  lane_t lane = {.share = live_mappings / threads};
  size_t size = 2 * lane.share * sizeof(block_t);
  if (!(lane.blocks = aligned_alloc(_Alignof(block_t), size)))
    fail("aligned_alloc", "out of memory");
  memset(lane.blocks, 0, size);
  if (what->prepare)
    what->prepare(&lane);

  pthread_barrier_wait(&barrier);
  if (counted_operations) {
    if (ON_GPU)
      find_simulator();
    run_only_in_waits(true);
    repeat(&lane, BATCH);
    double before[REQUEST_KINDS], after[REQUEST_KINDS];
    read_requests(before);
    CALLGRIND_START_INSTRUMENTATION;
    repeat(&lane, counted_operations);
    CALLGRIND_STOP_INSTRUMENTATION;
    run_only_in_waits(false);
    read_requests(after);
    printf("%f\n", (after[0] - before[0]) / counted_operations);
  } else {
    repeat_for(&lane, WARM_UP_NANOSECONDS);
    *rate = repeat_for(&lane, timed_nanoseconds);
  }
  pthread_barrier_wait(&barrier);

  if (what->verify)
    what->verify(&lane);
}

static void *run_thread(void *rate) {
  require_device();
  if (what)
    measure(rate);
  return NULL;
}

// Maps and unmaps sections of one array, and prints the processor nanoseconds for each.
static void measure_sections(long count) {
  long *array = calloc(count, sizeof(block_t));
  REQUIRE(array);
  require_device();
  clock_t started = clock();
  for (long i = 0; i < count; i++) {
#pragma omp target enter data map(to : array[i * BLOCK_WORDS : BLOCK_WORDS])
  }
  for (long i = 0; i < count; i++) {
#pragma omp target exit data map(present, from : array[i * BLOCK_WORDS : BLOCK_WORDS])
  }
  printf("%f\n", 1e9 * (clock() - started) / CLOCKS_PER_SEC / count);
}

int main(int argc, char **argv) {
  alarm(TIME_LIMIT_SECONDS);
  if (argc == 3 && strcmp(argv[1], "sections") == 0) {
    measure_sections(atol(argv[2]));
    return 0;
  }
  bool is_startup = argc == 3 && strcmp(argv[1], "startup") == 0;
  threads = argc >= 3 ? atoi(argv[2]) : 0;
  timed_nanoseconds = argc == 4 ? atof(argv[3]) * 1e6 : 0;
  if (argc == 5 && strcmp(argv[2], "count") == 0)
    threads = 1, counted_operations = atol(argv[3]), live_mappings = atol(argv[4]);
  bool has_length = is_startup || timed_nanoseconds > 0 || counted_operations > 0;
  if (threads < 1 || threads > MAX_THREADS || !has_length || live_mappings < BATCH)
    fail("usage",
         "openmp startup THREADS, openmp sections COUNT, openmp CASE THREADS MILLISECONDS, or "
         "openmp CASE count OPERATIONS MAPPINGS; 1 or 2 threads, 100 mappings or more");
  if (!is_startup && !(what = find_openmp_case(argv[1])))
    fail(argv[1], "there is no such case");

  double rates[MAX_THREADS] = {0};
  pthread_t second;
  int error = pthread_barrier_init(&barrier, NULL, threads);
  if (!error && threads == 2)
    error = pthread_create(&second, NULL, run_thread, &rates[1]);
  if (error)
    fail("cannot start the threads", strerror(error));
  run_thread(&rates[0]);
  if (threads == 2)
    pthread_join(second, NULL);
  if (timed_nanoseconds > 0)
    printf("%f\n", threads / (rates[0] + rates[1]));
  return 0;
}
