#include "busy_queues.h"
#include "simulator.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

static long count_threads(void) {
  long count = -2;
  DIR *tasks = opendir("/proc/self/task");
  while (readdir(tasks))
    count++;
  closedir(tasks);
  return count;
}

// Returns an event behind a kernel that never finishes.
static ol_event_handle_t hold_the_gpu(lane_t *lane) {
  equip_lane(lane, find_case("launch-busy"));
  hold_queues(true);
  launch_on(lane, lane->queue);
  return create_event(lane);
}

static ol_queue_handle_t queue_behind(const lane_t *lane, ol_event_handle_t event) {
  ol_queue_handle_t queue;
  CHECK(olCreateQueue(lane->gpu, &queue));
  CHECK(olWaitEvents(queue, &event, 1));
  return queue;
}

double count_threads_for_downloads(lane_t lane, long queues) {
  ol_event_handle_t event = hold_the_gpu(&lane);
  int *results = calloc(queues, sizeof *results);
  for (long i = 0; i < queues; i++)
    CHECK(olMemcpy(queue_behind(&lane, event), &results[i], lane.host, lane.buffer, lane.gpu, 4));
  sleep(1);
  return count_threads();
}

static void block(void *unused) {
  for ((void)unused;;)
    pause();
}

double time_frees(lane_t lane, long count) {
  hold_the_gpu(&lane);
  CHECK(olLaunchHostFunction(lane.queue, block, NULL));
  ol_event_handle_t event = create_event(&lane);
  void **blocks = calloc(count, sizeof *blocks);
  for (long i = 0; i < count; i++)
    CHECK(olMemAlloc(lane.gpu, OL_ALLOC_TYPE_DEVICE, 64, &blocks[i]));
  for (long i = 0; i < count; i++)
    launch_on(&lane, queue_behind(&lane, event));
  double started = read_clock(CLOCK_THREAD_CPUTIME_ID);
  for (long i = 0; i < count; i++)
    CHECK(olMemFree(blocks[i]));
  return (read_clock(CLOCK_THREAD_CPUTIME_ID) - started) / count;
}
