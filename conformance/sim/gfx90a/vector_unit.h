// Applies an operation to every active lane, with the modifiers of all the vector encodings.
#pragma once

#include "plain_vector.h"

void gfx_execute_vector(wave *w, const instruction *in);

// Reads one source, with its modifiers, in every lane up to the last of `lanes`.
void gfx_read_source(wave *w, const instruction *in, unsigned source, uint64_t lanes,
                     value values[LANES]);

// Moves the first source of a DPP instruction between lanes; returns the lanes that still run.
uint64_t gfx_apply_dpp(wave *w, const instruction *in, value values[LANES]);

#define DEFINE_VECTOR(name, types, traits, expression)                                             \
  DEFINE_COMPUTE(name, types, traits, expression)                                                  \
  static __attribute__((flatten)) void execute_##name(wave *w, const instruction *in) {            \
    if (!execute_plainly(w, in, (const uint8_t[4]){SPREAD types}, traits, compute_##name))         \
      gfx_execute_vector(w, in);                                                                   \
  }
#define VECTOR_ROW(name, types, traits, expression) COMPUTED_BY(execute_##name, name, types, traits)
