#include "vector_unit.h"

#include "bits.h"

#include <float.h>
#include <math.h>

// A run of bits within an operand.
typedef struct slice {
  unsigned first, width;
} slice;

static slice sdwa_slice(unsigned select) {
  if (select <= BYTE_3)
    return (slice){8 * select, 8};
  return select <= WORD_1 ? (slice){16 * (select - WORD_0), 16} : (slice){0, 32};
}

static double flushed(double real) { return fabs(real) < FLT_MIN ? copysign(0, real) : real; }

// `upper` and `negated` are passed apart from the instruction because a packed one has two sets.
static void read_operand(wave *w, const instruction *in, const operand *from, unsigned source,
                         bool upper, bool negated, unsigned count, value values[LANES]) {
  value_type type = from->type;
  unsigned width = type_bits(type);
  bool is_uniform = from->kind != VGPR && from->kind != AGPR;
  unsigned distinct = is_uniform ? 1 : count;
  for (unsigned lane = 0; lane < distinct; lane++)
    values[lane].u = read_lane(w, from, lane);

  slice part = {upper && width < 32 * from->dwords ? width : 0, width};
  if (in->is_sdwa && source < 2)
    part = sdwa_slice(in->src_select[source]);
  bool extends = in->sext >> source & 1;
  uint64_t sign = UINT64_C(1) << (width - 1);
  uint64_t cleared = in->abs >> source & 1 ? sign : 0, flipped = negated ? sign : 0;
  // Most operands are whole, plain, unsigned registers, and are ready as they are.
  if (is_uniform || type != U32 || from->dwords > 1 || in->is_sdwa || cleared || flipped)
    for (unsigned lane = 0; lane < distinct; lane++) {
      uint64_t bits = bit_field(values[lane].u, part.first, part.width);
      if (extends)
        bits = sign_extend(bits, part.width);
      values[lane] = value_from_bits((bits & ~cleared) ^ flipped, type);
    }
  if (type == F32 && !(w->mode & MODE_F32_DENORMAL_INPUTS))
    for (unsigned lane = 0; lane < distinct; lane++)
      values[lane].f = flushed(values[lane].f);
  for (unsigned lane = distinct; lane < count; lane++)
    values[lane] = values[0];
}

void gfx_gather(wave *w, const instruction *in, const operand *from, unsigned source,
                source_lanes *into) {
  bool is_wide = from->dwords > 1;
  uint32_t sign = UINT32_C(1) << 31;
  uint32_t kept = in->abs >> source & 1 ? ~sign : ~0u, flipped = in->neg >> source & 1 ? sign : 0;
  if (from->kind == VGPR || from->kind == AGPR) {
    into->low = vector_register(w, from, 0), into->high = into->low + LANES;
  } else {
    uint64_t bits = gfx_read_scalar(w, from);
    for (unsigned dword = 0; dword <= is_wide; dword++)
      for (unsigned lane = 0; lane < LANES; lane++)
        into->storage[dword][lane] = bits >> 32 * dword;
    into->low = into->storage[0], into->high = into->storage[1];
  }
  if (!~kept && !flipped)
    return;
  const uint32_t **top = is_wide ? &into->high : &into->low;
  for (unsigned lane = 0; lane < LANES; lane++)
    into->storage[is_wide][lane] = ((*top)[lane] & kept) ^ flipped;
  *top = into->storage[is_wide];
}

static unsigned lanes_through_last(uint64_t lanes) {
  return lanes ? LANES - __builtin_clzll(lanes) : 0;
}

void gfx_read_source(wave *w, const instruction *in, unsigned source, uint64_t lanes,
                     value values[LANES]) {
  read_operand(w, in, &in->src[source], source, in->op_sel >> source & 1, in->neg >> source & 1,
               lanes_through_last(lanes), values);
}

static value clamped(value result, value_type type) {
  if (is_float(type))
    return float_value(result.f > 0 ? LESSER(result.f, 1) : 0);
  unsigned width = type_bits(type);
  if (width == 64)
    return result;
  int64_t highest = low_mask(width - is_signed(type)), lowest = is_signed(type) ? -highest - 1 : 0;
  return integer_value(GREATER(lowest, LESSER(result.i, highest)));
}

static uint64_t result_bits(const wave *w, const instruction *in, value result) {
  static const double scales[] = {1, 2, 4, 0.5};
  value_type type = in->dst.type;
  if (in->output_scale && is_float(type))
    result.f *= scales[in->output_scale];
  if (in->clamp)
    result = clamped(result, type);
  if (type == F32 && !(w->mode & MODE_F32_DENORMAL_RESULTS))
    result.f = flushed((float)result.f);
  return value_to_bits(result, type);
}

// Computes the result of each lane, or one half of a packed result; returns the lanes written.
static uint64_t compute_lanes(wave *w, const instruction *in, unsigned upper, unsigned negated,
                              uint64_t results[LANES]) {
  static const value zeros[LANES];
  const operation *op = in->operation;
  uint64_t lanes = active_lanes(w), flags_in = 0, flags_out = 0;
  unsigned count = in->is_dpp ? LANES : lanes_through_last(lanes);
  value storage[3][LANES];
  const value *sources[3] = {zeros, zeros, zeros};
  for (unsigned i = 0; i < 3; i++) {
    const operand *from = i == 2 && op->traits & ACCUMULATES ? &in->dst : &in->src[i];
    if (i == 2 && op->traits & MASK_IN) {
      flags_in = gfx_read_scalar(w, from);
    } else if (from->kind != ABSENT) {
      read_operand(w, in, from, i, upper >> i & 1, negated >> i & 1, count, storage[i]);
      sources[i] = storage[i];
    }
  }
  if (op->traits & READS_VCC)
    flags_in = sgpr_pair(w, VCC);
  if (in->is_dpp)
    lanes = gfx_apply_dpp(w, in, storage[0]);
  FOR_EACH_LANE(lane, lanes) {
    bool flag = flags_in >> lane & 1;
    value result = op->compute(sources[0][lane], sources[1][lane], sources[2][lane], &flag);
    results[lane] = result_bits(w, in, result);
    flags_out |= (uint64_t)flag << lane;
  }
  gfx_write_scalar(w, &in->carry_out, flags_out);
  return lanes;
}

static uint32_t placed(uint32_t result, uint32_t old, slice part, unsigned unused) {
  uint32_t field = low_mask(part.width) << part.first;
  if (unused == UNUSED_SEXT)
    return (uint32_t)sign_extend(result, part.width) << part.first;
  return (result << part.first & field) | (unused == UNUSED_PRESERVE ? old & ~field : 0);
}

void gfx_execute_vector(wave *w, const instruction *in) {
  uint32_t traits = in->operation->traits;
  uint64_t results[LANES], upper_results[LANES];
  uint64_t lanes = compute_lanes(w, in, in->op_sel, in->neg, results);
  if (traits & PACKED) {
    compute_lanes(w, in, in->op_sel_hi, in->neg_hi, upper_results);
    FOR_EACH_LANE(lane, lanes) { results[lane] |= upper_results[lane] << type_bits(in->dst.type); }
  } else if (in->is_sdwa || traits & KEEPS_HALF) {
    bool upper = traits & HIGH_HALF || in->op_sel & 8;
    slice part = sdwa_slice(in->is_sdwa ? in->dst_select : upper ? WORD_1 : WORD_0);
    unsigned unused = in->is_sdwa ? in->dst_unused : UNUSED_PRESERVE;
    FOR_EACH_LANE(lane, lanes) {
      results[lane] = placed(results[lane], read_lane(w, &in->dst, lane), part, unused);
    }
  }
  FOR_EACH_LANE(lane, lanes) { write_lane(w, &in->dst, lane, results[lane]); }
}
