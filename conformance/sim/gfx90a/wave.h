// The state of a running dispatch and of its waves.
#pragma once

#include "gfx90a.h"
#include "operation.h"

#include <setjmp.h>

enum { LANES = 64, REMEMBERED_MAPPINGS = 8, REMEMBERED_INSTRUCTIONS = 1024 };

// Flat addresses whose high half is one of these reach LDS and scratch.
enum { SHARED_APERTURE = 0x10000, PRIVATE_APERTURE = 0x20000 };

// Bits of the MODE register.
enum {
  MODE_ROUNDING = 0xf,
  MODE_F32_DENORMAL_INPUTS = 1 << 4,
  MODE_F32_DENORMAL_RESULTS = 1 << 5,
  MODE_WIDE_DENORMALS = 3 << 6,
};

typedef struct launch {
  const gfx_machine *machine;
  const gfx_dispatch *dispatch;
  const gfx_watcher *watcher; // null unless it wants this dispatch
  gfx_outcome outcome;
  jmp_buf abandon;
  uint64_t random_state;
  unsigned vgpr_count; // the accumulation registers follow the ordinary ones, and are counted
  unsigned first_agpr;
  uint32_t lds_size;
  uint64_t wave_scratch_size;
  gfx_mapping mappings[REMEMBERED_MAPPINGS];
  unsigned mappings_found;
  uint64_t decoded_at[REMEMBERED_INSTRUCTIONS];
  instruction *decoded;
} launch;

typedef enum wave_state { RUNNING, YIELDING, AT_BARRIER, ENDED } wave_state;

typedef struct twin_byte {
  gfx_origin origin;
  unsigned char value;
} twin_byte;

// Grows as twins are stored.
typedef struct twin_bytes {
  twin_byte *bytes;
  size_t count;
} twin_bytes;

typedef struct wave {
  launch *launch;
  wave_state state;
  uint64_t pc; // of the next instruction
  uint64_t current_pc;
  bool scc;
  bool indexes_vgprs;
  uint32_t mode;
  uint32_t sgpr[SGPR_COUNT];
  uint32_t (*vgpr)[LANES];
  unsigned char *lds;
  uint64_t scratch_address;
  unsigned char *scratch; // grows as it is touched: most of a dynamic stack never is
  uint64_t scratch_allocated;
  struct twin *twin; // null until a watcher gives it one
  twin_bytes *lds_twins, scratch_twins;
} wave;

#define FOR_EACH_LANE(lane, mask)                                                                  \
  for (uint64_t rest_ = (mask), lane; rest_ && (lane = __builtin_ctzll(rest_), 1);                 \
       rest_ &= rest_ - 1)

static inline uint64_t sgpr_pair(const wave *w, unsigned index) {
  return w->sgpr[index] | (uint64_t)w->sgpr[index + 1] << 32;
}

static inline void set_sgpr_pair(wave *w, unsigned index, uint64_t bits) {
  w->sgpr[index] = (uint32_t)bits;
  w->sgpr[index + 1] = bits >> 32;
}

static inline uint64_t active_lanes(const wave *w) { return sgpr_pair(w, EXEC); }

// The lanes of one of a vector operand's registers.
static inline uint32_t *vector_register(const wave *w, const operand *where, unsigned dword) {
  return w->vgpr[where->index + dword + (where->kind == AGPR ? w->launch->first_agpr : 0)];
}

uint64_t gfx_read_special(wave *w, unsigned index);

// The value of a constant, or of one or two scalar registers; zero for an absent operand.
static inline uint64_t gfx_read_scalar(wave *w, const operand *from) {
  if (from->kind != SGPR)
    return from->constant;
  if (from->index < SGPR_COUNT)
    return from->dwords > 1 ? sgpr_pair(w, from->index) : w->sgpr[from->index];
  return gfx_read_special(w, from->index);
}

static inline void gfx_write_scalar(wave *w, const operand *to, uint64_t bits) {
  if (to->dwords == 2)
    set_sgpr_pair(w, to->index, bits);
  else if (to->dwords == 1)
    w->sgpr[to->index] = (uint32_t)bits;
}

static inline uint64_t read_lane(wave *w, const operand *from, unsigned lane) {
  if (from->kind != VGPR && from->kind != AGPR)
    return gfx_read_scalar(w, from);
  uint64_t high = from->dwords > 1 ? vector_register(w, from, 1)[lane] : 0;
  return high << 32 | vector_register(w, from, 0)[lane];
}

static inline void write_lane(wave *w, const operand *to, unsigned lane, uint64_t bits) {
  vector_register(w, to, 0)[lane] = (uint32_t)bits;
  if (to->dwords > 1)
    vector_register(w, to, 1)[lane] = bits >> 32;
}

void gfx_set_mode(wave *w, uint32_t mode);

// Runs until the wave yields, waits or ends, or for `budget` instructions.
void gfx_run_wave(wave *w, unsigned budget);

// Ends the whole dispatch.
_Noreturn void gfx_fail(const wave *w, gfx_status status, uint64_t address, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

// Like realloc, but ends the dispatch when the host has no memory left.
void *gfx_resize(const wave *w, void *block, size_t size);
