// The arguments of take_struct, for both sides.
#pragma once

#include "portable.h"

typedef struct mixed_record {
  i16 small;
  float reals[3];
  double wide;
  char text[6];
} mixed_record;

typedef struct mixed_arguments {
  u64 out;
  i8 first;
  mixed_record record;
  u16 last;
} mixed_arguments;

INLINE u64 digest(i8 first, const mixed_record *record, u16 last) {
  u64 sum = first * record->small + (i64)record->wide + (i64)(record->reals[last % 3] * 100);
  for (int i = 0; record->text[i]; i++)
    sum = sum * 131 + record->text[i];
  return sum + last;
}
