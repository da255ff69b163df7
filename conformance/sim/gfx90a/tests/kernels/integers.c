// Integer arithmetic of every width.
#include "portable.h"

#define ORDERED_OPERATIONS(type, n)                                                                \
  {                                                                                                \
    type a = x, b = y, c = z, divisor = b == 0 || b == (type) - 1 ? 3 : b, exact;                  \
    PUT((type)(a / divisor)), PUT((type)(a % divisor)), PUT(a / 7), PUT(a % 10), PUT(a / 16);      \
    PUT(a >> (z % n)), PUT(a >> 3);                                                                \
    PUT(a < b), PUT(a <= c), PUT(b > c), PUT(b >= 100), PUT(a == c), PUT(c != 1);                  \
    PUT(MIN(a, b)), PUT(MAX(a, c)), PUT(MIN(MIN(b, c), (type)(x >> 5))),                           \
        PUT(MAX(MAX(b, c), (type)(x >> 7)));                                                       \
    PUT(MIN(MAX(a, 3), 90)), PUT(a < b ? c : a);                                                   \
    PUT(__builtin_add_overflow(a, b, &exact)), PUT(exact);                                         \
    PUT(__builtin_sub_overflow(a, c, &exact)), PUT(exact);                                         \
    PUT(__builtin_mul_overflow(b, c, &exact)), PUT(exact);                                         \
    PUT(__builtin_add_overflow(b, c, &exact) ? (type) - 1 : exact);                                \
    PUT(a > c ? (type)((u64)a - c) : 0);                                                           \
  }

#define ARITHMETIC(n)                                                                              \
  FUNCTION(arithmetic##n) {                                                                        \
    ORDERED_OPERATIONS(u##n, n)                                                                    \
    ORDERED_OPERATIONS(i##n, n)                                                                    \
    u64 a = (u##n)x, b = (u##n)y, c = (u##n)z;                                                     \
    PUT((u##n)(a + b + c)), PUT((u##n)(a * b + c)), PUT((u##n)(5 - a)), PUT((u##n)(a * 1000));     \
    PUT((u##n)(a << c % n)), PUT((u##n)((a << 3) + b)), PUT((u##n)((a + c) << 2));                 \
    PUT((u##n)(a << c % n | a >> -c % n)), PUT((u##n)((i##n)a < 0 ? -a : a));                      \
    PUT((u##n)(a & ~b)), PUT((u##n)(b | ~c)), PUT((u##n) ~(a ^ c)), PUT((u##n) ~(a & c)),          \
        PUT((u##n) ~(a | b));                                                                      \
    PUT((a & b) | (~a & c)), PUT(a | b | c), PUT((b & c) | a), PUT((u##n)((a ^ b) + c));           \
  }

ARITHMETIC(8)
ARITHMETIC(16)
ARITHMETIC(32)
ARITHMETIC(64)

FUNCTION(bit_tricks) {
  u32 a = x, b = y, c = z;
  PUT(__builtin_popcount(a)), PUT(__builtin_popcountll(y)), PUT(__builtin_parity(c));
  PUT(a ? __builtin_clz(a) : -1), PUT(y ? __builtin_clzll(y) : 64), PUT(__builtin_clrsb(c));
  PUT(b ? __builtin_ctz(b) : 32), PUT(z ? __builtin_ctzll(z) : 64), PUT(__builtin_ffs(a));
  PUT(__builtin_bswap16(a)), PUT(__builtin_bswap32(b)), PUT(__builtin_bswap64(z));
  PUT(a >> 5 & 0x7ff), PUT((i32)(b << 7) >> 19), PUT(a >> b % 32 & ((1u << c % 32) - 1));
  PUT(((1u << a % 32) - 1) << b % 32), PUT(a | 1u << b % 32), PUT(x & ~(1ull << y % 64));
  PUT((i64)(x << 20) >> 41), PUT(a >> 9 & 1 ? b : c), PUT(x >> y % 64 & 1 ? y : z);
  PUT((a & 0xffff) | b << 16), PUT(a >> 16 | (b & 0xffff0000)),
      PUT((a & 0xff00) | b >> 24 | c << 24);
  PUT((a >> 8 & 0xff) + (b >> 16 & 0xff)), PUT((i8)(a >> 8) * (i16)(c >> 16)),
      PUT((u8)(a >> 16) < (u8)b);
  PUT(x + 0xfffffff0), PUT(y & 0x80000000), PUT((i64)z < -100000), PUT(z > 0x90000000),
      PUT(a & 1 ? -70000 : 0x80000001ll);
}

FUNCTION(wide_products) {
  u32 a = x, b = y;
  i32 a24 = (i32)(a << 8) >> 8, b24 = (i32)(b << 8) >> 8;
  PUT((u64)a * b + z), PUT((u64)((i64)(i32)a * (i32)b) + z), PUT((u64)a * (u32)z >> 32);
  PUT((u64)(a & 0xffffff) * (b >> 8)), PUT((i64)a24 * b24), PUT((u32)a24 * b24 + (u32)z);
  PUT((a >> 8) * (b >> 9) + (u32)z), PUT((unsigned __int128)x * y >> 64),
      PUT((__int128)(i64)x * (i64)z >> 64);
  unsigned __int128 sum = ((unsigned __int128)x << 64 | y) + ((unsigned __int128)z << 64 | x);
  PUT(sum >> 64), PUT(sum >> z % 128), PUT((sum - z) >> 64);
  u32 unsigned_dot = z, signed_dot = z;
  for (int first = 0; first < 32; first += 8) {
    unsigned_dot += (u8)(a >> first) * (u8)(b >> first);
    signed_dot += (i8)(a >> first) * (i8)(b >> first);
  }
  PUT(unsigned_dot), PUT(signed_dot), PUT((a > b ? a - b : b - a) + (u32)z);
}

#define VECTOR_OF(type) type __attribute__((vector_size(8)))

#define PACKED_INTEGERS(n)                                                                         \
  FUNCTION(packed##n) {                                                                            \
    typedef VECTOR_OF(u##n) lanes;                                                                 \
    typedef VECTOR_OF(i##n) signed_lanes;                                                          \
    lanes a = (lanes)x, b = (lanes)y, c = (lanes)z,                                                \
          less = (lanes)((signed_lanes)a < (signed_lanes)b), more = (lanes)(a > c);                \
    PUT(a + b), PUT(a - c), PUT(b * c), PUT(a * c + b), PUT(a + 3), PUT(b - 17), PUT(c * 200),     \
        PUT(-a);                                                                                   \
    PUT(a << c % n), PUT(a >> b % n), PUT((signed_lanes)a >> (signed_lanes)(c % n)), PUT(b >> 3);  \
    PUT((less & a) | (~less & b)), PUT((more & a) | (~more & c)), PUT(a / (b | 1));                \
    PUT(__builtin_shufflevector(a, b, 1, 0, 3, 2)[z % 4]), PUT(a + b[1]);                          \
  }

PACKED_INTEGERS(8)
PACKED_INTEGERS(16)

FUNCTION(divergent_loops) {
  u32 steps = 0;
  for (u64 n = x % 200 + 1; n != 1; steps++)
    n = n % 2 ? 3 * n + 1 : n / 2;
  PUT(steps);
  for (u32 i = 0; i < y % 9; i++) {
    if (z >> i & 1)
      continue;
    for (u32 j = i; j < 6; j++) {
      if ((x >> j & 7) == 0)
        break;
      switch ((y >> 3 * j) % 7) {
      case 0:
        steps += j;
        break;
      case 1:
        steps ^= x;
        break;
      case 2:
        PUT(i);
        break;
      case 5:
        return;
      default:
        steps *= 3;
      }
    }
    PUT(steps);
  }
}
