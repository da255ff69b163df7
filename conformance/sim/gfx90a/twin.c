// A twin's registers. An instruction runs a second time only if one of its operands has a twin.
#include "twin.h"

#include <stdlib.h>

twin *gfx_twin_of(wave *w) {
  if (w->twin)
    return w->twin;
  size_t count = w->launch->vgpr_count, values = count * sizeof *w->vgpr;
  size_t size = sizeof(twin) + values + count * (sizeof(uint64_t) + sizeof(gfx_origin[LANES]));
  twin *t = gfx_resize(w, NULL, size);
  *t = (twin){.wave.vgpr = (void *)(t + 1)};
  t->differing_lanes = memset((char *)t->wave.vgpr + values, 0, count * sizeof(uint64_t));
  t->vgpr_origins = (void *)(t->differing_lanes + count);
  return w->twin = t;
}

void gfx_free_twins(wave *w) {
  free(w->twin);
  free(w->scratch_twins.bytes);
}

void gfx_diverge(wave *w, gfx_origin origin, bool is_branch) {
  w->launch->watcher->diverged(w->current_pc, origin, is_branch);
  free(w->twin);
  w->twin = NULL;
}

static bool is_vector(const operand *where) { return where->kind == VGPR || where->kind == AGPR; }

static unsigned number_of(const wave *w, const operand *where) {
  return where->index + (where->kind == AGPR ? w->launch->first_agpr : 0);
}

gfx_origin gfx_origin_of(const wave *w, const operand *where, uint64_t lanes) {
  const twin *t = w->twin;
  if (!t || (where->kind != SGPR && !is_vector(where)))
    return 0;
  if (where->kind == SGPR && where->index >= SGPR_COUNT)
    return where->index == SCC           ? t->scc_origin
           : where->index == VCC_IS_ZERO ? t->sgpr_origins[VCC] ?: t->sgpr_origins[VCC + 1]
                                         : 0;
  for (unsigned at = number_of(w, where), end = at + where->dwords; at < end; at++) {
    if (where->kind == SGPR && t->sgpr_origins[at])
      return t->sgpr_origins[at];
    if (where->kind != SGPR && t->differing_lanes[at] & lanes)
      return t->vgpr_origins[at][__builtin_ctzll(t->differing_lanes[at] & lanes)];
  }
  return 0;
}

void gfx_set_twin(wave *w, const operand *where, unsigned dword, unsigned lane, uint32_t bits,
                  gfx_origin origin) {
  twin *t = origin ? gfx_twin_of(w) : w->twin;
  unsigned at = number_of(w, where) + dword;
  if (t && where->kind == SGPR) {
    t->wave.sgpr[at] = bits;
    t->sgpr_origins[at] = origin;
  } else if (t) {
    t->wave.vgpr[at][lane] = bits;
    t->vgpr_origins[at][lane] = origin;
    t->differing_lanes[at] &= ~(UINT64_C(1) << lane);
    t->differing_lanes[at] |= (uint64_t)(origin != 0) << lane;
  }
}

void gfx_clear_twins(wave *w, const operand *where, uint64_t lanes) {
  for (unsigned at = number_of(w, where), end = at + where->dwords; w->twin && at < end; at++)
    if (where->kind == SGPR)
      w->twin->sgpr_origins[at] = 0;
    else if (is_vector(where))
      w->twin->differing_lanes[at] &= ~lanes;
}

// Setting a bit field, or putting a struct together, reads what nobody has written yet.
static bool only_moves_bits(const char *name) {
  static const char *const parts[] = {"mov",  "cndmask", "cselect", "_and",    "_or",   "bfi",
                                      "bfe",  "perm",    "pack",    "lane",    "align", "accvgpr",
                                      "swap", "swizzle", "lshl_b",  "lshlrev", "lshr",  "bitset"};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
    if (strstr(name, parts[i]))
      return true;
  return false;
}

// Of what the instruction may read without naming it.
static gfx_origin implicit_origin(const wave *w, const instruction *in) {
  const twin *t = w->twin;
  gfx_origin vcc = t->sgpr_origins[VCC] ?: t->sgpr_origins[VCC + 1];
  if (in->encoding > SOPP)
    return in->operation->traits & READS_VCC ? vcc : 0;
  if (in->encoding == SOPP && strstr(in->name, "vcc"))
    return vcc;
  return t->scc_origin;
}

static gfx_origin source_origin(const wave *w, const instruction *in, uint64_t lanes) {
  gfx_origin origin = 0;
  for (unsigned i = 0; i < SOURCE_COUNT && !origin; i++)
    origin = gfx_origin_of(w, &in->src[i], lanes);
  if (!origin && in->operation->traits & ACCUMULATES)
    origin = gfx_origin_of(w, &in->dst, lanes);
  return origin ?: implicit_origin(w, in);
}

static void fill_in(wave *w, const operand *where) {
  twin *t = w->twin;
  for (unsigned at = number_of(w, where), i = 0; is_vector(where) && i < where->dwords; i++, at++)
    if (t->differing_lanes[at]) {
      FOR_EACH_LANE(lane, ~t->differing_lanes[at]) { t->wave.vgpr[at][lane] = w->vgpr[at][lane]; }
    } else {
      memcpy(t->wave.vgpr[at], w->vgpr[at], sizeof *w->vgpr);
    }
}

// Gives the twin the wave's own values wherever it has none.
static void prepare(wave *w, const instruction *in) {
  twin *t = w->twin;
  wave *other = &t->wave;
  other->launch = w->launch, other->pc = w->pc, other->mode = w->mode;
  other->scc = t->scc_origin ? other->scc : w->scc;
  for (unsigned at = 0; at < SGPR_COUNT; at++)
    other->sgpr[at] = t->sgpr_origins[at] ? other->sgpr[at] : w->sgpr[at];
  for (unsigned i = 0; i < SOURCE_COUNT; i++)
    fill_in(w, &in->src[i]);
  fill_in(w, &in->dst);
}

static void note_result(wave *w, const operand *where, const gfx_origin origins[LANES + 1]) {
  twin *t = w->twin;
  for (unsigned at = number_of(w, where), i = 0; is_vector(where) && i < where->dwords; i++, at++) {
    uint64_t before = t->differing_lanes[at], after = 0;
    for (unsigned lane = 0; lane < LANES; lane++)
      after |= (uint64_t)(t->wave.vgpr[at][lane] != w->vgpr[at][lane]) << lane;
    FOR_EACH_LANE(lane, after) {
      if (origins[lane])
        t->vgpr_origins[at][lane] = origins[lane];
      else if (!(before >> lane & 1))
        t->vgpr_origins[at][lane] = origins[LANES];
    }
    t->differing_lanes[at] = after;
  }
}

// A selection has the origin of what it picks, or is computed if the twin picks the other value.
static void refine_selection(wave *w, const instruction *in, gfx_origin origins[LANES + 1]) {
  twin *t = w->twin;
  if (strstr(in->name, "cselect"))
    origins[LANES] = t->scc_origin ? t->scc_origin | GFX_COMPUTED
                                   : gfx_origin_of(w, &in->src[!w->scc], 1) ?: origins[LANES];
  if (!strstr(in->name, "cndmask"))
    return;
  uint64_t picks = gfx_read_scalar(w, &in->src[2]);
  uint64_t differing = picks ^ gfx_read_scalar(&t->wave, &in->src[2]);
  FOR_EACH_LANE(lane, active_lanes(w)) {
    origins[lane] = differing >> lane & 1
                        ? gfx_origin_of(w, &in->src[2], 1) | GFX_COMPUTED
                        : gfx_origin_of(w, &in->src[picks >> lane & 1], UINT64_C(1) << lane);
  }
}

void gfx_execute_watched(wave *w, const instruction *in) {
  if (in->operation->traits & IN_MEMORY)
    return gfx_access_watched(w, in);
  twin *t = w->twin;
  gfx_origin any = t ? source_origin(w, in, UINT64_MAX) : 0;
  bool overwrites_twin =
      t && (gfx_origin_of(w, &in->dst, UINT64_MAX) || gfx_origin_of(w, &in->carry_out, 1));
  // A clock would differ by itself.
  if (in->encoding == SMEM || (!any && !overwrites_twin)) {
    gfx_clear_twins(w, &in->dst, UINT64_MAX);
    return in->operation->execute(w, in);
  }

  // The last is for a value that has changed lanes.
  gfx_origin origins[LANES + 1] = {0},
                             computed = any && !only_moves_bits(in->name) ? GFX_COMPUTED : 0;
  uint64_t lanes = active_lanes(w);
  origins[LANES] = any ? (source_origin(w, in, lanes) ?: any) | computed
                       : gfx_origin_of(w, &in->dst, UINT64_MAX);
  FOR_EACH_LANE(lane, any && is_vector(&in->dst) ? lanes : 0) {
    gfx_origin origin = source_origin(w, in, UINT64_C(1) << lane);
    origins[lane] = origin ? origin | computed : 0;
  }
  prepare(w, in);
  refine_selection(w, in, origins);
  in->operation->execute(w, in);
  in->operation->execute(&t->wave, in);
  if (t->wave.pc != w->pc || active_lanes(&t->wave) != active_lanes(w))
    return gfx_diverge(w, origins[LANES], true);

  note_result(w, &in->dst, origins);
  if (!strcmp(in->name, "v_swap_b32"))
    note_result(w, &in->src[0], origins);
  for (unsigned at = 0; at < SGPR_COUNT; at++) {
    bool is_result = in->dst.kind == SGPR && at - in->dst.index < in->dst.dwords;
    if (t->wave.sgpr[at] == w->sgpr[at])
      t->sgpr_origins[at] = 0;
    else if (is_result || !t->sgpr_origins[at])
      t->sgpr_origins[at] = origins[LANES];
  }
  t->scc_origin = t->wave.scc == w->scc ? 0 : t->scc_origin ?: origins[LANES];
}
