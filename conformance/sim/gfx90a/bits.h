// Bit tricks that the scalar and the vector unit share. Searches answer -1 when they find nothing.
#pragma once

#include "value.h"

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

static inline int lowest_one(uint64_t bits) { return bits ? __builtin_ctzll(bits) : -1; }

static inline int leading_zeros(uint64_t bits, int width) {
  return bits ? __builtin_clzll(bits) - (64 - width) : -1;
}

static inline int leading_sign_bits(int64_t number, int width) {
  return leading_zeros(number < 0 ? ~number : number, width);
}

static inline uint64_t reverse_bits(uint64_t bits, unsigned width) {
  uint64_t reversed = 0;
  for (unsigned bit = 0; bit < width; bit++)
    reversed = reversed << 1 | (bits >> bit & 1);
  return reversed;
}

static inline int64_t signed_field(int64_t number, unsigned first, unsigned width) {
  return sign_extend(number >> first, LESSER(width, 64));
}
