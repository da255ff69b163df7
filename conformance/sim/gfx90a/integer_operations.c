// The vector unit's moves and integer arithmetic. Narrow results are exact in 64 bits, which lets
// the clamp modifier saturate them.
#include "bits.h"
#include "vector_unit.h"

#define MEDIAN(a, b, c) GREATER(LESSER(a, b), LESSER(GREATER(a, b), c))

static uint64_t with_carry(uint64_t exact, bool *carry) {
  *carry = exact >> 32 != 0;
  return exact;
}

static uint64_t wide_sum(uint64_t a, uint64_t b, bool *carry) {
  *carry = a + b < a;
  return a + b;
}

// The flag is bit 64 of the exact sum.
static uint64_t signed_wide_sum(int64_t a, int64_t b, bool *negative) {
  *negative = (__int128)a + b < 0;
  return (uint64_t)a + (uint64_t)b;
}

static int64_t signed_product24(value a, value b) {
  return sign_extend(a.u, 24) * sign_extend(b.u, 24);
}

static uint64_t product24(value a, value b) { return (a.u & 0xffffff) * (b.u & 0xffffff); }

static uint64_t distance(uint64_t a, uint64_t b) { return a > b ? a - b : b - a; }

static uint64_t sum_of_distances(uint64_t a, uint64_t b, unsigned width) {
  uint64_t sum = 0;
  for (unsigned first = 0; first < 32; first += width)
    sum += distance(bit_field(a, first, width), bit_field(b, first, width));
  return sum;
}

static int64_t dot_product(uint64_t a, uint64_t b, unsigned width, bool with_sign) {
  int64_t sum = 0;
  for (unsigned first = 0; first < 32; first += width)
    sum += with_sign ? signed_field(a, first, width) * signed_field(b, first, width)
                     : (int64_t)(bit_field(a, first, width) * bit_field(b, first, width));
  return sum;
}

// Selectors 0 to 7 pick a byte, 8 to 11 spread the sign of a word, 12 is zero and the rest ones.
static uint32_t permute_bytes(uint64_t bytes, uint32_t selectors) {
  uint32_t result = 0;
  for (unsigned first = 0; first < 32; first += 8) {
    unsigned selector = bit_field(selectors, first, 8);
    uint32_t byte = selector < 8    ? bit_field(bytes, 8 * selector, 8)
                    : selector < 12 ? 0xff * bit_field(bytes, 16 * (selector - 8) + 15, 1)
                                    : 0xff * (selector > 12);
    result |= byte << first;
  }
  return result;
}

static uint32_t pack_saturated(int64_t low, int64_t high, int64_t least, int64_t most) {
  return (uint16_t)MEDIAN(low, least, most) | (uint32_t)MEDIAN(high, least, most) << 16;
}

#define ORDERING(OP, suffix, type, half)                                                           \
  OP(v_min_##suffix, (type, type, type), 0, LESSER(a.i, b.i))                                      \
  OP(v_max_##suffix, (type, type, type), 0, GREATER(a.i, b.i))                                     \
  OP(v_min3_##suffix, (type, type, type, type), half, LESSER(LESSER(a.i, b.i), c.i))               \
  OP(v_max3_##suffix, (type, type, type, type), half, GREATER(GREATER(a.i, b.i), c.i))             \
  OP(v_med3_##suffix, (type, type, type, type), half, MEDIAN(a.i, b.i, c.i))

#define SHIFTS(OP, prefix, n, count, traits)                                                       \
  OP(prefix##_lshlrev_b##n, (U##n, count, U##n), traits, b.u << a.u % n)                           \
  OP(prefix##_lshrrev_b##n, (U##n, count, U##n), traits, b.u >> a.u % n)                           \
  OP(prefix##_ashrrev_i##n, (I##n, count, I##n), traits, b.i >> a.u % n)

#define HALF_WORDS(OP, suffix, type, sum_traits)                                                   \
  OP(v_add_##suffix, (type, type, type), sum_traits, a.i + b.i)                                    \
  OP(v_sub_##suffix, (type, type, type), sum_traits, a.i - b.i)                                    \
  OP(v_mad_##suffix, (type, type, type, type), KEEPS_HALF, (a.i * b.i) + c.i)                      \
  OP(v_mad_legacy_##suffix, (type, type, type, type), 0, (a.i * b.i) + c.i)                        \
  OP(v_pk_add_##suffix, (type, type, type), PACKED, a.i + b.i)                                     \
  OP(v_pk_sub_##suffix, (type, type, type), PACKED, a.i - b.i)                                     \
  OP(v_pk_mad_##suffix, (type, type, type, type), PACKED, (a.i * b.i) + c.i)                       \
  OP(v_pk_min_##suffix, (type, type, type), PACKED, LESSER(a.i, b.i))                              \
  OP(v_pk_max_##suffix, (type, type, type), PACKED, GREATER(a.i, b.i))

#define DOT_PRODUCTS(OP, count, n)                                                                 \
  OP(v_dot##count##_u32_u##n, (U32, U32, U32, U32), 0, dot_product(a.u, b.u, n, false) + c.i)      \
  OP(v_dot##count##_i32_i##n, (I32, U32, U32, I32), 0, dot_product(a.u, b.u, n, true) + c.i)       \
  OP(v_dot##count##c_i32_i##n, (I32, U32, U32), ACCUMULATES, dot_product(a.u, b.u, n, true) + c.i)

#define OPERATIONS(OP)                                                                             \
  ORDERING(OP, i16, I16, KEEPS_HALF)                                                               \
  ORDERING(OP, u16, U16, KEEPS_HALF)                                                               \
  ORDERING(OP, i32, I32, 0)                                                                        \
  ORDERING(OP, u32, U32, 0)                                                                        \
  SHIFTS(OP, v, 16, U16, 0)                                                                        \
  SHIFTS(OP, v, 32, U32, 0)                                                                        \
  SHIFTS(OP, v, 64, U32, 0)                                                                        \
  SHIFTS(OP, v_pk, 16, U16, PACKED)                                                                \
  HALF_WORDS(OP, i16, I16, KEEPS_HALF)                                                             \
  HALF_WORDS(OP, u16, U16, 0)                                                                      \
  DOT_PRODUCTS(OP, 2, 16)                                                                          \
  DOT_PRODUCTS(OP, 4, 8)                                                                           \
  DOT_PRODUCTS(OP, 8, 4)                                                                           \
  OP(v_mov_b32, (U32, U32), 0, a.u)                                                                \
  OP(v_accvgpr_read_b32, (U32, U32), AGPR_SRC, a.u)                                                \
  OP(v_accvgpr_write_b32, (U32, U32), AGPR_DST, a.u)                                               \
  OP(v_accvgpr_mov_b32, (U32, U32), AGPR_SRC | AGPR_DST, a.u)                                      \
  OP(v_cndmask_b32, (U32, U32, U32), MASK_IN, *flag ? b.u : a.u)                                   \
  OP(v_add_u32, (U32, U32, U32), 0, a.u + b.u)                                                     \
  OP(v_sub_u32, (U32, U32, U32), 0, a.u - b.u)                                                     \
  OP(v_subrev_u32, (U32, U32, U32), 0, b.u - a.u)                                                  \
  OP(v_subrev_u16, (U16, U16, U16), 0, b.u - a.u)                                                  \
  OP(v_add_i32, (I32, I32, I32), 0, a.i + b.i)                                                     \
  OP(v_sub_i32, (I32, I32, I32), 0, a.i - b.i)                                                     \
  OP(v_add_co_u32, (U32, U32, U32), MASK_OUT, with_carry(a.u + b.u, flag))                         \
  OP(v_sub_co_u32, (U32, U32, U32), MASK_OUT, with_carry(a.u - b.u, flag))                         \
  OP(v_subrev_co_u32, (U32, U32, U32), MASK_OUT, with_carry(b.u - a.u, flag))                      \
  OP(v_addc_co_u32, (U32, U32, U32), MASK_IN | MASK_OUT, with_carry(a.u + b.u + *flag, flag))      \
  OP(v_subb_co_u32, (U32, U32, U32), MASK_IN | MASK_OUT, with_carry(a.u - b.u - *flag, flag))      \
  OP(v_subbrev_co_u32, (U32, U32, U32), MASK_IN | MASK_OUT, with_carry(b.u - a.u - *flag, flag))   \
  OP(v_add3_u32, (U32, U32, U32, U32), 0, a.u + b.u + c.u)                                         \
  OP(v_xad_u32, (U32, U32, U32, U32), 0, (a.u ^ b.u) + c.u)                                        \
  OP(v_lshl_add_u32, (U32, U32, U32, U32), 0, (a.u << b.u % 32) + c.u)                             \
  OP(v_add_lshl_u32, (U32, U32, U32, U32), 0, (a.u + b.u) << c.u % 32)                             \
  OP(v_mul_lo_u16, (U16, U16, U16), 0, (a.u * b.u))                                                \
  OP(v_pk_mul_lo_u16, (U16, U16, U16), PACKED, (a.u * b.u))                                        \
  OP(v_mul_lo_u32, (U32, U32, U32), 0, (a.u * b.u))                                                \
  OP(v_mul_hi_u32, (U32, U32, U32), 0, (a.u * b.u) >> 32)                                          \
  OP(v_mul_hi_i32, (I32, I32, I32), 0, (a.i * b.i) >> 32)                                          \
  OP(v_mul_u32_u24, (U32, U32, U32), 0, product24(a, b))                                           \
  OP(v_mul_i32_i24, (I32, U32, U32), 0, signed_product24(a, b))                                    \
  OP(v_mul_hi_u32_u24, (U32, U32, U32), 0, product24(a, b) >> 32)                                  \
  OP(v_mul_hi_i32_i24, (I32, U32, U32), 0, signed_product24(a, b) >> 32)                           \
  OP(v_mad_u32_u24, (U32, U32, U32, U32), 0, product24(a, b) + c.u)                                \
  OP(v_mad_i32_i24, (I32, U32, U32, I32), 0, signed_product24(a, b) + c.i)                         \
  OP(v_mad_u32_u16, (U32, U16, U16, U32), 0, (a.u * b.u) + c.u)                                    \
  OP(v_mad_i32_i16, (I32, I16, I16, I32), 0, (a.i * b.i) + c.i)                                    \
  OP(v_mad_u64_u32, (U64, U32, U32, U64), MASK_OUT, wide_sum(a.u *b.u, c.u, flag))                 \
  OP(v_mad_i64_i32, (I64, I32, I32, I64), MASK_OUT, signed_wide_sum(a.i *b.i, c.i, flag))          \
  OP(v_sad_u8, (U32, U32, U32, U32), 0, sum_of_distances(a.u, b.u, 8) + c.u)                       \
  OP(v_sad_u16, (U32, U32, U32, U32), 0, sum_of_distances(a.u, b.u, 16) + c.u)                     \
  OP(v_sad_u32, (U32, U32, U32, U32), 0, distance(a.u, b.u) + c.u)                                 \
  OP(v_not_b32, (U32, U32), 0, ~a.u)                                                               \
  OP(v_and_b32, (U32, U32, U32), 0, (a.u & b.u))                                                   \
  OP(v_or_b32, (U32, U32, U32), 0, a.u | b.u)                                                      \
  OP(v_xor_b32, (U32, U32, U32), 0, a.u ^ b.u)                                                     \
  OP(v_xnor_b32, (U32, U32, U32), 0, ~(a.u ^ b.u))                                                 \
  OP(v_or3_b32, (U32, U32, U32, U32), 0, a.u | b.u | c.u)                                          \
  OP(v_and_or_b32, (U32, U32, U32, U32), 0, (a.u & b.u) | c.u)                                     \
  OP(v_lshl_or_b32, (U32, U32, U32, U32), 0, a.u << b.u % 32 | c.u)                                \
  OP(v_bfi_b32, (U32, U32, U32, U32), 0, (a.u & b.u) | (~a.u & c.u))                               \
  OP(v_bfm_b32, (U32, U32, U32), 0, low_mask(a.u % 32) << b.u % 32)                                \
  OP(v_bfe_u32, (U32, U32, U32, U32), 0, bit_field(a.u, b.u % 32, c.u % 32))                       \
  OP(v_bfe_i32, (I32, I32, U32, U32), 0, signed_field(a.i, b.u % 32, c.u % 32))                    \
  OP(v_alignbit_b32, (U32, U32, U32, U32), 0, (a.u << 32 | b.u) >> c.u % 32)                       \
  OP(v_alignbyte_b32, (U32, U32, U32, U32), 0, (a.u << 32 | b.u) >> c.u % 4 * 8)                   \
  OP(v_perm_b32, (U32, U32, U32, U32), 0, permute_bytes(a.u << 32 | b.u, c.u))                     \
  OP(v_bfrev_b32, (U32, U32), 0, reverse_bits(a.u, 32))                                            \
  OP(v_bcnt_u32_b32, (U32, U32, U32), 0, __builtin_popcountll(a.u) + b.u)                          \
  OP(v_ffbl_b32, (U32, U32), 0, lowest_one(a.u))                                                   \
  OP(v_ffbh_u32, (U32, U32), 0, leading_zeros(a.u, 32))                                            \
  OP(v_ffbh_i32, (U32, I32), 0, leading_sign_bits(a.i, 32))                                        \
  OP(v_cvt_pk_u16_u32, (U32, U32, U32), 0, pack_saturated(a.i, b.i, 0, UINT16_MAX))                \
  OP(v_cvt_pk_i16_i32, (U32, I32, I32), 0, pack_saturated(a.i, b.i, INT16_MIN, INT16_MAX))

OPERATIONS(DEFINE_VECTOR)

const operation gfx_integer_operations[] = {OPERATIONS(VECTOR_ROW){0}};
