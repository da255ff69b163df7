// Vector comparisons, which give one bit for each lane.
#include "vector_unit.h"

// The low bits of a comparison's opcode are the set of relations that make it true.
enum { LESS = 1, EQUAL = 2, MORE = 4, UNORDERED = 8, COMPARE_WRITES_EXEC = 16 };
enum { CLASS_WRITES_EXEC = 1 };

#define ORDER(a, b) ((a) < (b) ? LESS : (a) == (b) ? EQUAL : (a) > (b) ? MORE : UNORDERED)

static bool relation_holds(const instruction *in, value a, value b) {
  value_type type = in->src[0].type;
  return in->opcode & (is_float(type)    ? ORDER(a.f, b.f)
                       : is_signed(type) ? ORDER(a.i, b.i)
                                         : ORDER(a.u, b.u));
}

// The classes are the two NaNs, then from minus infinity up to plus infinity.
static bool is_in_classes(const instruction *in, value real, value classes) {
  unsigned width = type_bits(in->src[0].type);
  unsigned fraction_width = width == 16 ? 10 : width == 32 ? 23 : 52;
  unsigned exponent_width = width - 1 - fraction_width;
  uint64_t fraction = bit_field(real.u, 0, fraction_width);
  uint64_t exponent = bit_field(real.u, fraction_width, exponent_width);
  bool is_finite = exponent != low_mask(exponent_width);
  if (!is_finite && fraction)
    return classes.u >> (fraction >> (fraction_width - 1)) & 1;
  unsigned steps_from_zero = !is_finite ? 3 : exponent ? 2 : fraction != 0;
  return classes.u >> (real.u >> (width - 1) ? 5 - steps_from_zero : 6 + steps_from_zero) & 1;
}

static inline void test_lanes(wave *w, const instruction *in, bool writes_exec,
                              bool (*test)(const instruction *, value, value)) {
  uint64_t lanes = active_lanes(w), passed = 0;
  if (in->is_dpp)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s with dpp", in->name);
  value a[LANES], b[LANES];
  gfx_read_source(w, in, 0, lanes, a);
  gfx_read_source(w, in, 1, lanes, b);
  FOR_EACH_LANE(lane, lanes) { passed |= (uint64_t)test(in, a[lane], b[lane]) << lane; }
  gfx_write_scalar(w, &in->dst, passed);
  if (writes_exec)
    set_sgpr_pair(w, EXEC, passed);
}

INLINED bool compare_plainly(wave *w, const instruction *in, value_type type) {
  if (in->opcode & COMPARE_WRITES_EXEC || !has_plain_operands(w, in, type, type))
    return false;
  source_lanes first, second;
  gfx_gather(w, in, &in->src[0], 0, &first);
  gfx_gather(w, in, &in->src[1], 1, &second);
  uint64_t passed = 0;
  unsigned relations = in->opcode;
  FOR_EACH_LANE(lane, active_lanes(w)) {
    value a = lane_value(&first, lane, type), b = lane_value(&second, lane, type);
    unsigned order = is_float(type)    ? ORDER(a.f, b.f)
                     : is_signed(type) ? ORDER(a.i, b.i)
                                       : ORDER(a.u, b.u);
    passed |= (uint64_t)((relations & order) != 0) << lane;
  }
  gfx_write_scalar(w, &in->dst, passed);
  return true;
}

static void compare(wave *w, const instruction *in) {
#define TRY_PLAINLY(wanted) (in->src[0].type == wanted && compare_plainly(w, in, wanted))
  if (!(TRY_PLAINLY(I32) || TRY_PLAINLY(U32) || TRY_PLAINLY(F32) || TRY_PLAINLY(I64) ||
        TRY_PLAINLY(U64) || TRY_PLAINLY(F64)))
    test_lanes(w, in, in->opcode & COMPARE_WRITES_EXEC, relation_holds);
}

static void classify(wave *w, const instruction *in) {
  // Widening to a double would quieten NaNs and hide denormals, so the source is read as bits.
  instruction raw = *in;
  raw.src[0].type = in->src[0].type == F16 ? U16 : in->src[0].type == F32 ? U32 : U64;
  test_lanes(w, &raw, in->opcode & CLASS_WRITES_EXEC, is_in_classes);
}

#define COMPARE(name, type) {"v_cmp_" name, compare, {U64, type, type}, SCALAR_DST, NULL}
#define CLASSIFY(name, type) {"v_cmp_class_" name, classify, {U64, type, U32}, SCALAR_DST, NULL}

const operation gfx_compare_operations[] = {
    COMPARE("i16", I16),
    COMPARE("u16", U16),
    COMPARE("f16", F16),
    COMPARE("i32", I32),
    COMPARE("u32", U32),
    COMPARE("f32", F32),
    COMPARE("i64", I64),
    COMPARE("u64", U64),
    COMPARE("f64", F64),
    CLASSIFY("f16", F16),
    CLASSIFY("f32", F32),
    CLASSIFY("f64", F64),
    {0},
};
