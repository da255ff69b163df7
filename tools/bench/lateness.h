// How promptly a sync returns, and what it costs meanwhile.
#pragma once

#include "bench.h"

// For work that takes this long, prints the median microseconds from its release to the sync's
// return, and the share of a core that the waiting thread used.
void print_lateness(lane_t lane, long microseconds);
