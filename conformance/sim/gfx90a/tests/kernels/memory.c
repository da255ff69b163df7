// Loads and stores of every size, in every address space.
#include "portable.h"

typedef struct __attribute__((packed, may_alias)) unaligned {
  u8 byte;
  u32 word;
  u16 half;
  u64 wide;
} unaligned;

typedef u32 __attribute__((vector_size(16), may_alias)) quad;
typedef struct __attribute__((may_alias)) triple {
  u32 words[3];
} triple;
typedef i16 __attribute__((may_alias)) any_i16;
typedef u16 __attribute__((vector_size(4), may_alias)) half_pair;

enum { BLOCK_WORDS = 6 };

// A macro, so that it keeps the address space of `block`.
#define SHUFFLE_BLOCK(space, block)                                                                \
  for (int i = 0; i < BLOCK_WORDS; i++)                                                            \
    (block)[i] = x * (i + 1) ^ y;                                                                  \
  ((space u8 *)(block))[x % 48] = z >> 16;                                                         \
  ((space any_i16 *)(block))[y % 24] = z >> 16;                                                    \
  ((space quad *)(block))[z % 3] += ((space quad *)(block))[y % 3];                                \
  *(space triple *)((block) + x % 3 * 2) = *(space triple *)((block) + z % 3 * 2);                 \
  space unaligned *loose = (space unaligned *)((space u8 *)(block) + z % 32);                      \
  loose->word += loose->byte, loose->wide -= loose->half;                                          \
  PUT(((space i8 *)(block))[y % 48]), PUT(((space u8 *)(block))[z % 48]),                          \
      PUT(((space any_i16 *)(block))[x % 24]);                                                     \
  half_pair pair = {((space any_i16 *)(block))[z % 24], ((space i8 *)(block))[x % 48]};            \
  PUT((u32)(pair + 1));                                                                            \
  for (int i = 0; i < BLOCK_WORDS; i++)                                                            \
  PUT((block)[i])

CALLED void shuffle_anywhere(u64 *block, u64 x, u64 y, u64 z, u64 *out) { SHUFFLE_BLOCK(, block); }

FUNCTION(global_accesses) {
  u64 *block = out + 64;
  SHUFFLE_BLOCK(, block);
  shuffle_anywhere(block + 16, z, x, y, out);
}

FUNCTION(private_accesses) {
  _Alignas(16) u64 block[BLOCK_WORDS];
  SHUFFLE_BLOCK(, block);
  shuffle_anywhere(block, z, x, y, out);
}

GROUP_VARIABLE(_Alignas(16) u64 blocks[100][BLOCK_WORDS]);

FUNCTION(group_accesses) {
  SHUFFLE_BLOCK(IN_GROUP, blocks[local_id(0)]);
  shuffle_anywhere((u64 *)blocks[local_id(0)], z, x, y, out);
}

// Small arrays live in registers, which are then indexed; large ones need far scratch offsets.
#define PRIVATE_ARRAY(length, step)                                                                \
  FUNCTION(private_array##length) {                                                                \
    u32 words[length];                                                                             \
    for (u32 i = 0; i < length; i += step)                                                         \
      words[i] = x * i + y;                                                                        \
    words[y % (length / step) * step] = z;                                                         \
    PUT(words[z % (length / step) * step]), PUT(words[x % (length / step) * step]);                \
  }

PRIVATE_ARRAY(4, 1)
PRIVATE_ARRAY(16, 1)
PRIVATE_ARRAY(2000, 100)

static const i16 constants[] = {-5, 300, 7, -32768, 11, 0, 999};
EXPORTED u32 initialised[] = {3, 1, 4, 1, 5};
EXPORTED u32 *pointers[] = {&initialised[2], &initialised[4], &initialised[0]};
EXPORTED u64 constructed[4];

__attribute__((constructor(200))) static void construct_first(void) { constructed[1] = 40; }

__attribute__((constructor(300))) static void construct_second(void) {
  constructed[2] = constructed[1] + 2;
}

FUNCTION(globals) {
  PUT(constants[x % 7]), PUT(*pointers[y % 3]), PUT(constructed[z % 4]), PUT("letters"[x % 8]);
}

// More live values than a wave of a full group has ordinary registers for.
KERNEL(register_pressure, .grid = {128}, .group = {128}) {
  const volatile u64 *words = in + global_id();
  out += global_id() * RESULTS;
#define EIGHT(ACTION, n)                                                                           \
  ACTION(n##0)                                                                                     \
  ACTION(n##1) ACTION(n##2) ACTION(n##3) ACTION(n##4) ACTION(n##5) ACTION(n##6) ACTION(n##7)
#define FOUR(ACTION, a, b, c, d) EIGHT(ACTION, a) EIGHT(ACTION, b) EIGHT(ACTION, c) EIGHT(ACTION, d)
#define MANY(ACTION) FOUR(ACTION, 1, 2, 3, 4) FOUR(ACTION, 5, 6, 7, 8) EIGHT(ACTION, 9)
#define HOLD(n) u64 held##n = words[n];
#define SPEND(n) *(volatile u64 *)out++ = held##n;
  MANY(HOLD)
  MANY(SPEND)
}

// Neighbouring words are merged into one instruction, of a kind that depends on their alignment.
GROUP_VARIABLE(struct {
  u64 wide[3];
  u32 narrow[3];
  i16 half;
  u8 byte;
} records[100]);

KERNEL(merged_accesses, .grid = {200}, .group = {100}) {
  const u64 *mine = in + global_id(), *shared = in + group_id(0);
  __auto_type written = &records[local_id(0)];
  __auto_type read = &records[99 - local_id(0)];
  written->wide[0] = mine[0], written->wide[2] = mine[1];
  written->narrow[0] = mine[2], written->narrow[2] = mine[3];
  written->half = mine[4], written->byte = mine[5];
  u64 sum = 0;
  for (int i = 0; i < 12; i++)
    sum = sum * 3 + shared[i];
  barrier();
  out += global_id() * RESULTS;
  PUT(read->wide[0] - read->wide[2]), PUT(read->narrow[0] - read->narrow[2]);
  PUT(read->half), PUT(read->byte), PUT(sum);
}
