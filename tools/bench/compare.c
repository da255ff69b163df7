// Times cases through the library and, on an NVIDIA GPU, through the bare driver, taking turns in
// one process. It needs no simulator. For each case it prints the name, and then the nanoseconds
// per operation of each round: first the library's, and after a slash the driver's.
#include "bare_cuda.h"
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ROUNDS = 100, SECONDS_PER_CASE = 60 };
static const double ROUND_NANOSECONDS = 10e6;

static void run_batch(const case_t *what, const lane_t *lane, bare_operation_t *bare) {
  for (int i = 0; i < batch_size(what); i++)
    bare ? bare() : what->operation(lane);
  bare ? sync_bare_cuda(what->uses_second_queue) : sync_lane(lane);
}

// The first batch is not timed: it pays for whatever the other side's round has left cold.
static double time_round(const case_t *what, const lane_t *lane, bare_operation_t *bare) {
  if (bare)
    enter_bare_cuda();
  run_batch(what, lane, bare);
  long operations = 0;
  double started = read_clock(CLOCK_MONOTONIC), elapsed;
  do {
    run_batch(what, lane, bare);
    operations += batch_size(what);
    elapsed = read_clock(CLOCK_MONOTONIC) - started;
  } while (elapsed < ROUND_NANOSECONDS);
  if (bare)
    leave_bare_cuda();
  return elapsed / operations;
}

static void compare(const case_t *what, lane_t lane, bare_operation_t *bare, int rounds) {
  double bare_times[MAX_ROUNDS];
  // Otherwise each sync would also visit a queue that only an earlier case used.
  if (!what->uses_second_queue)
    lane.second_queue = NULL;
  printf("%s", what->name);
  for (int round = 0; round < rounds; round++) {
    printf(" %.1f", time_round(what, &lane, NULL));
    if (bare)
      bare_times[round] = time_round(what, &lane, bare);
  }
  printf(" /");
  for (int round = 0; bare && round < rounds; round++)
    printf(" %.1f", bare_times[round]);
  printf("\n");
  fflush(stdout);
}

int main(int argc, char **argv) {
  int rounds = argc > 4 ? atoi(argv[3]) : 0;
  bool is_cuda = rounds && strcmp(argv[1], "cuda") == 0;
  if (rounds < 1 || rounds > MAX_ROUNDS || !(is_cuda || strcmp(argv[1], "amdgpu") == 0))
    fail("usage", "compare cuda|amdgpu IMAGE ROUNDS CASE..., with 1 to 100 rounds");
  alarm(SECONDS_PER_CASE);
  lane_t lane = start_library(is_cuda ? OL_PLATFORM_BACKEND_CUDA : OL_PLATFORM_BACKEND_AMDGPU);
  lane.kernel = load_kernel(lane.gpu, argv[2]);
  if (is_cuda)
    start_bare_cuda(argv[2]);
  for (int i = 4; i < argc; i++) {
    const case_t *what = find_case(argv[i]);
    if (!what)
      fail(argv[i], "there is no such case");
    alarm(SECONDS_PER_CASE);
    equip_lane(&lane, what);
    compare(what, lane, is_cuda ? find_bare_cuda_case(what->name) : NULL, rounds);
  }
  _exit(0); // Nothing is torn down.
}
