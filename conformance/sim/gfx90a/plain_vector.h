// The quick way through a vector instruction that has whole registers and no modifier but a sign.
// It is inlined for each operation, so that the compiler sees the types and the expression.
#pragma once

#include "wave.h"

#define INLINED static inline __attribute__((always_inline))

typedef struct source_lanes {
  const uint32_t *low, *high;
  uint32_t storage[2][LANES];
} source_lanes;

// Points at the operand's registers, or at copies with the constant or the signs filled in.
void gfx_gather(wave *w, const instruction *in, const operand *from, unsigned source,
                source_lanes *into);

INLINED value lane_value(const source_lanes *from, unsigned lane, value_type type) {
  if (type == NONE)
    return integer_value(0);
  return value_from_bits(from->low[lane] | (type >= U64 ? (uint64_t)from->high[lane] << 32 : 0),
                         type);
}

INLINED bool is_whole(value_type type) { return type == NONE || (type >= U32 && type <= F64); }

INLINED bool has_plain_operands(const wave *w, const instruction *in, value_type a, value_type b) {
  const uint32_t denormals = MODE_F32_DENORMAL_INPUTS | MODE_F32_DENORMAL_RESULTS;
  return is_whole(a) && is_whole(b) &&
         !(in->is_sdwa | in->is_dpp | in->clamp | in->output_scale | in->op_sel | in->sext) &&
         (w->mode & denormals) == denormals && in->src[0].type == a &&
         (b == NONE || in->src[1].type == b);
}

// Returns false, having done nothing, if the instruction is not that simple.
INLINED bool execute_plainly(wave *w, const instruction *in, const uint8_t types[4],
                             uint32_t traits, value (*compute)(value, value, value, bool *)) {
  value_type result_type = types[0], c_type = traits & ACCUMULATES ? types[0] : types[3];
  const operand *third = traits & ACCUMULATES ? &in->dst : &in->src[2];
  if (traits & (PACKED | MIXED | KEEPS_HALF | LITERAL_B | LITERAL_C) || !is_whole(result_type) ||
      !is_whole(c_type) || !has_plain_operands(w, in, types[1], types[2]) ||
      (c_type != NONE && third->type != c_type))
    return false;
  source_lanes a, b, c;
  gfx_gather(w, in, &in->src[0], 0, &a);
  if (types[2] != NONE)
    gfx_gather(w, in, &in->src[1], 1, &b);
  if (c_type != NONE)
    gfx_gather(w, in, third, 2, &c);
  uint64_t lanes = active_lanes(w), flags_out = 0;
  uint64_t flags_in = traits & READS_VCC ? sgpr_pair(w, VCC)
                      : traits & MASK_IN ? gfx_read_scalar(w, &in->src[2])
                                         : 0;
  uint32_t low[LANES], high[LANES];
#define COMPUTE(lane)                                                                              \
  bool flag = flags_in >> lane & 1;                                                                \
  uint64_t bits =                                                                                  \
      value_to_bits(compute(lane_value(&a, lane, types[1]), lane_value(&b, lane, types[2]),        \
                            lane_value(&c, lane, c_type), &flag),                                  \
                    result_type);                                                                  \
  if (traits & MASK_OUT)                                                                           \
    flags_out |= (uint64_t)flag << lane;
  uint32_t *low_result = vector_register(w, &in->dst, 0), *high_result = low_result + LANES;
  if (lanes == UINT64_MAX) {
    for (unsigned lane = 0; lane < LANES; lane++) {
      COMPUTE(lane)
      low[lane] = bits, high[lane] = bits >> 32;
    }
    memcpy(low_result, low, sizeof low);
    if (result_type >= U64)
      memcpy(high_result, high, sizeof high);
  } else {
    FOR_EACH_LANE(lane, lanes) {
      COMPUTE(lane)
      low_result[lane] = bits;
      if (result_type >= U64)
        high_result[lane] = bits >> 32;
    }
  }
#undef COMPUTE
  if (traits & MASK_OUT)
    gfx_write_scalar(w, &in->carry_out, flags_out);
  return true;
}
