// The HSA headers, which must be included before any other system header.
#pragma once

#include "basics.h"

// A simulator exports exactly those of its functions that these headers declare.
#pragma GCC visibility push(default)
#include "hsa_sim.h"
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#pragma GCC visibility pop

// Guarded by the model lock. `broken_rules` and `fallible_calls` are kept by report.c.
extern hsa_sim_counters_t counters;
