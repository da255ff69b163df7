// What an opcode does. Each unit lists its operations by mnemonic; opcodes.c gives them numbers.
#pragma once

#include "instruction.h"

struct wave;

enum operation_trait {
  // Scalar unit. The flag is SCC.
  TESTS_RESULT = 1 << 0, // SCC tells whether the result is nonzero
  SAVES_EXEC = 1 << 1,   // `b` is EXEC, which goes to the destination and takes the result
  // Vector unit. The flag is the lane's bit of a mask.
  MASK_IN = 1 << 2,
  MASK_OUT = 1 << 3,
  READS_VCC = 1 << 4,
  KEEPS_HALF = 1 << 5, // a 16-bit result leaves the other half of its register alone
  PACKED = 1 << 6,
  MIXED = 1 << 7, // op_sel_hi tells which sources are halves
  LITERAL_B = 1 << 8,
  LITERAL_C = 1 << 9,
  SCALAR_DST = 1 << 10,
  AGPR_DST = 1 << 11,
  AGPR_SRC = 1 << 12,
  // Either unit.
  ACCUMULATES = 1 << 13, // `c` is the destination's old value
  // Memory. An atomic has a `compute` of the old value `a` and the data `b` and `c`.
  LOADS = 1 << 14,
  STORES = 1 << 15,
  TWO_VALUES = 1 << 16,
  TWO_ADDRESSES = 1 << 17,
  STRIDE_64 = 1 << 18,
  LOW_HALF = 1 << 19,
  HIGH_HALF = 1 << 20,
  IN_MEMORY = 1 << 21, // unlike the DS instructions that only move data between lanes
};

typedef struct operation {
  const char *name;
  void (*execute)(struct wave *, const instruction *);
  uint8_t types[4]; // the result, or what lies in memory; then the sources
  uint32_t traits;
  value (*compute)(value a, value b, value c, bool *flag);
} operation;

// A list of OP(name, (types), traits, expression) is expanded twice: with DEFINE_COMPUTE, and
// with COMPUTED_BY for the rows of its table.
#define DEFINE_COMPUTE(name, types, traits, expression)                                            \
  static inline value compute_##name(value a, value b, value c, bool *flag) {                      \
    (void)a, (void)b, (void)c, (void)flag;                                                         \
    __auto_type result = (expression);                                                             \
    return _Generic(result, float: float_value, double: float_value, default: integer_value)(      \
        result);                                                                                   \
  }
#define SPREAD(...) __VA_ARGS__
#define COMPUTED_BY(execute, name, types, traits)                                                  \
  {#name, execute, {SPREAD types}, traits, compute_##name},

// Each table ends with a row that has no name.
extern const operation gfx_scalar_operations[];
extern const operation gfx_control_operations[];
extern const operation gfx_integer_operations[];
extern const operation gfx_float_operations[];
extern const operation gfx_compare_operations[];
extern const operation gfx_lane_operations[];
extern const operation gfx_memory_operations[];
