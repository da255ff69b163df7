// Seeded choices, and the junk that fresh registers and memory hold.
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t next_random(uint64_t *state) {
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  uint64_t mixed = (*state ^ *state >> 32) * UINT64_C(0x9e3779b97f4a7c15);
  return mixed ^ mixed >> 29;
}

// `size` is a multiple of 8. One addition a word keeps this off the profile of a tiny kernel.
static inline void fill_with_junk(uint64_t *state, void *bytes, size_t size) {
  uint64_t junk = next_random(state), step = next_random(state) | 1;
  for (size_t at = 0; at < size; at += sizeof junk, junk += step)
    memcpy((unsigned char *)bytes + at, &junk, sizeof junk);
}
