// Floating point of every width, bit for bit.
#include "portable.h"

// Zeros may come out of fmin and fmax with either sign, and signalling NaNs either way.
#define ORDINARY(real) ((real) == (real) && (real) != 0)

#define FLOAT_OPERATIONS(name, type, bits, PUT_RESULT, f)                                          \
  FUNCTION(name##_arithmetic) {                                                                    \
    type a = PUN(bits, type, x), b = PUN(bits, type, y), c = PUN(bits, type, z);                   \
    PUT_RESULT(a + b), PUT_RESULT(a - c), PUT_RESULT(b * c),                                       \
        PUT_RESULT(-a * __builtin_fabs##f(b));                                                     \
    PUT_RESULT(a * 4), PUT_RESULT((type)0.5 - b), PUT_RESULT(c * (type)3.25),                      \
        PUT_RESULT(a + (type)0.1);                                                                 \
    PUT_RESULT(__builtin_fma##f(a, b, c)), PUT_RESULT(__builtin_fma##f(-a, 10, c)),                \
        PUT_RESULT(__builtin_fma##f(b, c, 7));                                                     \
    PUT_RESULT(__builtin_floor##f(a)), PUT_RESULT(__builtin_ceil##f(b)),                           \
        PUT_RESULT(__builtin_trunc##f(c));                                                         \
    PUT_RESULT(__builtin_rint##f(a)), PUT_RESULT(__builtin_round##f(b)),                           \
        PUT_RESULT(__builtin_copysign##f(a, b));                                                   \
    PUT_RESULT(__builtin_ldexp##f(a, (i8)y)), PUT_RESULT(a < b ? -c : __builtin_fabs##f(a));       \
    PUT(a < b), PUT(a <= c), PUT(b > c), PUT(b >= 1), PUT(a == c), PUT(a != b), PUT(!(b < c)),     \
        PUT(!(a >= b));                                                                            \
    PUT(__builtin_isunordered(a, b)), PUT(__builtin_islessgreater(a, c)),                          \
        PUT(!!__builtin_isinf(a));                                                                 \
    PUT(__builtin_isnormal(b)), PUT(__builtin_isfinite(c)),                                        \
        PUT(__builtin_fpclassify(1, 2, 3, 4, 5, a));                                               \
    int exponent = 0;                                                                              \
    if (__builtin_isfinite(a))                                                                     \
      PUT_RESULT(__builtin_frexp##f(a, &exponent)), PUT(exponent);                                 \
    if (ORDINARY(a) && ORDINARY(b) && ORDINARY(c)) {                                               \
      PUT_RESULT(__builtin_fmin##f(a, b)),                                                         \
          PUT_RESULT(__builtin_fmax##f(__builtin_fmax##f(a, c), b));                               \
      PUT_RESULT(__builtin_fmin##f(__builtin_fmax##f(c, 0), 1)),                                   \
          PUT_RESULT(__builtin_fmin##f(__builtin_fmax##f(b, 2), 4));                               \
    }                                                                                              \
  }                                                                                                \
  FUNCTION(name##_division) {                                                                      \
    type a = PUN(bits, type, x), b = PUN(bits, type, y), c = PUN(bits, type, z);                   \
    PUT_RESULT(a / b), PUT_RESULT(b / c), PUT_RESULT(c / a), PUT_RESULT(b / a), PUT_RESULT(c / b), \
        PUT_RESULT(a / c);                                                                         \
    PUT_RESULT(1 / a), PUT_RESULT(b / 3), PUT_RESULT(c / c), PUT_RESULT(__builtin_sqrt##f(a)),     \
        PUT_RESULT(__builtin_sqrt##f(-b));                                                         \
  }                                                                                                \
  FUNCTION(name##_conversion) {                                                                    \
    type a = PUN(bits, type, x);                                                                   \
    PUT_RESULT((i8)y), PUT_RESULT((u8)y), PUT_RESULT((u8)(y >> 8)), PUT_RESULT((u8)(y >> 16)),     \
        PUT_RESULT((u32)y >> 24);                                                                  \
    PUT_RESULT((i16)y), PUT_RESULT((u16)z), PUT_RESULT((i32)y), PUT_RESULT((u32)z),                \
        PUT_RESULT((i64)y), PUT_RESULT(z);                                                         \
    PUT_FLOAT(a), PUT_DOUBLE(a), PUT_HALF(a);                                                      \
    if (a > -100 && a < 100)                                                                       \
      PUT((i8)a), PUT((i16) - a);                                                                  \
    if (a > -2e9 && a < 2e9)                                                                       \
      PUT((i32)a), PUT((u32)__builtin_fabs##f(a * 2));                                             \
    if (a > -9e18 && a < 9e18)                                                                     \
      PUT((i64)a), PUT((u64)__builtin_fabs##f(a * 2));                                             \
  }

FLOAT_OPERATIONS(float, float, u32, PUT_FLOAT, f)
FLOAT_OPERATIONS(double, double, u64, PUT_DOUBLE, )

FUNCTION(half_arithmetic) {
  _Float16 a = PUN(u16, _Float16, x), b = PUN(u16, _Float16, y >> 16), c = PUN(u16, _Float16, z);
  PUT_HALF(a + b), PUT_HALF(a - c), PUT_HALF(b * c), PUT_HALF(a / b), PUT_HALF(c * 2),
      PUT_HALF(b + 100);
  PUT(a < b), PUT(a >= c), PUT(b != c), PUT_FLOAT(a), PUT_DOUBLE(b), PUT_HALF((i16)y),
      PUT_HALF((u16)z);
  PUT_FLOAT(__builtin_fmaf(a, b, PUN(u32, float, z))),
      PUT_FLOAT(__builtin_fmaf(-c, 2, __builtin_fabsf(b)));
  if (a > -30000 && a < 30000)
    PUT((i16)a);
}

#define PACKED_REALS(name, type, PUT_RESULT, ...)                                                  \
  FUNCTION(packed_##name) {                                                                        \
    typedef type lanes __attribute__((vector_size(8)));                                            \
    lanes a = (lanes)x, b = (lanes)y, c = (lanes)z, swapped = c;                                   \
    swapped[0] = c[1], swapped[1] = c[0];                                                          \
    lanes results[] = {                                                                            \
        a + b,       a - c,        b * c, a * __builtin_shufflevector(b, b, __VA_ARGS__),          \
        swapped + a, -b * swapped, a * 2, b + 1,                                                   \
        c * 10,      a + 0};                                                                       \
    for (unsigned i = 0; i < sizeof results / sizeof *results; i++)                                \
      for (unsigned lane = 0; lane < sizeof a / sizeof a[0]; lane++)                               \
        PUT_RESULT(results[i][lane]);                                                              \
  }

PACKED_REALS(halves, _Float16, PUT_HALF, 1, 1, 2, 2)
PACKED_REALS(floats, float, PUT_FLOAT, 1, 1)

FUNCTION(paired_fma) {
  for (int first = 0; first < 64; first += 32)
    ((float *)out)[first / 32] =
        __builtin_fmaf((i32)(x >> first), (i32)(y >> first), (i32)(z >> first));
}

// The hardest divisors have all-ones fractions, and the hardest quotients need scaling.
FUNCTION(scaled_division) {
  float single = PUN(u32, float, x | 0x7fffff);
  double wide = PUN(u64, double, x | 0xfffffffffffff);
  for (int i = 0; i < 8; i++) {
    PUT_FLOAT(PUN(u32, float, (y + i * 31) << 23) / single);
    PUT_DOUBLE(PUN(u64, double, (y + i * 251) << 52) / wide);
    PUT_FLOAT(PUN(u32, float, z *(i + 1) & 0xffffff) / (1 + (u32)y % 99 / 7.f));
    PUT_DOUBLE(PUN(u64, double, z *(i + 1) & 0x1fffffffffffff) / (1 + (u32)y % 99 / 7.));
  }
}
