// Other objects that are alive while a case runs, to show how its cost grows with their number.
#pragma once

#include "bench.h"

// `kind` is `events`, `allocations` or `queues`. Without this call there is no crowd.
void choose_crowd(const char *kind, long size);
void gather_crowd(const lane_t *lane);

// Around each batch. Each queue of the crowd gets one launch, which callgrind does not count.
void start_crowd(const lane_t *lane);
void sync_crowd(void);
