// Sets of address ranges that do not overlap. The caller owns the records.
#pragma once

#include "basics.h"

typedef struct range {
  uint64_t begin, end;
} range;

typedef struct range_set {
  void *tree;
} range_set;

void range_add(range_set *set, range *added);
void range_remove(range_set *set, range *removed);

// One that overlaps `wanted`, or null.
range *range_find(range_set *set, range wanted);
range *range_at(range_set *set, uint64_t address);
