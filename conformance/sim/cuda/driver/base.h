// What every file of the driver needs. It must be included before any system header.
#pragma once

#include "basics.h"

// The library exports exactly those of its functions that these headers declare.
#pragma GCC visibility push(default)
#include "../cuda_sim.h"
#include <cuda.h>
#pragma GCC visibility pop

#include "report.h"
#include "settings.h"
#include "threads.h"

// Guarded by the model lock. `broken_rules` and `fallible_calls` are kept by report.c.
extern cuda_sim_counters_t counters;

#define TRY(call)                                                                                  \
  do {                                                                                             \
    CUresult tried = (call);                                                                       \
    REQUIRE(tried == CUDA_SUCCESS, tried);                                                         \
  } while (0)

#define REQUIRE_VALUE(condition) REQUIRE(condition, CUDA_ERROR_INVALID_VALUE)
#define MAY_FAIL() REQUIRE(!call_must_fail(), CUDA_ERROR_OUT_OF_MEMORY)

#define NOT_MODELLED(what, value)                                                                  \
  (broken_rule("%s: %s %#x is not modelled", __func__, what, (unsigned)(value)),                   \
   CUDA_ERROR_NOT_SUPPORTED)
#define REQUIRE_FLAGS(flags, modelled)                                                             \
  REQUIRE(!((flags) & ~(modelled)), NOT_MODELLED("flag", (flags) & ~(modelled)))

// Ends a function that has one output.
#define ANSWER(output, ...) return *(output) = (__VA_ARGS__), CUDA_SUCCESS
