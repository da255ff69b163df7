// Repeats one operation over a simulated driver and prints what each repetition cost.
// `cargo xtask bench` runs it, on LLVM's library and on ours.
#include "bench.h"
#include "busy_queues.h"
#include "crowd.h"
#include "lateness.h"
#include "simulator.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { WARM_UP_BATCHES = 20, REST_MICROSECONDS = 1000, TIME_LIMIT_SECONDS = 300 };

typedef struct {
  const case_t *what;
  lane_t lane;
  long operations;
} job_t;

static double rest_nanoseconds;

// This thread's processor time, without what it took to rest.
static double thread_nanoseconds(void) {
  return read_clock(CLOCK_THREAD_CPUTIME_ID) - rest_nanoseconds;
}

static void release_and_rest(void) {
  double before = thread_nanoseconds();
  hold_queues(false);
  usleep(REST_MICROSECONDS);
  double taken = thread_nanoseconds() - before;
  rest_nanoseconds += taken;
}

static void *run_job(void *data) {
  job_t *job = data;
  pace_t pace = job->what->pace;
  int batch = batch_size(job->what);
  for (long done = 0; done < job->operations; done += batch) {
    if (pace == BUSY || pace == RESTED)
      hold_queues(true);
    start_crowd(&job->lane);
    for (int i = 0; i < batch; i++)
      job->what->operation(&job->lane);
    if (pace == BUSY)
      hold_queues(false);
    if (pace == RESTED)
      release_and_rest();
    if (pace != UNSYNCED)
      sync_lane(&job->lane);
    sync_crowd();
  }
  return NULL;
}

// LLVM's library gives a thread a CUDA context when it copies, but not when it launches.
static void *run_thread(void *data) {
  const job_t *job = data;
  find_case("copy-64")->operation(&job->lane);
  return run_job(data);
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
    int error = pthread_create(&threads[i], NULL, run_thread, &jobs[i]);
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
  double nanoseconds, bytes, thread_nanoseconds, requests[REQUEST_KINDS];
} totals_t;

static totals_t read_totals(void) {
  totals_t totals;
  read_requests(totals.requests);
  totals.bytes = resident_bytes();
  totals.thread_nanoseconds = thread_nanoseconds();
  totals.nanoseconds = read_clock(CLOCK_MONOTONIC);
  return totals;
}

static void measure(const case_t *what, lane_t lane, long operations) {
  int count = what->pace == TWO_THREADS ? 2 : 1;
  job_t jobs[count];
  for (int i = 0; i < count; i++) {
    jobs[i] = (job_t){what, lane, 0};
    equip_lane(&jobs[i].lane, what);
  }
  gather_crowd(&jobs->lane);
  if (what->pace == AWAITED && RUNNING_ON_VALGRIND)
    run_only_in_waits(true);
  // Memory that a warm-up took would be missing from the figure that this pace is for.
  if (what->pace != UNSYNCED)
    run_jobs(jobs, count, what->pace == LARGE ? 1 : WARM_UP_BATCHES * BATCH);

  totals_t before = read_totals();
  CALLGRIND_START_INSTRUMENTATION;
  run_jobs(jobs, count, operations);
  CALLGRIND_STOP_INSTRUMENTATION;
  totals_t after = read_totals();

  printf("%f %f %f", (after.nanoseconds - before.nanoseconds) / operations,
         (after.bytes - before.bytes) / operations,
         (after.thread_nanoseconds - before.thread_nanoseconds) / operations);
  for (int i = 0; i < REQUEST_KINDS; i++)
    printf(" %f", (after.requests[i] - before.requests[i]) / operations / count);
  printf("\n");
  fflush(stdout);
}

static long count_sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;
}

// Prints the processor time and the wake-ups of all other threads, during one second without work.
static void measure_idling(lane_t lane) {
  static const char *const earlier_work[] = {"launch-sync", "copy-64", "host-function"};
  for (size_t i = 0; i < sizeof earlier_work / sizeof *earlier_work; i++) {
    const case_t *what = find_case(earlier_work[i]);
    equip_lane(&lane, what);
    run_job(&(job_t){what, lane, BATCH});
  }
  usleep(100 * REST_MICROSECONDS);
  double before = read_clock(CLOCK_PROCESS_CPUTIME_ID) - thread_nanoseconds();
  long sleeps = count_sleeps() + 1;
  sleep(1);
  double used = -thread_nanoseconds();
  used += read_clock(CLOCK_PROCESS_CPUTIME_ID) - before;
  printf("%f %ld\n", used > 0 ? used : 0, count_sleeps() - sleeps);
  fflush(stdout);
}

static _Noreturn void fail_with_usage(void) {
  fail("usage", "bench startup, bench idle IMAGE, bench downloads|frees COUNT IMAGE, bench "
                "lateness MICROSECONDS IMAGE, or bench CASE OPERATIONS IMAGE [CROWD SIZE], where "
                "OPERATIONS is a multiple of 100 except for large copies");
}

static lane_t start_on_simulator(const char *image) {
  lane_t lane = start_library(OL_PLATFORM_BACKEND_UNKNOWN);
  find_simulator();
  lane.kernel = load_kernel(lane.gpu, image);
  return lane;
}

int main(int argc, char **argv) {
  alarm(TIME_LIMIT_SECONDS);
  if (argc == 2 && strcmp(argv[1], "startup") == 0) {
    start_library(OL_PLATFORM_BACKEND_UNKNOWN);
    CHECK(olShutDown());
    return 0;
  }
  if (argc == 3 && strcmp(argv[1], "idle") == 0) {
    measure_idling(start_on_simulator(argv[2]));
    return 0;
  }
  if (argc != 4 && argc != 6)
    fail_with_usage();
  bool is_downloads = strcmp(argv[1], "downloads") == 0;
  if (is_downloads || strcmp(argv[1], "frees") == 0) {
    double (*figure)(lane_t, long) = is_downloads ? count_threads_for_downloads : time_frees;
    dprintf(STDOUT_FILENO, "%f\n", figure(start_on_simulator(argv[3]), atol(argv[2])));
    _exit(0);
  }
  if (strcmp(argv[1], "lateness") == 0 && atol(argv[2]) > 0) {
    print_lateness(start_on_simulator(argv[3]), atol(argv[2]));
    return 0;
  }
  const case_t *what = find_case(argv[1]);
  if (!what)
    fail(argv[1], "there is no such case");
  long operations = atol(argv[2]);
  if (operations <= 0 || operations % batch_size(what) != 0)
    fail_with_usage();
  if (argc == 6)
    choose_crowd(argv[4], atol(argv[5]));

  measure(what, start_on_simulator(argv[3]), operations);
  _exit(0); // Tearing down is not measured here, and is slow after a million unsynced launches.
}
