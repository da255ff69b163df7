// Instructions that move data between lanes or registers, or depend on the lane's number.
#include "vector_unit.h"

enum { ROW = 16, NO_LANE = -1 };

static void read_first_lane(wave *w, const instruction *in) {
  uint64_t lanes = active_lanes(w);
  gfx_write_scalar(w, &in->dst, read_lane(w, &in->src[0], lanes ? __builtin_ctzll(lanes) : 0));
}

static void read_chosen_lane(wave *w, const instruction *in) {
  gfx_write_scalar(w, &in->dst, read_lane(w, &in->src[0], gfx_read_scalar(w, &in->src[1]) % LANES));
}

static void write_chosen_lane(wave *w, const instruction *in) {
  write_lane(w, &in->dst, gfx_read_scalar(w, &in->src[1]) % LANES, gfx_read_scalar(w, &in->src[0]));
}

static void count_lanes_below(wave *w, const instruction *in, unsigned first_lane) {
  FOR_EACH_LANE(lane, active_lanes(w)) {
    uint64_t mask = (uint64_t)(uint32_t)read_lane(w, &in->src[0], lane) << first_lane;
    write_lane(w, &in->dst, lane,
               __builtin_popcountll(mask & low_mask(lane)) + read_lane(w, &in->src[1], lane));
  }
}

static void count_low_lanes(wave *w, const instruction *in) { count_lanes_below(w, in, 0); }

static void count_high_lanes(wave *w, const instruction *in) { count_lanes_below(w, in, 32); }

static void swap_registers(wave *w, const instruction *in) {
  if (in->src[0].kind != VGPR)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s of a scalar", in->name);
  FOR_EACH_LANE(lane, active_lanes(w)) {
    uint64_t old = read_lane(w, &in->dst, lane);
    write_lane(w, &in->dst, lane, read_lane(w, &in->src[0], lane));
    write_lane(w, &in->src[0], lane, old);
  }
}

static void move_pair(wave *w, const instruction *in) {
  FOR_EACH_LANE(lane, active_lanes(w)) {
    uint64_t low = bit_field(read_lane(w, &in->src[0], lane), in->op_sel & 1 ? 32 : 0, 32);
    uint64_t high = bit_field(read_lane(w, &in->src[1], lane), in->op_sel & 2 ? 32 : 0, 32);
    write_lane(w, &in->dst, lane, high << 32 | low);
  }
}

static unsigned addressed_lane(wave *w, const instruction *in, unsigned lane) {
  return (read_lane(w, &in->src[ADDRESS], lane) + in->offset) / 4 % LANES;
}

static unsigned within_quad(unsigned lane, unsigned choices) {
  return (lane & ~3u) | bit_field(choices, 2 * (lane % 4), 2);
}

static unsigned swizzled_lane(wave *w, const instruction *in, unsigned lane) {
  unsigned pattern = in->offset;
  if (pattern >= 0xc000)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s in its rotate and FFT modes", in->name);
  if (pattern & 0x8000)
    return within_quad(lane, pattern);
  return ((lane & (pattern | 32)) | bit_field(pattern, 5, 5)) ^ bit_field(pattern, 10, 5);
}

// An inactive lane gives zero.
static void pull(wave *w, const instruction *in, const operand *data,
                 unsigned (*choose)(wave *, const instruction *, unsigned)) {
  uint32_t offered[LANES] = {0};
  FOR_EACH_LANE(lane, active_lanes(w)) { offered[lane] = read_lane(w, data, lane); }
  FOR_EACH_LANE(lane, active_lanes(w)) {
    write_lane(w, &in->dst, lane, offered[choose(w, in, lane)]);
  }
}

static void permute_backward(wave *w, const instruction *in) {
  pull(w, in, &in->src[DATA], addressed_lane);
}

static void swizzle(wave *w, const instruction *in) {
  pull(w, in, &in->src[ADDRESS], swizzled_lane);
}

static void permute_forward(wave *w, const instruction *in) {
  uint32_t received[LANES] = {0};
  FOR_EACH_LANE(lane, active_lanes(w)) {
    received[addressed_lane(w, in, lane)] = read_lane(w, &in->src[DATA], lane);
  }
  FOR_EACH_LANE(lane, active_lanes(w)) { write_lane(w, &in->dst, lane, received[lane]); }
}

static int dpp_source_lane(const wave *w, int control, int lane) {
  int column = lane % ROW, row_start = lane - column, amount = control % ROW;
  switch (control) {
  case 0x000 ... 0x0ff:
    return within_quad(lane, control);
  case 0x101 ... 0x10f: // row_shl
    return column + amount < ROW ? lane + amount : NO_LANE;
  case 0x111 ... 0x11f: // row_shr
    return column >= amount ? lane - amount : NO_LANE;
  case 0x121 ... 0x12f: // row_ror
    return row_start + (column + ROW - amount) % ROW;
  case 0x130: // wave_shl
    return lane + 1 < LANES ? lane + 1 : NO_LANE;
  case 0x134: // wave_rol
    return (lane + 1) % LANES;
  case 0x138: // wave_shr
    return lane ? lane - 1 : NO_LANE;
  case 0x13c: // wave_ror
    return (lane + LANES - 1) % LANES;
  case 0x140: // row_mirror
    return lane ^ 15;
  case 0x141: // row_half_mirror
    return lane ^ 7;
  case 0x142: // row_bcast:15
    return row_start ? row_start - 1 : NO_LANE;
  case 0x143: // row_bcast:31
    return lane >= 32 ? 31 : NO_LANE;
  case 0x150 ... 0x15f: // row_newbcast
    return row_start + amount;
  default:
    gfx_fail(w, GFX_NOT_MODELLED, 0, "dpp control 0x%x", control);
  }
}

uint64_t gfx_apply_dpp(wave *w, const instruction *in, value values[LANES]) {
  value offered[LANES];
  memcpy(offered, values, sizeof offered);
  uint64_t active = active_lanes(w), running = 0;
  FOR_EACH_LANE(lane, active) {
    int from = dpp_source_lane(w, in->dpp_control, lane);
    bool has_source = from != NO_LANE && active >> from & 1;
    bool is_enabled = in->dpp_rows >> lane / ROW & in->dpp_banks >> lane % ROW / 4 & 1;
    values[lane] = has_source ? offered[from] : integer_value(0);
    running |= (uint64_t)(is_enabled && (has_source || in->dpp_reads_zero)) << lane;
  }
  return running;
}

const operation gfx_lane_operations[] = {
    {"v_readfirstlane_b32", read_first_lane, {U32, U32}, SCALAR_DST, NULL},
    {"v_readlane_b32", read_chosen_lane, {U32, U32, U32}, SCALAR_DST, NULL},
    {"v_writelane_b32", write_chosen_lane, {U32, U32, U32}, 0, NULL},
    {"v_mbcnt_lo_u32_b32", count_low_lanes, {U32, U32, U32}, 0, NULL},
    {"v_mbcnt_hi_u32_b32", count_high_lanes, {U32, U32, U32}, 0, NULL},
    {"v_swap_b32", swap_registers, {U32, U32}, 0, NULL},
    {"v_pk_mov_b32", move_pair, {U32, U32, U32}, PACKED, NULL},
    {"ds_bpermute_b32", permute_backward, {U32}, LOADS | STORES, NULL},
    {"ds_permute_b32", permute_forward, {U32}, LOADS | STORES, NULL},
    {"ds_swizzle_b32", swizzle, {U32}, LOADS, NULL},
    {0},
};
