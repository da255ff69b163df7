// Whether staging overlaps the transfer, seen without a clock.
#pragma once

#include "bench.h"

// Makes one large pageable copy. Returns the share of its mebibytes that the library started to
// read or write while the simulated HSA runtime had an unfinished transfer. Copying one piece after
// another would give 0.
double measure_overlap(const case_t *what, lane_t lane);
