#include "crowd.h"

#include <string.h>
#include <valgrind/callgrind.h>

enum { MAX_QUEUES = 64 };

static long event_count, allocation_count, queue_count;
static ol_queue_handle_t queues[MAX_QUEUES];

void choose_crowd(const char *kind, long size) {
  if (strcmp(kind, "events") == 0)
    event_count = size;
  else if (strcmp(kind, "allocations") == 0)
    allocation_count = size;
  else if (strcmp(kind, "queues") == 0 && size <= MAX_QUEUES)
    queue_count = size;
  else
    fail(kind, "a crowd is of events, allocations or at most 64 queues");
}

void gather_crowd(const lane_t *lane) {
  for (long i = 0; i < event_count; i++) {
    if (i % BATCH == 0)
      launch_on(lane, lane->queue);
    create_event(lane);
  }
  for (long i = 0; i < allocation_count; i++) {
    void *memory;
    CHECK(olMemAlloc(lane->gpu, OL_ALLOC_TYPE_DEVICE, 256, &memory));
  }
  for (long i = 0; i < queue_count; i++)
    CHECK(olCreateQueue(lane->gpu, &queues[i]));
  sync_lane(lane);
}

void start_crowd(const lane_t *lane) {
  CALLGRIND_TOGGLE_COLLECT;
  for (long i = 0; i < queue_count; i++)
    launch_on(lane, queues[i]);
  CALLGRIND_TOGGLE_COLLECT;
}

void sync_crowd(void) {
  CALLGRIND_TOGGLE_COLLECT;
  for (long i = 0; i < queue_count; i++)
    CHECK(olSyncQueue(queues[i]));
  CALLGRIND_TOGGLE_COLLECT;
}
