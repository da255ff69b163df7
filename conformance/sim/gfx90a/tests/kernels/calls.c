// Calls: direct, recursive and indirect, with arguments in registers and on the stack.
#include "portable.h"

CALLED u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

CALLED u64 sum_with_locals(u32 depth, const u64 *outer) {
  u64 locals[3] = {outer[0] + depth, outer[1] * 3, outer[depth % 3]};
  return depth ? sum_with_locals(depth - 1, locals) + locals[depth % 3] : locals[2];
}

FUNCTION(recursion) { PUT(fibonacci(x % 8)), PUT(sum_with_locals(y % 12, (u64[]){x, y, z})); }

CALLED u64 add_words(u64 a, u64 b) { return a + b; }
CALLED u64 multiply_words(u64 a, u64 b) { return a * b; }
CALLED u64 count_rabbits(u64 a, u64 b) { return fibonacci((a ^ b) % 5); }
EXPORTED u64 (*word_functions[])(u64, u64) = {add_words, multiply_words, count_rabbits};

FUNCTION(indirect_calls) {
  PUT(word_functions[x % 3](y, z)), PUT((y & 1 ? add_words : count_rabbits)(x, z));
}

typedef struct parcel {
  u8 tag;
  u64 words[20];
  float weight;
} parcel;

CALLED parcel reweigh(parcel given, i8 change, double scale) {
  given.words[given.tag % 20] += change;
  given.weight *= scale;
  return given;
}

FUNCTION(struct_passing) {
  parcel result = reweigh((parcel){x, {x, y, z, [19] = 5}, (i16)y}, z, 0.3);
  PUT(result.tag), PUT(result.words[x % 256 % 20]), PUT(result.words[z % 20]),
      PUT_FLOAT(result.weight);
}

CALLED u32 sum_on_dynamic_stack(u32 count, u32 seed) {
  volatile u32 words[count];
  for (u32 i = 0; i < count; i++)
    words[i] = seed * i;
  return words[seed % count] + fibonacci(count % 4) + words[count - 1];
}

FUNCTION(variable_length_array) { PUT(sum_on_dynamic_stack(x % 9 + 1, y) + z); }
