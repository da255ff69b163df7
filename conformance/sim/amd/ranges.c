#include "ranges.h"

#include "report.h"

#include <search.h>

// Ranges that overlap compare equal, which turns a search into a range query.
static int compare(const void *left, const void *right) {
  const range *a = left, *b = right;
  return (a->begin >= b->end) - (a->end <= b->begin);
}

void range_add(range_set *set, range *added) {
  if (!tsearch(added, &set->tree, compare))
    fatal("the host has no memory left to record an allocation");
}

void range_remove(range_set *set, range *removed) { tdelete(removed, &set->tree, compare); }

range *range_find(range_set *set, range wanted) {
  range **node = tfind(&wanted, &set->tree, compare);
  return node ? *node : NULL;
}

range *range_at(range_set *set, uint64_t address) {
  return address == UINT64_MAX ? NULL : range_find(set, (range){address, address + 1});
}
