// Runs a wave's twin beside it. See watcher.h.
#pragma once

#include "address_spaces.h"

typedef struct twin {
  wave wave; // a register holds a value only where it has an origin
  gfx_origin scc_origin, sgpr_origins[SGPR_COUNT];
  uint64_t *differing_lanes; // for each vector register
  gfx_origin (*vgpr_origins)[LANES];
} twin;

// Takes the place of an operation's `execute` in a dispatch that is watched.
void gfx_execute_watched(wave *w, const instruction *in);
void gfx_access_watched(wave *w, const instruction *in);

// Makes one if the wave has none yet.
twin *gfx_twin_of(wave *w);
// Of the first of an operand's registers whose twin differs in one of `lanes`, or 0.
gfx_origin gfx_origin_of(const wave *w, const operand *where, uint64_t lanes);
// An origin of 0 takes the twin away.
void gfx_set_twin(wave *w, const operand *where, unsigned dword, unsigned lane, uint32_t bits,
                  gfx_origin origin);
void gfx_clear_twins(wave *w, const operand *where, uint64_t lanes);
// Tells the watcher, and forgets the wave's twin, which has nothing more to say.
void gfx_diverge(wave *w, gfx_origin origin, bool is_branch);
void gfx_free_twins(wave *w);
