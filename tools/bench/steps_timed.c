// Prints the median microseconds of a workload's step. The bundle runs it on a GPU.
#include "bench.h"
#include "steps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ROUNDS = 100, WARM_UP_STEPS = 3, TIME_LIMIT_SECONDS = 120 };
static const double ROUND_NANOSECONDS = 10e6;

void before_launches(void) {}
void after_launches(int count, int at_once) { (void)count, (void)at_once; }

int main(int argc, char **argv) {
  alarm(TIME_LIMIT_SECONDS);
  int rounds = argc == 4 ? atoi(argv[2]) : 0;
  if (rounds < 1 || rounds > MAX_ROUNDS)
    fail("usage", "steps WORKLOAD ROUNDS checked|unchecked, with 1 to 100 rounds");
  const workload_t *workload = start_workload(argv[1]);
  long steps = 0;
  for (; steps < WARM_UP_STEPS; steps++)
    workload->step();
  double times[MAX_ROUNDS];
  for (int round = 0; round < rounds; round++) {
    long before = steps;
    double started = read_clock(CLOCK_MONOTONIC), elapsed;
    do
      workload->step(), steps++;
    while ((elapsed = read_clock(CLOCK_MONOTONIC) - started) < ROUND_NANOSECONDS);
    times[round] = elapsed / (steps - before);
  }
  if (strcmp(argv[3], "checked") == 0 && !workload->is_right(steps))
    fail(argv[1], "the result is wrong");
  printf("%f\n", median(times, rounds) / 1e3);
  fflush(stdout);
  _exit(0); // Nothing is torn down.
}
