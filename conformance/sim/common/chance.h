// Seeded choices. Each queue and engine draws from a stream of its own.
#pragma once

#include "basics.h"

typedef struct chance {
  uint64_t state;
  uint64_t delays_drawn;
} chance;

// A stream that depends only on the SEED setting and the two arguments.
chance chance_for(const char *purpose, uint64_t index);
uint64_t chance_next(chance *stream);
uint64_t chance_below(chance *stream, uint64_t limit);
bool chance_one_in(chance *stream, uint64_t odds);

// Nanoseconds for which to put off a step: often none, and always none in benchmark mode.
uint64_t chance_delay(chance *stream);
