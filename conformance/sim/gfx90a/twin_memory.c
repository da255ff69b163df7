// Loads, stores and atomics of a watched dispatch. The watcher keeps the twins of global memory,
// and those of LDS and scratch are kept here.
#include "memory_operations.h"
#include "twin.h"

#include <stdlib.h>

enum { MOST_BYTES = 2 * 16 * LANES };

// The accesses of one instruction, side by side.
typedef struct batch {
  unsigned count, size;
  bool has_twins, has_local;
  location places[2 * LANES];
  uint64_t addresses[2 * LANES];
  unsigned char bytes[MOST_BYTES], twins[MOST_BYTES];
  gfx_origin origins[MOST_BYTES];
} batch;

// Null if there is none and none is wanted.
static twin_byte *local_twin(wave *w, location at, unsigned byte, bool is_wanted) {
  twin_bytes *all = at.space == IN_LDS ? w->lds_twins : &w->scratch_twins;
  uint64_t offset = at.address + byte;
  if (at.space == IN_SCRATCH)
    offset = at.lane_origin + offset / 4 * 4 * LANES + offset % 4;
  if (offset >= all->count && is_wanted) {
    all->bytes = gfx_resize(w, all->bytes, 2 * (offset + 1) * sizeof(twin_byte));
    memset(all->bytes + all->count, 0, (2 * (offset + 1) - all->count) * sizeof(twin_byte));
    all->count = 2 * (offset + 1);
  }
  return offset < all->count ? &all->bytes[offset] : NULL;
}

static void start_twins(batch *b) {
  if (!b->has_twins) {
    memcpy(b->twins, b->bytes, b->count * b->size);
    memset(b->origins, 0, b->count * b->size * sizeof(gfx_origin));
  }
  b->has_twins = true;
}

static gfx_accesses describe(const wave *w, batch *b, unsigned first, unsigned count) {
  unsigned at = first * b->size;
  return (gfx_accesses){w->current_pc, count,         b->size,         b->addresses + first,
                        b->bytes + at, b->twins + at, b->origins + at, b->has_twins};
}

static bool has_local_twins(const wave *w) { return w->lds_twins->count || w->scratch_twins.count; }

static void load_twins(wave *w, batch *b) {
  if (!b->has_local) {
    gfx_accesses all = describe(w, b, 0, b->count);
    w->launch->watcher->loaded(&all);
    b->has_twins = all.has_twins;
    return;
  }
  for (unsigned i = 0; i < b->count; i++) {
    if (b->places[i].space == IN_GLOBAL) {
      start_twins(b);
      gfx_accesses one = describe(w, b, i, 1);
      w->launch->watcher->loaded(&one);
      continue;
    }
    for (unsigned byte = 0, at = i * b->size; has_local_twins(w) && byte < b->size; byte++, at++) {
      const twin_byte *found = local_twin(w, b->places[i], byte, false);
      if (found && found->origin) {
        start_twins(b);
        b->twins[at] = found->value, b->origins[at] = found->origin;
      }
    }
  }
}

static void store_twins(wave *w, batch *b) {
  if (!b->has_local) {
    gfx_accesses all = describe(w, b, 0, b->count);
    return w->launch->watcher->stored(&all);
  }
  for (unsigned i = 0; i < b->count; i++) {
    if (b->places[i].space == IN_GLOBAL) {
      gfx_accesses one = describe(w, b, i, 1);
      w->launch->watcher->stored(&one);
      continue;
    }
    bool matters = b->has_twins || has_local_twins(w);
    for (unsigned byte = 0, at = i * b->size; matters && byte < b->size; byte++, at++) {
      gfx_origin origin = b->has_twins ? b->origins[at] : 0;
      twin_byte *kept = local_twin(w, b->places[i], byte, origin);
      if (kept)
        *kept = (twin_byte){origin, origin ? b->twins[at] : 0};
    }
  }
}

static void add_place(batch *b, location place) {
  b->has_local |= place.space != IN_GLOBAL;
  b->addresses[b->count] = place.address;
  b->places[b->count++] = place;
}

static gfx_origin first_origin(const gfx_origin *origins, unsigned count) {
  gfx_origin origin = 0;
  for (unsigned i = 0; i < count; i++)
    origin = origin & GFX_COMPUTED || !origins[i] ? origin : origins[i];
  return origin;
}

// What a register's twin holds, which is its own value unless that has an origin.
static gfx_origin read_twin(wave *w, const operand *from, unsigned dword, unsigned lane,
                            uint32_t *bits) {
  operand one = *from;
  one.index += dword, one.dwords = 1;
  gfx_origin origin = gfx_origin_of(w, &one, UINT64_C(1) << lane);
  if (origin)
    w->twin->wave.launch = w->launch;
  *bits = vector_register(origin ? &w->twin->wave : w, &one, 0)[lane];
  return origin;
}

static void load_scalars(wave *w, const instruction *in, batch *b) {
  b->size = 4 * in->dst.dwords;
  add_place(b, (location){.space = IN_GLOBAL, .address = gfx_scalar_address(w, in)});
  in->operation->execute(w, in);
  memcpy(b->bytes, &w->sgpr[in->dst.index], b->size);
  load_twins(w, b);
  gfx_clear_twins(w, &in->dst, 1);
  for (unsigned dword = 0; b->has_twins && dword < in->dst.dwords; dword++) {
    uint32_t bits;
    memcpy(&bits, b->twins + 4 * dword, 4);
    gfx_set_twin(w, &in->dst, dword, 0, bits, first_origin(b->origins + 4 * dword, 4));
  }
}

// Lays the lanes' values out as memory would hold them. Four bytes are written for a narrower value
// too, and the next lane's go over the rest.
static void copy_lanes(wave *w, const operand *from, unsigned shift, unsigned stride,
                       unsigned char *restrict to) {
  const uint32_t *restrict first = vector_register(w, from, 0);
  uint64_t lanes = active_lanes(w);
  if (lanes == UINT64_MAX && stride == 4 && from->dwords == 1) {
    memcpy(to, first, 4 * LANES);
  } else if (lanes == UINT64_MAX && stride == 8 && from->dwords == 2) {
    for (unsigned lane = 0; lane < LANES; lane++)
      memcpy(to + 8 * lane, &(uint64_t){first[lane] | (uint64_t)first[LANES + lane] << 32}, 8);
  } else {
    FOR_EACH_LANE(lane, lanes) {
      for (unsigned dword = 0; dword < from->dwords; dword++)
        memcpy(to + 4 * dword, &(uint32_t){first[dword * LANES + lane] >> shift}, 4);
      to += stride;
    }
  }
}

// `addresses` is null unless all are global.
static void execute(wave *w, const instruction *in, const uint64_t *addresses) {
  if (!addresses || !gfx_move_dwords(w, in, addresses))
    in->operation->execute(w, in);
}

static void load(wave *w, const instruction *in, batch *b, unsigned per_lane,
                 const uint64_t *addresses) {
  uint32_t traits = in->operation->traits;
  unsigned shift = traits & HIGH_HALF ? 16 : 0, size = per_lane * b->size, at = 0;
  bool keeps_half = traits & (LOW_HALF | HIGH_HALF);
  uint32_t old[LANES];
  gfx_origin old_origins[LANES];
  uint64_t lanes = active_lanes(w);
  FOR_EACH_LANE(lane, keeps_half ? lanes : 0) {
    old_origins[lane] = read_twin(w, &in->dst, 0, lane, &old[lane]);
  }
  execute(w, in, addresses);
  copy_lanes(w, &in->dst, shift, size, b->bytes);
  load_twins(w, b);
  gfx_clear_twins(w, &in->dst, lanes);
  if (keeps_half)
    start_twins(b);
  FOR_EACH_LANE(lane, b->has_twins ? lanes : 0) {
    uint32_t words[4] = {0};
    memcpy(words, b->twins + at, size);
    words[0] = gfx_widen_loaded(in, words[0], keeps_half ? old[lane] : 0);
    for (unsigned dword = 0; dword < in->dst.dwords; dword++) {
      gfx_origin origin = first_origin(b->origins + at + 4 * dword, size < 4 ? size : 4);
      if (words[dword] != vector_register(w, &in->dst, dword)[lane])
        gfx_set_twin(w, &in->dst, dword, lane, words[dword],
                     origin
                         ?: keeps_half ? old_origins[lane]
                                       : 0);
    }
    at += size;
  }
}

static void store(wave *w, const instruction *in, batch *b, unsigned per_lane,
                  const uint64_t *addresses) {
  unsigned shift = in->operation->traits & HIGH_HALF ? 16 : 0, at = 0;
  uint64_t lanes = active_lanes(w);
  execute(w, in, addresses);
  b->has_twins =
      gfx_origin_of(w, &in->src[DATA], lanes) || gfx_origin_of(w, &in->src[SECOND_DATA], lanes);
  // The two values of a DS store have whole dwords.
  for (unsigned i = 0; i < per_lane; i++)
    copy_lanes(w, &in->src[DATA + i], shift, per_lane * b->size, b->bytes + i * b->size);
  FOR_EACH_LANE(lane, b->has_twins ? lanes : 0) {
    for (const operand *data = &in->src[DATA]; data < &in->src[DATA + per_lane];
         data++, at += b->size)
      for (unsigned dword = 0, byte = at; dword < data->dwords; dword++) {
        uint32_t bits;
        gfx_origin origin = read_twin(w, data, dword, lane, &bits);
        for (unsigned i = 0; i < 4 && i < b->size; i++, byte++) {
          b->twins[byte] = bits >> shift >> 8 * i;
          b->origins[byte] = b->twins[byte] == b->bytes[byte] ? 0 : origin;
        }
      }
  }
  store_twins(w, b);
}

static value twin_value(wave *w, const operand *from, unsigned lane, value_type type,
                        gfx_origin *origin) {
  uint32_t words[2] = {0};
  for (unsigned dword = 0; from->kind != ABSENT && dword < from->dwords; dword++) {
    gfx_origin found = read_twin(w, from, dword, lane, &words[dword]);
    *origin = *origin ?: found;
  }
  return value_from_bits(words[0] | (uint64_t)words[1] << 32, type);
}

static void update(wave *w, const instruction *in, batch *b, unsigned lane, location place) {
  const operation *op = in->operation;
  value_type type = op->types[0];
  operand first, second;
  gfx_atomic_operands(in, &first, &second);
  gfx_origin origin = 0;
  value twin_b = twin_value(w, &first, lane, type, &origin),
        twin_c = twin_value(w, &second, lane, type, &origin);
  value real_b = value_from_bits(read_lane(w, &first, lane), type);
  value real_c = value_from_bits(read_lane(w, &second, lane), type);
  uint64_t old = gfx_update(w, place, op, real_b, real_c), twin_old = 0;

  b->count = 0, b->has_twins = b->has_local = false;
  add_place(b, place);
  memcpy(b->bytes, &old, sizeof old);
  load_twins(w, b);
  start_twins(b);
  memcpy(&twin_old, b->twins, b->size);
  gfx_origin loaded = first_origin(b->origins, b->size);
  if (in->dst.kind != ABSENT)
    write_lane(w, &in->dst, lane, old);
  for (unsigned dword = 0; in->dst.kind != ABSENT && dword < in->dst.dwords; dword++) {
    uint32_t bits = twin_old >> 32 * dword;
    gfx_set_twin(w, &in->dst, dword, lane, bits,
                 bits == (uint32_t)(old >> 32 * dword) ? 0 : loaded);
  }

  uint64_t real =
      value_to_bits(op->compute(value_from_bits(old, type), real_b, real_c, NULL), type);
  uint64_t bits =
      value_to_bits(op->compute(value_from_bits(twin_old, type), twin_b, twin_c, NULL), type);
  bool only_moves = strstr(op->name, "swap") || strstr(op->name, "_and") || strstr(op->name, "or");
  origin = (origin ?: loaded) | (only_moves ? 0 : GFX_COMPUTED);
  memcpy(b->bytes, &real, sizeof real), memcpy(b->twins, &bits, sizeof bits);
  for (unsigned byte = 0; byte < b->size; byte++)
    b->origins[byte] = b->bytes[byte] == b->twins[byte] ? 0 : origin;
  store_twins(w, b);
}

void gfx_access_watched(wave *w, const instruction *in) {
  uint64_t lanes = active_lanes(w);
  gfx_origin origin = gfx_origin_of(w, &in->src[ADDRESS], lanes) ?: gfx_origin_of(w, &in->src[BASE], 1)
                                                                 ?: gfx_origin_of(w, &in->src[SCALAR_OFFSET], 1);
  if (origin && (lanes || in->encoding == SMEM))
    gfx_diverge(w, origin, false);

  batch b;
  b.count = 0, b.has_twins = b.has_local = false;
  b.size = type_bits(in->operation->types[0]) / 8;
  if (in->encoding == SMEM)
    return load_scalars(w, in, &b);
  unsigned per_lane = 1;
  uint64_t addresses[LANES];
  bool is_global = !in->operation->compute && gfx_global_addresses(w, in, addresses);
  if (is_global && lanes == UINT64_MAX)
    memcpy(b.addresses, addresses, sizeof addresses), b.count = LANES;
  else
    FOR_EACH_LANE(lane, is_global ? lanes : 0) { b.addresses[b.count++] = addresses[lane]; }
  FOR_EACH_LANE(lane, is_global ? 0 : lanes) {
    location places[2];
    per_lane = gfx_locate_all(w, in, lane, places);
    if (in->operation->compute)
      update(w, in, &b, lane, places[0]);
    else
      for (unsigned i = 0; i < per_lane; i++)
        add_place(&b, places[i]);
  }
  if (lanes && !in->operation->compute)
    (in->operation->traits & LOADS ? load : store)(w, in, &b, per_lane,
                                                   is_global ? addresses : NULL);
}
