#include "types.h"
#include <kernel.h>

OL_GLOBAL uint32_t total;
OL_GLOBAL uint32_t table[TABLE_WORDS] = {1, 2, 3, 4, 5, 6, 7, 8};
// Needs a relocation at load.
OL_GLOBAL uint32_t *cursor = &table[2];

OL_KERNEL(add_table_to_total) {
  for (int i = 0; i < TABLE_WORDS; i++)
    total += table[i];
}

OL_KERNEL(read_cursor, (uint32_t *, out)) { *out = *cursor; }
