// Instructions that clang reaches through builtins, each beside its meaning in plain C.
#include "portable.h"

#define PAIR(type) type __attribute__((vector_size(2 * sizeof(type))))

#define PUT_PAIRWISE(type, builtin, reference)                                                     \
  {                                                                                                \
    PAIR(type) a = PUN(u32, PAIR(type), x), b = PUN(u32, PAIR(type), y);                           \
    PAIR(type)                                                                                     \
    result = EITHER(builtin(a, b), ((PAIR(type)){reference(a[0], b[0]), reference(a[1], b[1])}));  \
    PUT(PUN(PAIR(type), u32, result));                                                             \
  }
#define SIGNED_SUM(a, b) MIN(MAX(a + b, INT16_MIN), INT16_MAX)
#define UNSIGNED_DIFFERENCE(a, b) MAX(a - b, 0)

__attribute__((unused)) INLINE u32 reference_dot(u32 a, u32 b, u32 sum, int width, int is_signed) {
  for (int first = 0; first < 32; first += width) {
    u32 p = a << first, q = b << first, drop = 32 - width;
    sum += is_signed ? (u32)((i32)p >> drop) * ((i32)q >> drop) : (p >> drop) * (q >> drop);
  }
  return sum;
}

FUNCTION(integer_builtins) {
  u32 a = x, b = y, c = z;
  PUT_PAIRWISE(i16, __builtin_elementwise_max, MAX)
  PUT_PAIRWISE(u16, __builtin_elementwise_min, MIN)
  PUT_PAIRWISE(i16, __builtin_elementwise_add_sat, SIGNED_SUM)
  PUT_PAIRWISE(u16, __builtin_elementwise_sub_sat, UNSIGNED_DIFFERENCE)
  PUT_BUILTIN((u32)__builtin_amdgcn_sdot2((PAIR(i16))a, (PAIR(i16))b, c, 0),
              reference_dot(a, b, c, 16, 1));
  PUT_BUILTIN(__builtin_amdgcn_udot2((PAIR(u16))a, (PAIR(u16))b, c, 0),
              reference_dot(a, b, c, 16, 0));
  PUT_BUILTIN((u32)__builtin_amdgcn_sdot8(a, b, c, 0), reference_dot(a, b, c, 4, 1));
  PUT_BUILTIN(__builtin_amdgcn_udot8(a, b, c, 0), reference_dot(a, b, c, 4, 0));
  PUT_BUILTIN(__builtin_amdgcn_alignbyte(a, b, c % 4), (u32)((x << 32 | b) >> c % 4 * 8));
  PUT_BUILTIN(PUN(PAIR(u16), u32, __builtin_amdgcn_cvt_pk_u16(a, b)), MIN(a, 65535) | MIN(b, 65535)
                                                                                          << 16);
  PUT_BUILTIN(__builtin_amdgcn_sad_u16(a % 999, b % 999, c),
              c + MAX(a % 999, b % 999) - MIN(a % 999, b % 999));
}

// Arguments whose results are exact, since the hardware only approximates the rest.
FUNCTION(real_builtins) {
  int power = x % 16, quarter = y % 4;
  float real = (i16)z / 64.f;
  PUT_FLOAT(EITHER(__builtin_amdgcn_exp2f(power), 1 << power));
  PUT_FLOAT(EITHER(__builtin_amdgcn_logf(1 << power), power));
  PUT_FLOAT(EITHER(__builtin_amdgcn_rsqf(1 << 2 * power), 1.f / (1 << power)));
  PUT_FLOAT(EITHER(__builtin_amdgcn_sinf(quarter / 4.f), quarter % 2 * (2 - quarter)) + 2);
  PUT_FLOAT(EITHER(__builtin_amdgcn_cosf(quarter / 4.f), !(quarter % 2) * (1 - quarter)) + 2);
  PUT_FLOAT(EITHER(__builtin_amdgcn_fractf(real), real - __builtin_floorf(real)));
  PUT_DOUBLE(EITHER(__builtin_amdgcn_sqrt(power * power), power));
}

#define PUT_HALF_BUILTIN(name, ...)                                                                \
  PUT_HALF(EITHER(__builtin_##name##f16(__VA_ARGS__), __builtin_##name(__VA_ARGS__)))

FUNCTION(half_builtins) {
  _Float16 a = PUN(u16, _Float16, x), b = PUN(u16, _Float16, y), c = PUN(u16, _Float16, z);
  PUT_HALF_BUILTIN(floor, a), PUT_HALF_BUILTIN(ceil, b), PUT_HALF_BUILTIN(trunc, c);
  PUT_HALF_BUILTIN(rint, a), PUT_HALF_BUILTIN(sqrt, b), PUT_HALF_BUILTIN(fma, a, b, c);
  PUT_HALF_BUILTIN(ldexp, a, (i8)y), PUT_HALF(1 / c),
      PUT_HALF(__builtin_fmaf(a, b, PUN(u32, float, z)));
  if ((float)a * b * c > 0)
    PUT_HALF_BUILTIN(fmin, a, b), PUT_HALF_BUILTIN(fmax, b, c);
}

GROUP_VARIABLE(u32 wrapping_cells[100]);
GROUP_VARIABLE(double extreme_cells[100]);

#define WRAPPING_AND_EXTREMES(count, extreme)                                                      \
  *(count) = x % 5, *(extreme) = (i32)z;                                                           \
  EITHER(__builtin_amdgcn_atomic_inc32(count, y % 5, __ATOMIC_RELAXED, "agent"),                   \
         *(count) = *(count) < y % 5 ? *(count) + 1 : 0);                                          \
  PUT(*(count));                                                                                   \
  EITHER(__builtin_amdgcn_atomic_dec32(count, z % 5, __ATOMIC_RELAXED, "agent"),                   \
         *(count) = MIN(*(count) - 1, z % 5));                                                     \
  EITHER(__atomic_fetch_min(extreme, (double)(i32)x, __ATOMIC_RELAXED),                            \
         *(extreme) = MIN(*(extreme), (i32)x));                                                    \
  EITHER(__atomic_fetch_max(extreme, (double)(i32)y, __ATOMIC_RELAXED),                            \
         *(extreme) = MAX(*(extreme), (i32)y));                                                    \
  PUT(*(count)), PUT_DOUBLE(*(extreme))

FUNCTION(atomic_builtins) {
  u64 *cells = out + 100;
  WRAPPING_AND_EXTREMES(&wrapping_cells[local_id(0)], &extreme_cells[local_id(0)]);
  WRAPPING_AND_EXTREMES((u32 *)cells + 2, (double *)cells + 2);
}
