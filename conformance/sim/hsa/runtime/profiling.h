// The timestamps that packets and copies leave in their completion signals.
#pragma once

#include "base.h"
#include "signals.h"

void profiling_start(void);
bool copies_are_profiled(void);
void record_times(sim_signal *signal, timing kind, uint64_t start_ticks, uint64_t end_ticks);
