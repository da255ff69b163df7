// The structures that kernels and tests exchange.
#pragma once

#include <stdint.h>

typedef struct place {
  uint32_t thread_id[3];
  uint32_t group_size[3];
  uint32_t group_id[3];
  uint32_t num_groups[3];
} place;

// Has no padding, which Valgrind would follow into the driver as uninitialised bytes.
typedef struct record {
  int64_t wide;
  int32_t tag;
  int32_t last;
} record;

typedef struct mixed_values {
  int8_t tiny;
  double real;
  int16_t small;
  record nested;
} mixed_values;

// With one pointer, a book makes 64 KiB of arguments less the GPU's 256 hidden bytes.
enum { PAGE_WORDS = 1000, BOOK_WORDS = (65536 - 256 - 8) / 4, TABLE_WORDS = 8 };

typedef struct page {
  uint32_t words[PAGE_WORDS];
} page;

typedef struct book {
  uint32_t words[BOOK_WORDS];
} book;

// Lets a test see that a kernel has started, and decide when it ends.
typedef struct gate {
  uint32_t entered;
  uint32_t open;
} gate;

// What the atomic operations leave behind, for each type.
enum {
  TICKETS,
  TICKET_SUM,
  LEAST,
  GREATEST,
  BITS_SET,
  BITS_LEFT,
  SWAPPED_IN,
  SWAPPED_OUT,
  COMPARED,
  TALLY_CELLS,
  TALLY_OFFSET = 20
};

typedef struct tallies {
  int32_t i32[TALLY_CELLS];
  uint32_t u32[TALLY_CELLS];
  int64_t i64[TALLY_CELLS];
  uint64_t u64[TALLY_CELLS];
  float f32[2];
  double f64[2];
} tallies;
