// What many queues with unfinished work cost. That work never finishes.
#pragma once

#include "bench.h"

// The process's threads, while each queue has a small download to pageable memory.
double count_threads_for_downloads(lane_t lane, long queues);
// The processor nanoseconds of each free, for that many blocks beside that many queues.
double time_frees(lane_t lane, long count);
