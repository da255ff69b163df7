// Repeats a workload's step for callgrind. For each step it prints the AQL packets, SDMA packets
// and ioctls, and the bytes of the program's data that the CPU copied.
#undef _FORTIFY_SOURCE
#include "simulator.h"
#include "steps.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { WARM_UP_STEPS = 10, STEPS = 20, TIME_LIMIT_SECONDS = 60 };

static _Atomic uint64_t copied_bytes;

void *checked_move(void *, const void *, size_t, size_t) __asm__("__memmove_chk");

// These two replace libc's in every library, which also keeps copying out of the instructions.
void *memmove(void *to, const void *from, size_t size) {
  if (is_program_data(to) || is_program_data(from))
    copied_bytes += size;
  return checked_move(to, from, size, SIZE_MAX);
}

void *memcpy(void *to, const void *from, size_t size) __attribute__((alias("memmove")));

static double earlier[REQUEST_KINDS];

// The first time, all the regions that can be in flight are, so that every queue is made then.
void before_launches(void) {
  read_requests(earlier);
  static int calls;
  hold_queues(calls++ == 0);
}

static void await_launches(int count, int most_milliseconds) {
  double now[REQUEST_KINDS];
  do
    usleep(2000), read_requests(now);
  while (now[0] < earlier[0] + count && (most_milliseconds -= 2) > 0);
}

// libomp spins in `taskwait`, which under Valgrind leaves the other threads next to no time.
void after_launches(int count, int at_once) {
  await_launches(at_once, 1000);
  hold_queues(false);
  await_launches(count, 2000);
  usleep(5000);
}

int main(int argc, char **argv) {
  alarm(TIME_LIMIT_SECONDS);
  if (argc != 2)
    fail("usage", "steps WORKLOAD");
  const workload_t *workload = start_workload(argv[1]);
  find_simulator();
  for (int i = 0; i < WARM_UP_STEPS; i++)
    workload->step();

  double before[REQUEST_KINDS], after[REQUEST_KINDS];
  read_requests(before);
  copied_bytes = 0;
  CALLGRIND_START_INSTRUMENTATION;
  for (int i = 0; i < STEPS; i++)
    workload->step();
  CALLGRIND_STOP_INSTRUMENTATION;
  read_requests(after);
  for (int i = 0; i < REQUEST_KINDS; i++)
    printf("%f ", (after[i] - before[i]) / STEPS);
  printf("%f %d\n", (double)copied_bytes / STEPS, STEPS);
  fflush(stdout);
  _exit(0);
}
