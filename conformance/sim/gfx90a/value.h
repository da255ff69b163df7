// Operand types. Arithmetic sees every integer as 64 bits and every float as a double, so that one
// expression serves an operation whatever its width.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef enum value_type {
  NONE,
  U8,
  I8,
  U16,
  I16,
  F16,
  U32,
  I32,
  F32,
  U64,
  I64,
  F64,
  B96,
  B128,
  B256,
  B512,
} value_type;

typedef union value {
  uint64_t u;
  int64_t i;
  double f;
} value;

static inline unsigned type_bits(value_type type) {
  static const uint16_t bits[] = {0, 8, 8, 16, 16, 16, 32, 32, 32, 64, 64, 64, 96, 128, 256, 512};
  return bits[type];
}

static inline unsigned type_dwords(value_type type) { return (type_bits(type) + 31) / 32; }

static inline bool is_float(value_type type) { return type == F16 || type == F32 || type == F64; }

static inline bool is_signed(value_type type) {
  return type == I8 || type == I16 || type == I32 || type == I64;
}

static inline uint64_t low_mask(unsigned width) {
  return width >= 64 ? UINT64_MAX : (UINT64_C(1) << width) - 1;
}

static inline uint64_t bit_field(uint64_t bits, unsigned first, unsigned width) {
  return bits >> first & low_mask(width);
}

static inline int64_t sign_extend(uint64_t bits, unsigned width) {
  return width ? (int64_t)(bits << (64 - width)) >> (64 - width) : 0;
}

static inline value integer_value(uint64_t integer) { return (value){.u = integer}; }

static inline value float_value(double real) { return (value){.f = real}; }

typedef union half_pun {
  uint16_t bits;
  _Float16 real;
} half_pun;

typedef union float_pun {
  uint32_t bits;
  float real;
} float_pun;

static inline value value_from_bits(uint64_t bits, value_type type) {
  if (type == F16)
    return float_value((half_pun){.bits = (uint16_t)bits}.real);
  if (type == F32)
    return float_value((float_pun){.bits = (uint32_t)bits}.real);
  unsigned width = type_bits(type);
  return integer_value(is_signed(type) ? (uint64_t)sign_extend(bits, width)
                                       : bits & low_mask(width));
}

static inline uint64_t value_to_bits(value result, value_type type) {
  if (type == F16)
    return (half_pun){.real = (_Float16)result.f}.bits;
  if (type == F32)
    return (float_pun){.real = (float)result.f}.bits;
  return result.u & low_mask(type_bits(type));
}
