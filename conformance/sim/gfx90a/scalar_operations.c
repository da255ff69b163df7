// The scalar unit's arithmetic, logic and comparisons.
#include "bits.h"
#include "wave.h"

static value read_source(wave *w, const operand *from) {
  return value_from_bits(gfx_read_scalar(w, from), from->type);
}

static void execute_scalar(wave *w, const instruction *in) {
  uint32_t traits = in->operation->traits;
  value a = read_source(w, &in->src[0]);
  value b = traits & SAVES_EXEC ? integer_value(active_lanes(w)) : read_source(w, &in->src[1]);
  value c = traits & ACCUMULATES ? read_source(w, &in->dst) : integer_value(0);
  uint64_t result = value_to_bits(in->operation->compute(a, b, c, &w->scc), in->dst.type);
  gfx_write_scalar(w, &in->dst, traits & SAVES_EXEC ? b.u : result);
  if (traits & SAVES_EXEC)
    set_sgpr_pair(w, EXEC, result);
  if (traits & (TESTS_RESULT | SAVES_EXEC))
    w->scc = result != 0;
}

static uint64_t noting_carry(uint64_t exact, bool *carry) {
  *carry = exact > UINT32_MAX;
  return exact;
}

static int64_t noting_overflow(int64_t exact, bool *overflow) {
  *overflow = exact != (int32_t)exact;
  return exact;
}

static int64_t magnitude(int32_t number) { return number < 0 ? -(int64_t)number : number; }

// The same logic exists for 32 bits, for 64, and applied to EXEC.
#define LOGIC(OP, name, expression)                                                                \
  OP(s_##name##_b32, (U32, U32, U32), TESTS_RESULT, expression)                                    \
  OP(s_##name##_b64, (U64, U64, U64), TESTS_RESULT, expression)                                    \
  OP(s_##name##_saveexec_b64, (U64, U64), SAVES_EXEC, expression)

#define COMPARISON(OP, name, relation)                                                             \
  OP(s_cmp_##name##_i32, (NONE, I32, I32), 0, *flag = a.i relation b.i)                            \
  OP(s_cmp_##name##_u32, (NONE, U32, U32), 0, *flag = a.u relation b.u)                            \
  OP(s_cmpk_##name##_i32, (NONE, I32, I32), 0, *flag = a.i relation b.i)                           \
  OP(s_cmpk_##name##_u32, (NONE, U32, U32), 0, *flag = a.u relation b.u)

#define BIT_OPERATIONS(OP, n)                                                                      \
  OP(s_mov_b##n, (U##n, U##n), 0, a.u)                                                             \
  OP(s_cmov_b##n, (U##n, U##n), ACCUMULATES, *flag ? a.u : c.u)                                    \
  OP(s_cselect_b##n, (U##n, U##n, U##n), 0, *flag ? a.u : b.u)                                     \
  OP(s_not_b##n, (U##n, U##n), TESTS_RESULT, ~a.u)                                                 \
  OP(s_lshl_b##n, (U##n, U##n, U32), TESTS_RESULT, a.u << b.u % n)                                 \
  OP(s_lshr_b##n, (U##n, U##n, U32), TESTS_RESULT, a.u >> b.u % n)                                 \
  OP(s_ashr_i##n, (I##n, I##n, U32), TESTS_RESULT, a.i >> b.u % n)                                 \
  OP(s_bfm_b##n, (U##n, U32, U32), 0, low_mask(a.u % n) << b.u % n)                                \
  OP(s_bfe_u##n, (U##n, U##n, U32), TESTS_RESULT, bit_field(a.u, b.u % n, b.u >> 16 & 127))        \
  OP(s_bfe_i##n, (I##n, I##n, U32), TESTS_RESULT, signed_field(a.i, b.u % n, b.u >> 16 & 127))     \
  OP(s_brev_b##n, (U##n, U##n), 0, reverse_bits(a.u, n))                                           \
  OP(s_bcnt0_i32_b##n, (U32, U##n), TESTS_RESULT, n - __builtin_popcountll(a.u))                   \
  OP(s_bcnt1_i32_b##n, (U32, U##n), TESTS_RESULT, __builtin_popcountll(a.u))                       \
  OP(s_ff0_i32_b##n, (U32, U##n), 0, lowest_one(a.u ^ low_mask(n)))                                \
  OP(s_ff1_i32_b##n, (U32, U##n), 0, lowest_one(a.u))                                              \
  OP(s_flbit_i32_b##n, (U32, U##n), 0, leading_zeros(a.u, n))                                      \
  OP(s_bitset0_b##n, (U##n, U32), ACCUMULATES, c.u & ~(UINT64_C(1) << a.u % n))                    \
  OP(s_bitset1_b##n, (U##n, U32), ACCUMULATES, c.u | UINT64_C(1) << a.u % n)                       \
  OP(s_bitcmp0_b##n, (NONE, U##n, U32), 0, *flag = !bit_field(a.u, b.u % n, 1))                    \
  OP(s_bitcmp1_b##n, (NONE, U##n, U32), 0, *flag = bit_field(a.u, b.u % n, 1))

#define OPERATIONS(OP)                                                                             \
  BIT_OPERATIONS(OP, 32)                                                                           \
  BIT_OPERATIONS(OP, 64)                                                                           \
  LOGIC(OP, and, (a.u & b.u))                                                                      \
  LOGIC(OP, or, a.u | b.u)                                                                         \
  LOGIC(OP, xor, a.u ^ b.u)                                                                        \
  LOGIC(OP, andn2, a.u & ~b.u)                                                                     \
  LOGIC(OP, orn2, a.u | ~b.u)                                                                      \
  LOGIC(OP, nand, ~(a.u & b.u))                                                                    \
  LOGIC(OP, nor, ~(a.u | b.u))                                                                     \
  LOGIC(OP, xnor, ~(a.u ^ b.u))                                                                    \
  OP(s_andn1_saveexec_b64, (U64, U64), SAVES_EXEC, (~a.u & b.u))                                   \
  OP(s_orn1_saveexec_b64, (U64, U64), SAVES_EXEC, ~a.u | b.u)                                      \
  COMPARISON(OP, eq, ==)                                                                           \
  COMPARISON(OP, lg, !=)                                                                           \
  COMPARISON(OP, gt, >)                                                                            \
  COMPARISON(OP, ge, >=)                                                                           \
  COMPARISON(OP, lt, <)                                                                            \
  COMPARISON(OP, le, <=)                                                                           \
  OP(s_cmp_eq_u64, (NONE, U64, U64), 0, *flag = a.u == b.u)                                        \
  OP(s_cmp_lg_u64, (NONE, U64, U64), 0, *flag = a.u != b.u)                                        \
  OP(s_add_u32, (U32, U32, U32), 0, noting_carry(a.u + b.u, flag))                                 \
  OP(s_sub_u32, (U32, U32, U32), 0, noting_carry(a.u - b.u, flag))                                 \
  OP(s_addc_u32, (U32, U32, U32), 0, noting_carry(a.u + b.u + *flag, flag))                        \
  OP(s_subb_u32, (U32, U32, U32), 0, noting_carry(a.u - b.u - *flag, flag))                        \
  OP(s_add_i32, (I32, I32, I32), 0, noting_overflow(a.i + b.i, flag))                              \
  OP(s_sub_i32, (I32, I32, I32), 0, noting_overflow(a.i - b.i, flag))                              \
  OP(s_lshl1_add_u32, (U32, U32, U32), 0, noting_carry((a.u << 1) + b.u, flag))                    \
  OP(s_lshl2_add_u32, (U32, U32, U32), 0, noting_carry((a.u << 2) + b.u, flag))                    \
  OP(s_lshl3_add_u32, (U32, U32, U32), 0, noting_carry((a.u << 3) + b.u, flag))                    \
  OP(s_lshl4_add_u32, (U32, U32, U32), 0, noting_carry((a.u << 4) + b.u, flag))                    \
  OP(s_min_i32, (I32, I32, I32), 0, (*flag = a.i < b.i) ? a.i : b.i)                               \
  OP(s_min_u32, (U32, U32, U32), 0, (*flag = a.u < b.u) ? a.u : b.u)                               \
  OP(s_max_i32, (I32, I32, I32), 0, (*flag = a.i > b.i) ? a.i : b.i)                               \
  OP(s_max_u32, (U32, U32, U32), 0, (*flag = a.u > b.u) ? a.u : b.u)                               \
  OP(s_mul_i32, (I32, I32, I32), 0, (a.i * b.i))                                                   \
  OP(s_mul_hi_u32, (U32, U32, U32), 0, (a.u * b.u) >> 32)                                          \
  OP(s_mul_hi_i32, (I32, I32, I32), 0, (a.i * b.i) >> 32)                                          \
  OP(s_abs_i32, (I32, I32), TESTS_RESULT, magnitude(a.i))                                          \
  OP(s_absdiff_i32, (I32, I32, I32), TESTS_RESULT, magnitude(a.i - b.i))                           \
  OP(s_flbit_i32, (I32, I32), 0, leading_sign_bits(a.i, 32))                                       \
  OP(s_flbit_i32_i64, (I32, I64), 0, leading_sign_bits(a.i, 64))                                   \
  OP(s_sext_i32_i8, (I32, U32), 0, sign_extend(a.u, 8))                                            \
  OP(s_sext_i32_i16, (I32, U32), 0, sign_extend(a.u, 16))                                          \
  OP(s_pack_ll_b32_b16, (U32, U32, U32), 0, (a.u & 0xffff) | b.u << 16)                            \
  OP(s_pack_lh_b32_b16, (U32, U32, U32), 0, (a.u & 0xffff) | (b.u & 0xffff0000))                   \
  OP(s_pack_hh_b32_b16, (U32, U32, U32), 0, a.u >> 16 | (b.u & 0xffff0000))                        \
  OP(s_movk_i32, (I32, I32), 0, a.i)                                                               \
  OP(s_cmovk_i32, (I32, I32), ACCUMULATES, *flag ? a.i : c.i)                                      \
  OP(s_addk_i32, (I32, I32), ACCUMULATES, noting_overflow(c.i + a.i, flag))                        \
  OP(s_mulk_i32, (I32, I32), ACCUMULATES, (c.i * a.i))

OPERATIONS(DEFINE_COMPUTE)

#define ROW(name, types, traits, expression) COMPUTED_BY(execute_scalar, name, types, traits)

const operation gfx_scalar_operations[] = {OPERATIONS(ROW){0}};
