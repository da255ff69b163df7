// The three address spaces. An access outside them ends the dispatch with a memory fault.
#pragma once

#include "wave.h"

typedef enum address_space { IN_GLOBAL, IN_LDS, IN_SCRATCH } address_space;

typedef struct location {
  address_space space;
  uint64_t address;
  // Scratch interleaves the lanes a dword at a time. `address` is then the lane's own offset, and
  // this is where its offset 0 lies in the wave's scratch.
  uint64_t lane_origin;
} location;

void gfx_load(wave *w, location from, void *bytes, unsigned size);
void gfx_store(wave *w, location to, const void *bytes, unsigned size);
// Applies an atomic operation, and returns the bits that were there before.
uint64_t gfx_update(wave *w, location at, const operation *atomic, value b, value c);

// Whether the active lanes' global accesses are aligned and lie in one mapping. If so, their bytes
// are `displacement` from their addresses.
bool gfx_span(wave *w, const uint64_t addresses[LANES], unsigned size, bool writing,
              uintptr_t *displacement);

static inline void gfx_read_global(wave *w, uint64_t address, void *bytes, unsigned size) {
  gfx_load(w, (location){.space = IN_GLOBAL, .address = address}, bytes, size);
}
