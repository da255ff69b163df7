#include "lateness.h"
#include "simulator.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_ROUNDS = 201, TOTAL_MICROSECONDS = 2000000 };

static _Atomic double released;

static void *release_after(void *microseconds) {
  usleep((long)microseconds);
  released = read_clock(CLOCK_MONOTONIC);
  hold_queues(false);
  return NULL;
}

void print_lateness(lane_t lane, long microseconds) {
  const case_t *warm_up = find_case("copy-64");
  equip_lane(&lane, warm_up);
  warm_up->operation(&lane);
  sync_lane(&lane);
  long rounds = TOTAL_MICROSECONDS / microseconds | 1;
  rounds = rounds < MOST_ROUNDS ? rounds : MOST_ROUNDS;
  double late[MOST_ROUNDS], used = -read_clock(CLOCK_THREAD_CPUTIME_ID);
  double began = read_clock(CLOCK_MONOTONIC);
  for (long round = 0; round < rounds; round++) {
    hold_queues(true);
    launch_on(&lane, lane.queue);
    pthread_t thread;
    // Lengths vary a little, so that none keeps in step with a library's pauses.
    long length = microseconds + microseconds / 10 * round / rounds;
    if (pthread_create(&thread, NULL, release_after, (void *)length))
      fail("pthread_create", "it failed");
    sync_lane(&lane);
    late[round] = read_clock(CLOCK_MONOTONIC) - released;
    pthread_join(thread, NULL);
  }
  used += read_clock(CLOCK_THREAD_CPUTIME_ID);
  printf("%f %f\n", median(late, rounds) / 1e3, used / (read_clock(CLOCK_MONOTONIC) - began));
}
