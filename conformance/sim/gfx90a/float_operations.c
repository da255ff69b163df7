// The vector unit's floating point. A double is wide enough that a sum, product, quotient or root
// of narrower operands still rounds correctly. What the hardware approximates is exact here.
#include "bits.h"
#include "vector_unit.h"

#include <float.h>
#include <math.h>

typedef struct float_format {
  value_type type;
  int precision;
  int least_normal_exponent;
  int division_scale; // the power of two that keeps a division's steps in range
  int large_quotient_exponent;
} float_format;

static const float_format f32 = {F32, 24, -126, 64, 96}, f64 = {F64, 53, -1022, 128, 768};

static double rounded(double real, value_type type) {
  return value_from_bits(value_to_bits(float_value(real), type), type).f;
}

// Scales `operand`, which is one of the other two, so that dividing them neither overflows nor
// loses bits to denormals. `rescale` tells v_div_fmas that the quotient changed.
static double scale_for_division(float_format format, double operand, double denominator,
                                 double numerator, bool *rescale) {
  *rescale = false;
  if (numerator == 0 || denominator == 0)
    return NAN;
  if (!isfinite(numerator) || !isfinite(denominator))
    return operand;
  double least = ldexp(1, format.least_normal_exponent);
  double up = ldexp(operand, format.division_scale), down = ldexp(operand, -format.division_scale);
  bool tiny_quotient = fabs(numerator / denominator) < least;
  if (ilogb(numerator) - ilogb(denominator) >= format.large_quotient_exponent) {
    *rescale = true;
    return operand == denominator ? up : operand;
  }
  if (fabs(denominator) < least)
    return up;
  *rescale = tiny_quotient;
  if (fabs(denominator) > 1 / least)
    return !tiny_quotient || operand == denominator ? down : operand;
  if (tiny_quotient)
    return operand == numerator ? up : operand;
  return ilogb(numerator) < format.least_normal_exponent + format.precision ? up : operand;
}

// The last step of a division, which also undoes the scaling.
static double finish_division(float_format format, double a, double b, double quotient,
                              bool rescale) {
  double sum = format.type == F32 ? fmaf(a, b, quotient) : fma(a, b, quotient);
  int scale = format.division_scale;
  if (!rescale || fabs(quotient) >= 1)
    return ldexp(sum, rescale ? scale : 0);
  // Scaling to a denormal rounds again; if that is a tie, what the first rounding lost decides.
  double dropped = sum - ldexp(rounded(ldexp(sum, -scale), format.type), scale);
  double tie = ldexp(1, format.least_normal_exponent - format.precision + scale);
  double lost = fma(a, b, quotient - sum);
  if (lost != 0 && fabs(dropped) == tie)
    sum = nextafter(sum, copysign(INFINITY, lost));
  return ldexp(sum, -scale);
}

// Supplies the sign, and the answers that the iteration cannot reach.
static double fix_up_division(double quotient, double denominator, double numerator) {
  double plain = numerator / denominator;
  if (!isfinite(numerator) || !isfinite(denominator) || denominator == 0 || plain == 0)
    return plain;
  return copysign(isnan(quotient) ? INFINITY : quotient, plain);
}

// Unlike fmin and fmax, these order the two zeros.
static double minimum(double a, double b) {
  return a == b && signbit(a) ? a : a < b || isnan(b) ? a : b;
}

static double maximum(double a, double b) { return -minimum(-a, -b); }

static double median(double a, double b, double c) {
  if (isnan(a) || isnan(b) || isnan(c))
    return minimum(minimum(a, b), c);
  return maximum(minimum(a, b), minimum(maximum(a, b), c));
}

static int64_t saturate(double real, double least, double most) {
  return isnan(real) ? 0 : (int64_t)GREATER(least, LESSER(real, most));
}

static double fraction(double real, int precision) {
  double part = real - floor(real), below_one = 1 - ldexp(1, -precision);
  return part > below_one ? below_one : part;
}

static int exponent_of(double real) { return isfinite(real) && real != 0 ? ilogb(real) + 1 : 0; }

static double flushed_f32(double real) {
  float narrow = real;
  return fabsf(narrow) < FLT_MIN ? copysignf(0, narrow) : narrow;
}

// The unfused multiply-add has no denormals, whatever the mode.
static double mad_f32(value a, value b, value c) {
  return flushed_f32(flushed_f32(flushed_f32(a.f) * flushed_f32(b.f)) + flushed_f32(c.f));
}

static double mad_f16(value a, value b, value c) { return rounded(a.f * b.f, F16) + c.f; }

static uint64_t half_toward_zero(value real) {
  return value_to_bits(real, F16) - (fabs(rounded(real.f, F16)) > fabs(real.f));
}

// The argument of the sine and cosine instructions is in turns.
static double radians(double turns) { return 2 * M_PI * remainder(turns, 1); }

#define EVERY_WIDTH(OP, n, precision)                                                              \
  OP(v_add_f##n, (F##n, F##n, F##n), 0, a.f + b.f)                                                 \
  OP(v_mul_f##n, (F##n, F##n, F##n), 0, (a.f * b.f))                                               \
  OP(v_min_f##n, (F##n, F##n, F##n), 0, minimum(a.f, b.f))                                         \
  OP(v_max_f##n, (F##n, F##n, F##n), 0, maximum(a.f, b.f))                                         \
  OP(v_trunc_f##n, (F##n, F##n), 0, trunc(a.f))                                                    \
  OP(v_ceil_f##n, (F##n, F##n), 0, ceil(a.f))                                                      \
  OP(v_floor_f##n, (F##n, F##n), 0, floor(a.f))                                                    \
  OP(v_rndne_f##n, (F##n, F##n), 0, nearbyint(a.f))                                                \
  OP(v_fract_f##n, (F##n, F##n), 0, fraction(a.f, precision))                                      \
  OP(v_rcp_f##n, (F##n, F##n), 0, 1 / a.f)                                                         \
  OP(v_sqrt_f##n, (F##n, F##n), 0, sqrt(a.f))                                                      \
  OP(v_rsq_f##n, (F##n, F##n), 0, 1 / sqrt(a.f))                                                   \
  OP(v_frexp_mant_f##n, (F##n, F##n), 0, ldexp(a.f, -exponent_of(a.f)))                            \
  OP(v_div_fixup_f##n, (F##n, F##n, F##n, F##n), n == 16 ? KEEPS_HALF : 0,                         \
     fix_up_division(a.f, b.f, c.f))

#define HALF_AND_SINGLE(OP, n, half)                                                               \
  OP(v_sub_f##n, (F##n, F##n, F##n), 0, a.f - b.f)                                                 \
  OP(v_subrev_f##n, (F##n, F##n, F##n), 0, b.f - a.f)                                              \
  OP(v_exp_f##n, (F##n, F##n), 0, exp2(a.f))                                                       \
  OP(v_log_f##n, (F##n, F##n), 0, log2(a.f))                                                       \
  OP(v_sin_f##n, (F##n, F##n), 0, sin(radians(a.f)))                                               \
  OP(v_cos_f##n, (F##n, F##n), 0, cos(radians(a.f)))                                               \
  OP(v_mad_f##n, (F##n, F##n, F##n, F##n), half, mad_f##n(a, b, c))                                \
  OP(v_mac_f##n, (F##n, F##n, F##n), half | ACCUMULATES, mad_f##n(a, b, c))                        \
  OP(v_madmk_f##n, (F##n, F##n, F##n), half | LITERAL_B, mad_f##n(a, b, c))                        \
  OP(v_madak_f##n, (F##n, F##n, F##n), half | LITERAL_C, mad_f##n(a, b, c))                        \
  OP(v_min3_f##n, (F##n, F##n, F##n, F##n), half, minimum(minimum(a.f, b.f), c.f))                 \
  OP(v_max3_f##n, (F##n, F##n, F##n, F##n), half, maximum(maximum(a.f, b.f), c.f))                 \
  OP(v_med3_f##n, (F##n, F##n, F##n, F##n), half, median(a.f, b.f, c.f))                           \
  OP(v_pk_add_f##n, (F##n, F##n, F##n), PACKED, a.f + b.f)                                         \
  OP(v_pk_mul_f##n, (F##n, F##n, F##n), PACKED, (a.f * b.f))

#define SINGLE_AND_DOUBLE(OP, n, fused)                                                            \
  OP(v_fma_f##n, (F##n, F##n, F##n, F##n), 0, fused(a.f, b.f, c.f))                                \
  OP(v_fmac_f##n, (F##n, F##n, F##n), ACCUMULATES, fused(a.f, b.f, c.f))                           \
  OP(v_ldexp_f##n, (F##n, F##n, I32), 0, ldexp(a.f, b.i))                                          \
  OP(v_frexp_exp_i32_f##n, (I32, F##n), 0, exponent_of(a.f))                                       \
  OP(v_div_scale_f##n, (F##n, F##n, F##n, F##n), MASK_OUT,                                         \
     scale_for_division(f##n, a.f, b.f, c.f, flag))                                                \
  OP(v_div_fmas_f##n, (F##n, F##n, F##n, F##n), READS_VCC,                                         \
     finish_division(f##n, a.f, b.f, c.f, *flag))                                                  \
  OP(v_cvt_f##n##_i32, (F##n, I32), 0, (double)a.i)                                                \
  OP(v_cvt_f##n##_u32, (F##n, U32), 0, (double)a.i)                                                \
  OP(v_cvt_i32_f##n, (I32, F##n), 0, saturate(a.f, INT32_MIN, INT32_MAX))                          \
  OP(v_cvt_u32_f##n, (U32, F##n), 0, saturate(a.f, 0, UINT32_MAX))

#define OPERATIONS(OP)                                                                             \
  EVERY_WIDTH(OP, 16, 11)                                                                          \
  EVERY_WIDTH(OP, 32, 24)                                                                          \
  EVERY_WIDTH(OP, 64, 53)                                                                          \
  HALF_AND_SINGLE(OP, 16, KEEPS_HALF)                                                              \
  HALF_AND_SINGLE(OP, 32, 0)                                                                       \
  SINGLE_AND_DOUBLE(OP, 32, fmaf)                                                                  \
  SINGLE_AND_DOUBLE(OP, 64, fma)                                                                   \
  OP(v_rcp_iflag_f32, (F32, F32), 0, 1 / a.f)                                                      \
  OP(v_mul_legacy_f32, (F32, F32, F32), 0, a.f == 0 || b.f == 0 ? 0 : a.f * b.f)                   \
  OP(v_fma_f16, (F16, F16, F16, F16), KEEPS_HALF, fma(a.f, b.f, c.f))                              \
  OP(v_fma_legacy_f16, (F16, F16, F16, F16), 0, fma(a.f, b.f, c.f))                                \
  OP(v_mad_legacy_f16, (F16, F16, F16, F16), 0, mad_f16(a, b, c))                                  \
  OP(v_div_fixup_legacy_f16, (F16, F16, F16, F16), 0, fix_up_division(a.f, b.f, c.f))              \
  OP(v_ldexp_f16, (F16, F16, I16), 0, ldexp(a.f, b.i))                                             \
  OP(v_frexp_exp_i16_f16, (I16, F16), 0, exponent_of(a.f))                                         \
  OP(v_pk_fma_f16, (F16, F16, F16, F16), PACKED, fma(a.f, b.f, c.f))                               \
  OP(v_pk_fma_f32, (F32, F32, F32, F32), PACKED, fmaf(a.f, b.f, c.f))                              \
  OP(v_pk_min_f16, (F16, F16, F16), PACKED, minimum(a.f, b.f))                                     \
  OP(v_pk_max_f16, (F16, F16, F16), PACKED, maximum(a.f, b.f))                                     \
  OP(v_fma_mix_f32, (F32, F32, F32, F32), MIXED, fmaf(a.f, b.f, c.f))                              \
  OP(v_fma_mixlo_f16, (F16, F32, F32, F32), MIXED | KEEPS_HALF, fmaf(a.f, b.f, c.f))               \
  OP(v_fma_mixhi_f16, (F16, F32, F32, F32), MIXED | KEEPS_HALF | HIGH_HALF, fmaf(a.f, b.f, c.f))   \
  OP(v_cvt_f16_f32, (F16, F32), 0, a.f)                                                            \
  OP(v_cvt_f32_f16, (F32, F16), 0, a.f)                                                            \
  OP(v_cvt_f32_f64, (F32, F64), 0, a.f)                                                            \
  OP(v_cvt_f64_f32, (F64, F32), 0, a.f)                                                            \
  OP(v_cvt_f16_i16, (F16, I16), 0, (double)a.i)                                                    \
  OP(v_cvt_f16_u16, (F16, U16), 0, (double)a.i)                                                    \
  OP(v_cvt_i16_f16, (I16, F16), 0, saturate(a.f, INT16_MIN, INT16_MAX))                            \
  OP(v_cvt_u16_f16, (U16, F16), 0, saturate(a.f, 0, UINT16_MAX))                                   \
  OP(v_cvt_flr_i32_f32, (I32, F32), 0, saturate(floor(a.f), INT32_MIN, INT32_MAX))                 \
  OP(v_cvt_rpi_i32_f32, (I32, F32), 0, saturate(floor(a.f + 0.5), INT32_MIN, INT32_MAX))           \
  OP(v_cvt_f32_ubyte0, (F32, U32), 0, (double)bit_field(a.u, 0, 8))                                \
  OP(v_cvt_f32_ubyte1, (F32, U32), 0, (double)bit_field(a.u, 8, 8))                                \
  OP(v_cvt_f32_ubyte2, (F32, U32), 0, (double)bit_field(a.u, 16, 8))                               \
  OP(v_cvt_f32_ubyte3, (F32, U32), 0, (double)bit_field(a.u, 24, 8))                               \
  OP(v_cvt_pkrtz_f16_f32, (U32, F32, F32), 0, half_toward_zero(a) | half_toward_zero(b) << 16)     \
  OP(v_pack_b32_f16, (U32, F16, F16), 0, value_to_bits(a, F16) | value_to_bits(b, F16) << 16)

OPERATIONS(DEFINE_VECTOR)

const operation gfx_float_operations[] = {OPERATIONS(VECTOR_ROW){0}};
